"""nn.ShellLinear."""

import pytest
import torch
from batches import collate, each_form
from clouds import uniform
from compare import apply, assert_close

from gtsops import reference
from gtsops.nn import ShellLinear


@each_form
@pytest.mark.parametrize("bias", [True, False])
def test_applies_its_parameters(device, form, bias):
    layer = ShellLinear(4, 3, boundaries=[0.7, 1], bias=bias)
    batch = collate(
        lambda n: {"features": torch.randn(n, 4), "points": uniform(n)}, (30, 0, 9), form
    )
    expected = reference.shell_linear(**batch, **layer.state_dict(), boundaries=(0.7, 1))
    assert_close(device(layer)(**apply(device, batch)), expected)


def test_only_shells_with_points_learn(device):
    layer = device(ShellLinear(4, 3))
    layer(device(torch.randn(9, 4)), device(uniform(9) + 1)).sum().backward()
    for parameter in layer.parameters():
        assert (parameter.grad[0] == 0).all()
        assert (parameter.grad[1] != 0).all()


def test_starts_as_a_linear_layer_does():
    layer = ShellLinear(100, 200, boundaries=(1, 2))
    assert apply(lambda tensor: tensor.shape, layer.state_dict()) == {
        "weight": (3, 200, 100),
        "bias": (3, 200),
    }
    for parameter in layer.parameters():
        assert 0.09 < parameter.abs().max() <= 0.1
    assert repr(layer) == "ShellLinear(100, 200, boundaries=(1.0, 2.0))"


def test_bad_boundaries_raise_at_once():
    with pytest.raises(ValueError, match=r"boundaries must .*got \(2, 1\)"):
        ShellLinear(4, 3, boundaries=(2, 1))
