"""PyTorch Geometric's own functions and layers on gtsops, and the fused DynamicEdgeConv."""

import copy
import importlib.util

import clouds
import pytest
import torch
import torch.nn.functional as F
from availability import import_pyg, needs_torchscript
from compare import assert_equal
from ports import assert_port_matches
from torch import nn

from gtsops.compat import pyg, torch_cluster
from gtsops.compat.pyg._layers import fusable_layers

geometric = import_pyg()
gnn = geometric.nn
pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit.script.*deprecated")


@pytest.fixture(scope="module", autouse=True)
def enabled():
    pyg.enable()


def ragged(device, sizes=(20, 3, 0, 14), dims=3):
    batch = torch.repeat_interleave(torch.tensor(sizes))
    return device(torch.rand(len(batch), dims)), device(batch)


def test_pyg_lib_is_not_claimed():
    assert (importlib.util.find_spec("pyg_lib") is not None) == geometric.typing.WITH_PYG_LIB


def test_functions_equal_torch_clusters(device):
    (x, batch), (y, batch_y) = ragged(device), ragged(device, (5, 6))
    for name, *arguments in [
        ("knn", x, y, 4, batch, batch_y),
        ("knn", y, x, 4, batch_y, batch, True),
        ("knn_graph", x, 4, batch),
        ("radius", x, y, 0.6, batch, batch_y, 3),
        ("radius_graph", x, 0.6, batch, False, 3),
        ("fps", x, batch, 0.3, False),
        ("fps", x.half(), None, 0.3, False),
        ("nearest", y, x, batch_y, batch),
    ]:
        assert_equal(getattr(gnn, name)(*arguments), getattr(torch_cluster, name)(*arguments))


def test_voxel_grid_keeps_clouds_apart(device):
    pos = device(torch.tensor([[0.0, 0], [11, 9], [2, 8], [2, 2], [8, 3]]))
    batch = device(torch.tensor([0, 0, 0, 1, 1]))
    assert gnn.voxel_grid(pos, 5, batch).tolist() == [0, 5, 3, 6, 7]
    assert gnn.voxel_grid(pos, 5, batch, start=-1, end=[18, 14]).tolist() == [0, 10, 4, 16, 17]


def test_duplicates_and_caps_leave_degrees_exact(device):
    x = device(clouds.identical(12))
    for edges in (gnn.knn_graph(x, 3), gnn.radius_graph(x, 1.0, max_num_neighbors=3)):
        assert edges[1].bincount().tolist() == [3] * 12


def test_unsorted_batch_vectors_are_refused(device):
    x, batch = device(torch.rand(6, 3)), device(torch.arange(6) % 2)
    for call in [
        lambda: gnn.knn_graph(x, 2, batch),
        lambda: gnn.fps(x, batch),
        lambda: gnn.DynamicEdgeConv(nn.Identity(), 2)(x, batch),
        lambda: pyg.DynamicEdgeConv(nn.Identity(), 2)(x, batch),
    ]:
        with pytest.raises(ValueError, match="batch must be sorted"):
            call()


def pooled(x: torch.Tensor, batch: torch.Tensor):
    picks = gnn.fps(x, batch, 0.5, False, 4)
    return gnn.radius(x, x[picks], 0.5, batch, batch[picks], batch_size=4)


@needs_torchscript
def test_scripted(device):
    x, batch = ragged(device)
    assert_equal(torch.jit.script(pooled)(x, batch), pooled(x, batch))


@torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True)
def test_compiled_whole(device, compiler):
    x, batch = ragged(device)
    assert_equal(compiler(pooled)(x, batch), pooled(x, batch))


class DynamicGraphNetwork(nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.first = layer(gnn.MLP([6, 16, 16], plain_last=False), 6)
        self.second = layer(gnn.MLP([32, 2]), 6)

    def forward(self, pos, batch):
        return self.second(self.first(pos, batch), batch)


class PointNet2(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = gnn.PointNetConv(gnn.MLP([6, 16, 16]), add_self_loops=False)
        self.head = gnn.MLP([16, 16, 2])

    def forward(self, pos, batch):
        picks = gnn.fps(pos, batch, 0.5)
        centres, centre_batch = pos[picks], batch[picks]
        edges = gnn.radius(pos, centres, 0.4, batch, centre_batch, 16).flip(0)
        coarse = self.conv((pos, None), (pos, centres), edges)
        return self.head(gnn.knn_interpolate(coarse, centres, pos, centre_batch, batch))


@pytest.mark.parametrize(
    "build",
    [
        lambda: DynamicGraphNetwork(gnn.DynamicEdgeConv),
        lambda: DynamicGraphNetwork(pyg.DynamicEdgeConv),
        PointNet2,
    ],
    ids=["DynamicEdgeConv", "fused DynamicEdgeConv", "PointNet++"],
)
def test_models_learn_to_tell_a_slab_from_a_cube(device, build):
    pos, batch = ragged(device, (30, 24, 28, 32))
    labels = batch % 2
    pos[labels == 1, 2] /= 20
    model = device(build())
    optimizer = torch.optim.Adam(model.parameters(), 0.03)
    losses = []
    for _ in range(20):
        optimizer.zero_grad()
        loss = F.cross_entropy(model(pos, batch), labels)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    assert losses[-1] < losses[0] / 4


def test_other_layers_that_search(device):
    x, batch = ragged(device, (12, 9))
    assert device(gnn.GravNetConv(3, 5, 2, 4, k=3))(x, batch).isfinite().all()
    assert device(gnn.XConv(3, 8, dim=3, kernel_size=2, hidden_channels=4))(x, x, batch).shape == (
        21,
        8,
    )


EDGE_NETWORKS = {
    "one layer": (True, lambda: nn.Sequential(nn.Linear(8, 6), nn.BatchNorm1d(6), nn.ReLU())),
    "norm last": (True, lambda: nn.Sequential(nn.Linear(8, 6), nn.ReLU(), nn.BatchNorm1d(6))),
    "MLP": (True, lambda: gnn.MLP([8, 7, 6, 5])),
    "MLP, activation first": (True, lambda: gnn.MLP([8, 6, 5], act_first=True, plain_last=False)),
    "MLP, no norm": (True, lambda: gnn.MLP([8, 6, 5], norm=None, act="gelu", bias=False)),
    "MLP, norm over all edges": (False, lambda: gnn.MLP([8, 6, 5], norm="layer_norm")),
    "dropout": (False, lambda: gnn.MLP([8, 6, 5], dropout=0.3)),
}


def twin_layers(network, **options):
    return gnn.DynamicEdgeConv(network, 5, **options), pyg.DynamicEdgeConv(
        copy.deepcopy(network), 5, **options
    )


@pytest.mark.parametrize("name", EDGE_NETWORKS)
def test_the_fused_layer_equals_pygs(device, name):
    fused, build = EDGE_NETWORKS[name]
    assert bool(fusable_layers(build())) == fused
    x, batch = ragged(device, dims=4)
    assert_port_matches(device, *twin_layers(build()), x.double(), batch)


@pytest.mark.parametrize("aggr", ["min", "mean", "add"])
def test_other_aggregations(device, aggr):
    x, batch = ragged(device, dims=4)
    assert_port_matches(device, *twin_layers(gnn.MLP([8, 6, 5]), aggr=aggr), x.double(), batch)


def test_separate_targets_some_with_no_sources(device):
    x, batch = zip(ragged(device, dims=4), ragged(device, (2, 3, 4, 0, 1), dims=4), strict=True)
    x = tuple(side.double() for side in x)
    assert_port_matches(device, *twin_layers(gnn.MLP([8, 6, 5])), x, batch)


def test_a_lazy_network_takes_its_width_from_the_first_call(device):
    layer = device(pyg.DynamicEdgeConv(gnn.MLP([-1, 6, 5]), 3))
    x, batch = ragged(device)
    torch.testing.assert_close(layer(x, batch), layer(x, batch))


def test_a_copy_uses_its_own_weights(device):
    layer = device(pyg.DynamicEdgeConv(gnn.MLP([6, 6, 5]), 3))
    x, batch = ragged(device)
    twin, expected = copy.deepcopy(layer), layer(x, batch)
    layer.reset_parameters()
    assert_equal(twin(x, batch), expected)
    assert not layer(x, batch).equal(expected)


def test_an_unknown_aggregation_is_refused():
    with pytest.raises(ValueError, match="aggr must be one of"):
        pyg.DynamicEdgeConv(nn.Identity(), 3, "softmax")


@pytest.mark.parametrize("plain_last", [False, True])
def test_the_fused_layer_compiles_whole(device, compiler, plain_last):
    layer = device(pyg.DynamicEdgeConv(gnn.MLP([6, 8], plain_last=plain_last), 3))
    x, batch = ragged(device)
    torch.testing.assert_close(compiler(layer)(x, batch), layer(x, batch))


def test_a_huge_k_means_the_whole_cloud(device):
    layer, (x, batch) = device(pyg.DynamicEdgeConv(gnn.MLP([6, 6, 5]), 20)), ragged(device)
    expected, layer.k = layer(x, batch), 2**40
    torch.testing.assert_close(layer(x, batch), expected)


@pytest.mark.parametrize("aggr", ["max", "mean"])
def test_a_bad_point_reaches_no_gradient(device, aggr):
    x, batch = ragged(device, dims=4)
    x[5] = torch.nan
    assert_port_matches(device, *twin_layers(gnn.MLP([8, 6, 5]), aggr=aggr), x.double(), batch)
