import copy

import clouds
import pytest
import torch
from compare import assert_close, assert_equal
from ports import assert_port_matches
from torch import nn

from gtsops.benchmarks.baselines.networks import plain_dgcnn
from gtsops.compat import dgcnn


class Layer(nn.Module):
    def __init__(self, run, block):
        super().__init__()
        self.run, self.block = run, copy.deepcopy(block)

    def forward(self, x):
        return self.run(x, self.block, 5)


def block_of(inputs, outputs):
    return nn.Sequential(nn.Conv2d(inputs, outputs, 1), nn.BatchNorm2d(outputs), nn.LeakyReLU(0.2))


def unfused(x, block, k):
    return block(dgcnn.get_graph_feature(x, k)).max(-1).values


@pytest.mark.parametrize("run", [dgcnn.edge_conv, unfused], ids=["fused", "unfused"])
@pytest.mark.parametrize("depth", [1, 2])
def test_equals_the_plain_layer(device, run, depth):
    block = nn.Sequential(*[block_of(8, 6), block_of(6, 7)][:depth])
    layers = Layer(plain_dgcnn.edge_conv, block), Layer(run, block)
    assert_port_matches(device, *layers, torch.randn(2, 4, 30).double())


def test_dim9_and_given_indices(device):
    x, block = device(torch.randn(2, 9, 20)), device(block_of(18, 4))
    idx = dgcnn.knn(x[:, 6:], 4)
    edges = dgcnn.get_graph_feature(x, 4, dim9=True)
    assert_equal(edges, dgcnn.get_graph_feature(x, idx=idx))
    assert_equal(edges[0, :, 3, 2], torch.cat((x[0, :, idx[0, 3, 2]] - x[0, :, 3], x[0, :, 3])))
    assert_close(
        dgcnn.edge_conv(x, [block[:2], block[2]], 4, dim9=True), block(edges).max(-1).values
    )


def test_a_point_comes_first_among_its_duplicates_and_fills_spare_slots(device):
    idx = dgcnn.knn(device(clouds.identical(3)).T[None], 4)
    assert idx.tolist() == [[[0, 1, 2, 0], [1, 0, 2, 1], [2, 0, 1, 2]]]


def test_an_offset_or_half_precision_changes_no_neighbor(device):
    x = device(torch.randint(1024, (2, 16, 50)).float())
    for changed in (x + 2**20, x.half()):
        assert_equal(dgcnn.knn(changed, 6), dgcnn.knn(x, 6))


def test_autocast_gives_what_the_block_would(device):
    x, block = device(torch.randn(2, 4, 30)), device(block_of(8, 6))
    expected = unfused(x, block, 5)
    with torch.autocast(device.torch.type, torch.bfloat16):
        actual = dgcnn.edge_conv(x, block, 5)
    assert actual.dtype == torch.bfloat16
    assert_close(actual, expected)
