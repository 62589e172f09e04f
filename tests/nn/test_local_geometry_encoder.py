"""The encoder of the local-geometry descriptor."""

import copy

import pytest
import torch
from batches import collate, padding_of
from torch import nn

from gtsops.nn import LocalGeometryEncoder


def test_it_is_two_plain_layers():
    encoder = LocalGeometryEncoder()
    parts = (encoder.to_hidden, encoder.hidden_norm, nn.ReLU(), encoder.to_out, encoder.norm)
    plain = copy.deepcopy(nn.Sequential(*parts, nn.ReLU()))
    descriptor = torch.randn(3, 20, 9)
    assert encoder.to_hidden.out_features == 18
    torch.testing.assert_close(encoder(descriptor), plain(descriptor.view(-1, 9)).view(3, 20, 9))


@pytest.mark.parametrize("norm", ["batch", "group", None])
def test_padding_takes_no_part(device, norm):
    encoder = device(LocalGeometryEncoder(norm=norm).double())
    twin = copy.deepcopy(encoder)
    batch = collate(lambda n: {"points": torch.randn(n, 9).double()}, (12, 0, 5), "padded")
    descriptor, lengths = device(batch["points"]), batch["lengths"]
    real = descriptor.isfinite().all(-1)
    out = encoder(descriptor, lengths=lengths)
    torch.testing.assert_close(out[real], twin(descriptor[real], lengths=lengths))
    torch.testing.assert_close(encoder.state_dict(), twin.state_dict())
    assert not padding_of(out.cpu(), lengths).any()


def test_another_width_is_refused():
    with pytest.raises(ValueError, match=r"descriptor must have shape .*got \(4, 3\)"):
        LocalGeometryEncoder()(torch.zeros(4, 3))
