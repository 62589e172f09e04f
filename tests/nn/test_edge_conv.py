"""EdgeConv equals its modules run on a list of the valid edges, whichever route it takes."""

import copy
from functools import partial
from unittest import mock

import pytest
import torch
from availability import needs_torchscript
from batches import collate, each_form
from compare import apply, assert_close, assert_equal, cotangent
from graphs import capture, forbid_waits
from processes import run_python
from torch import nn
from torch.nn.utils import parametrizations, prune
from torch.utils._python_dispatch import TorchDispatchMode

from gtsops import knn, reference
from gtsops.benchmarks.baselines.edge_conv import dgcnn
from gtsops.nn import ARPE, EdgeConv, edge_mlp, edge_values
from gtsops.nn.edge_conv import edge_conv, edge_max

each_mode = pytest.mark.parametrize("training", [True, False], ids=["training", "evaluation"])
SIZES = (19, 0, 1, 140)


@pytest.fixture(autouse=True)
def as_for_large_inputs(monkeypatch):
    monkeypatch.setattr(edge_mlp, "_MOST_VALUES_KEPT", 0)
    monkeypatch.setattr("gtsops.nn.edge_conv._MOST_VALUES_UNFUSED", 0)


@pytest.fixture(params=["tiled", "kept", "unfused"])
def each_route(request, as_for_large_inputs, monkeypatch):
    """The most that is stored; layers that do not suit a route take the one before."""
    if request.param != "tiled":
        monkeypatch.setattr(edge_mlp, "_MOST_VALUES_KEPT", 1 << 30)
    if request.param == "unfused":
        monkeypatch.setattr("gtsops.nn.edge_conv._MOST_VALUES_UNFUSED", 1 << 30)


def conv(before, after, bias=False):
    return nn.Conv2d(before, after, 1, bias=bias)


def normed(before, after):
    return [conv(before, after), nn.BatchNorm2d(after), nn.LeakyReLU(0.2)]


BLOCKS = {
    "dgcnn": lambda: normed(6, 16),
    "odd width": lambda: normed(6, 37),
    "bias": lambda: [conv(6, 5, bias=True), nn.BatchNorm2d(5), nn.ReLU(inplace=True)],
    "no norm": lambda: [conv(6, 5, bias=True), nn.ELU()],
    "no activation": lambda: [conv(6, 5), nn.BatchNorm2d(5, momentum=None)],
    "linear alone": lambda: [conv(6, 5)],
    "bare norm": lambda: [conv(6, 5), nn.BatchNorm2d(5, affine=False, track_running_stats=False)],
    "group norm": lambda: [conv(6, 8), nn.GroupNorm(2, 8), nn.Tanh()],
    "gelu": lambda: [conv(6, 5), nn.BatchNorm2d(5), nn.GELU()],
    "falling": lambda: [conv(6, 5), nn.BatchNorm2d(5), nn.LeakyReLU(-0.5)],
    "prelu": lambda: [conv(6, 5), nn.BatchNorm2d(5), nn.PReLU(5)],
    "norm last": lambda: [conv(6, 5), nn.Tanh(), nn.BatchNorm2d(5)],
    "two layers": lambda: [*normed(6, 7), *normed(7, 16)],
    "three layers": lambda: [nn.Sequential(*normed(6, 7), *normed(7, 4)), *normed(4, 5)],
    "in place": lambda: [conv(6, 7), nn.ELU(inplace=True), conv(7, 5), nn.ReLU(inplace=True)],
    "two group norms": lambda: [*EdgeConv(3, [8, 16], norm="group").children()],
}
each_block = pytest.mark.parametrize("name", BLOCKS)
few_blocks = pytest.mark.parametrize("name", ["dgcnn", "two layers", "group norm"])


def make_block(name):
    """With scales of each sign and zero, and statistics that are not the defaults."""
    block = nn.Sequential(*BLOCKS[name]()).double()
    for module in block.modules():
        if isinstance(module, nn.BatchNorm2d | nn.GroupNorm | nn.PReLU):
            for key, tensor in module.state_dict().items():
                if tensor.is_floating_point():
                    tensor.copy_(torch.rand_like(tensor) + 0.2)
                if key == "weight":
                    tensor[1::3] *= -1
                    tensor[2::5] = 0
    return block


def make_cloud(size, k=5, gaps=True):
    """With gaps anywhere in a row, repeats, and a row of nothing."""
    index = torch.randint(max(size, 1), (size, k))
    if gaps:
        index = index.where(torch.rand(size, k) > 0.2, -1)
        index[3:4] = -1
    return {"points": torch.randn(size, 3, dtype=torch.float64), "index": index}


def results_of(module, out, features):
    leaves = {"features": features, **dict(module.named_parameters())}
    grads = torch.autograd.grad(out, list(leaves.values()), cotangent(out))
    state = {key: value.clone() for key, value in module.state_dict().items()}
    return {"out": out, **{f"grad {k}": g for k, g in zip(leaves, grads, strict=True)}, **state}


def assert_all_close(actual, expected, tolerance=1e-9):
    torch.testing.assert_close(actual, expected, rtol=tolerance, atol=tolerance, check_device=False)


def assert_follows_the_definition(
    device, block, form, sizes=SIZES, wrap=lambda layer: layer, gaps=True
):
    layer = device(EdgeConv.from_sequential(copy.deepcopy(block)))
    call = wrap(layer)
    for step in range(2):
        batch = collate(partial(make_cloud, gaps=gaps), [size * (step + 1) for size in sizes], form)
        features, index, lengths = batch["points"], batch["index"], batch["lengths"]
        ours, plain = device(features).clone().requires_grad_(), features.requires_grad_()
        assert_all_close(
            results_of(layer, call(ours, device(index), lengths=device(lengths)), ours),
            results_of(block, reference.edge_conv(plain, index, block, lengths=lengths), plain),
        )


@each_block
@each_form
@each_mode
def test_outputs_gradients_and_running_statistics(device, name, form, training):
    assert_follows_the_definition(device, make_block(name).train(training), form)


@pytest.mark.only_on("cpu", "cuda")
@each_block
@each_form
@each_mode
@pytest.mark.parametrize("gaps", [True, False])
def test_few_edges_are_kept(device, name, form, training, gaps, monkeypatch):
    monkeypatch.setattr(edge_mlp, "_MOST_VALUES_KEPT", 1 << 30)
    block = make_block(name).train(training)
    assert_follows_the_definition(device, block, form, (11, 11), gaps=gaps)


@each_block
@each_mode
@pytest.mark.parametrize("centre_first", [False, True])
def test_a_tiny_batch_gives_the_same_unfused(name, training, centre_first, monkeypatch):
    features = torch.randn(2, 11, 3).double().requires_grad_()
    index, results = torch.randint(11, (2, 11, 4)), []
    for most in (0, 1 << 30):
        monkeypatch.setattr("gtsops.nn.edge_conv._MOST_VALUES_UNFUSED", most)
        torch.manual_seed(0)
        block = make_block(name).train(training)
        out = edge_conv(features, index, block, centre_first=centre_first)
        results.append(results_of(block, out, features))
    assert_all_close(*results)


@pytest.mark.sanitizer
@each_mode
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("widths", [48, [16, 16]], ids=str)
def test_it_is_dgcnns_layer(device, widths, training, dtype):
    layer = EdgeConv(7, widths).train(training)
    block = nn.Sequential(*copy.deepcopy(layer).children()).double()
    features = torch.randn(2, 30, 7).double().requires_grad_()
    index = knn(device(features), 6).index
    ours = device(features.detach().to(dtype)).requires_grad_()
    results = results_of(layer, device(layer.to(dtype))(ours, index), ours)
    for key, expected in results_of(block, dgcnn(block, features, index.cpu()), features).items():
        if (
            expected.is_floating_point()
        ):  # A convolution on a GPU may use TF32, so this is on the CPU.
            assert_close(results[key], expected, key)


@pytest.mark.parametrize("name", ["gelu", "three layers", "two group norms"])
@each_form
@pytest.mark.parametrize("values", [1, 9000, 25000])
def test_tiles_of_any_size(device, name, form, values):
    with mock.patch.multiple(edge_values, _CPU_TILE_VALUES=values, _GPU_TILE_VALUES=values):
        assert_follows_the_definition(device, make_block(name), form, (19, 0, 1, 70, 33))


@pytest.mark.only_on("cpu")
@few_blocks
def test_the_number_of_threads_changes_no_result_much(device, name):
    torch.set_num_threads(3)
    assert_follows_the_definition(device, make_block(name), "packed", (700, 300))


class LargestTensor(TorchDispatchMode):
    values = 0

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        result = operator(*args, **kwargs or {})
        for tensor in result if isinstance(result, tuple) else (result,):
            self.values = max(self.values, getattr(tensor, "numel", int)())
        return result


@pytest.mark.parametrize("make", [EdgeConv, ARPE])
def test_one_layer_makes_no_tensor_of_edges(device, make):
    features = device(torch.randn(2, 50, 4)).requires_grad_()
    layer, index = device(make(4, 32)), device(torch.randint(50, (2, 50, 9)))
    with LargestTensor() as largest:
        layer(features, index).sum().backward()
    # The emulator's scratch, for sorting edges, is counted in bytes.
    assert 0 < largest.values < index.numel() * 32


def test_a_large_offset_does_not_cancel(device):
    block = nn.Sequential(conv(6, 16, bias=True), nn.BatchNorm2d(16, momentum=1))
    nn.init.constant_(block[0].bias, 3000)
    features, index = torch.randn(2, 300, 3), torch.randint(300, (2, 300, 8))
    layer = device(EdgeConv.from_sequential(copy.deepcopy(block)))
    expected = dgcnn(block.double(), features.double(), index)
    assert_all_close(layer(device(features), device(index)).double(), expected, 3e-3)
    assert_all_close(layer.get_buffer("1.running_var").double(), block[1].running_var, 1e-4)


@each_mode
@pytest.mark.parametrize("name", ["dgcnn", "two layers"])
def test_nan_features_spread_as_in_the_plain_layer(device, name, training, each_route):
    block = make_block(name).train(training)
    features, index = torch.randn(1, 20, 3).double(), torch.randint(20, (1, 20, 4))
    features[0, 7, 1] = torch.nan
    out = edge_conv(device(features), device(index), device(copy.deepcopy(block)))
    assert_close(out, dgcnn(block, features, index))
    assert out.isnan().all() == training


@few_blocks
@pytest.mark.parametrize("shape", [(0, 4, 5), (2, 0, 5), (2, 4, 0), (0, 5)], ids=str)
def test_no_edges_teach_nothing(device, name, shape):
    layer = device(EdgeConv.from_sequential(make_block(name)))
    before = copy.deepcopy(layer.state_dict())
    index = device(torch.zeros(shape, dtype=torch.int64))
    out = layer(device(torch.ones(*shape[:-1], 3).double()), index)
    out.sum().backward()
    assert out.shape[:-1] == shape[:-1]
    assert not any(x.any() for x in (out, *(p.grad for p in layer.parameters())))
    assert all(torch.equal(v, before[k]) for k, v in layer.state_dict().items() if "running" in k)


@few_blocks
@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("autocast", [True, False], ids=["autocast", "half module"])
@pytest.mark.parametrize("kept", [0, 1 << 30])
def test_half_precision(device, name, half, autocast, kept, monkeypatch):
    monkeypatch.setattr(edge_mlp, "_MOST_VALUES_KEPT", kept)
    block = make_block(name).to(half).double()
    features, index = torch.randn(2, 60, 3).to(half).double(), torch.randint(60, (2, 60, 6))
    dtype = torch.float32 if autocast else half
    layer = device(EdgeConv.from_sequential(copy.deepcopy(block)).to(dtype))
    ours = device(features.to(dtype)).requires_grad_()
    with torch.autocast(device.torch.type, half, enabled=autocast):
        out = layer(ours, device(index))
    assert out.dtype == half
    results = results_of(layer, out, ours)
    features.requires_grad_()
    for key, expected in results_of(block, dgcnn(block, features, index), features).items():
        error = (results[key].cpu().double() - expected).norm() / expected.double().norm()
        assert error < (0.25 if key.startswith("grad") else 0.02), key


def test_checkpoints_load_strictly_both_ways():
    activation = nn.LeakyReLU(0.2)
    block = nn.Sequential(conv(6, 8), nn.BatchNorm2d(8), activation, conv(8, 8), activation)
    layer = EdgeConv.from_sequential(block.eval())
    assert not layer.training
    assert list(layer.parameters()) == list(block.parameters())
    layer.load_state_dict(block.state_dict())
    block.load_state_dict(layer.state_dict())
    features, index = torch.randn(2, 9, 3), torch.randint(9, (2, 9, 4))
    torch.testing.assert_close(layer(features, index), dgcnn(block, features, index))
    EdgeConv(3, [7, 16]).load_state_dict(make_block("two layers").state_dict())


def pruned(module):
    return prune.random_unstructured(module, "weight", 0.5)


@pytest.mark.parametrize(
    "make",
    [
        lambda: [pruned(conv(6, 5)), nn.BatchNorm2d(5), nn.ReLU()],
        lambda: [parametrizations.weight_norm(conv(6, 5)), nn.ReLU()],
        lambda: [nn.BatchNorm2d(6), conv(6, 5)],
        lambda: [conv(6, 5), nn.InstanceNorm2d(5), nn.ReLU()],
        lambda: [conv(6, 4), nn.Conv2d(4, 4, 1, groups=2), nn.Softmax(-1), conv(4, 5)],
        lambda: [conv(6, 5), nn.Dropout2d(), *normed(5, 4)],
    ],
    ids=["hooks", "parametrised", "norm first", "instance norm", "softmax", "dropout"],
)
def test_any_other_module_is_called_as_its_network_would(device, make, each_route):
    block = device(nn.Sequential(*make()).double())
    features = device(torch.randn(2, 20, 3).double()).requires_grad_()
    index = device(torch.rand(2, 20, 20).argsort()[..., :4])
    results = []
    for forward in (dgcnn, lambda block, *edges: edge_conv(*edges, block)):
        torch.manual_seed(1)
        out = forward(block, features, index)
        results.append(
            (out, torch.autograd.grad(out, [features, *block.parameters()], cotangent(out)))
        )
    assert_all_close(*results)


def test_a_parametrisation_runs_once_a_call(each_route):
    """Spectral norm takes a step of its iteration each time that the weight is read."""
    convs = [parametrizations.spectral_norm(conv(*widths)) for widths in ((6, 9), (9, 9), (9, 5))]
    block = nn.Sequential(convs[0], nn.ReLU(), convs[1], nn.ReLU(), convs[2]).double()
    for tensor in block.parameters():
        tensor.detach().normal_()
    layer = EdgeConv.from_sequential(copy.deepcopy(block))
    features, index = torch.randn(2, 9, 3).double().requires_grad_(), torch.randint(9, (2, 9, 4))
    assert_all_close(
        results_of(layer, layer(features, index), features),
        results_of(block, dgcnn(block, features, index), features),
    )


def test_a_lazy_layer_makes_its_weight(each_route):
    block = nn.Sequential(conv(6, 5), nn.ReLU(), nn.LazyConv2d(4, 1))
    features, index = torch.randn(2, 9, 3), torch.randint(9, (2, 9, 4))
    assert_close(edge_conv(features, index, block), dgcnn(block, features, index))


def test_a_hook_before_the_backward_pass_is_run(each_route):
    block = nn.Sequential(*normed(6, 5))
    block[1].register_full_backward_pre_hook(lambda _, grads: (grads[0] * 0,))
    edge_conv(torch.randn(2, 9, 3), torch.randint(9, (2, 9, 4)), block).sum().backward()
    assert not block[0].weight.grad.any()


def test_a_module_that_may_mix_edges_refuses_padding():
    features, index = torch.randn(1, 4, 3), torch.tensor([[[0, -1]] * 4])
    with pytest.raises(RuntimeError, match="InstanceNorm2d may mix edges"):
        edge_conv(features, index, [conv(6, 5), nn.InstanceNorm2d(5)])


@few_blocks
def test_a_bad_point_that_is_on_no_edge_spoils_nothing(device, name):
    layer, points = device(EdgeConv.from_sequential(make_block(name))), torch.randn(30, 3).double()
    points[-1, 1] = torch.nan
    grads = []
    for cloud in (device(points), device(points[:-1])):
        out = layer(cloud, knn(cloud, 6).index)
        grads.append(torch.autograd.grad(out.square().sum(), list(layer.parameters())))
    assert_all_close(*grads)


def on_rows(block, features, index):
    centres = features[:, None].expand(*index.shape, -1)
    edges = torch.cat((features[index] - centres, centres), -1)
    return block(edges.flatten(0, 1)).unflatten(0, index.shape).max(1).values


@pytest.mark.parametrize("norm", [lambda: nn.GroupNorm(2, 8), lambda: nn.LayerNorm(8)])
def test_a_network_of_rows_with_other_parameters_swapped_in(norm, each_route):
    block = nn.Sequential(nn.Linear(6, 8), norm(), nn.PReLU(), nn.Linear(8, 4)).double()
    layer = EdgeConv.from_sequential(copy.deepcopy(block))
    for parameter in block.parameters():
        parameter.detach().normal_()
    features, index = torch.randn(20, 3).double(), torch.rand(20, 20).argsort()[:, :4]
    swapped = torch.func.functional_call(layer, dict(block.named_parameters()), (features, index))
    results = [
        (out, torch.autograd.grad(out.sum(), list(block.parameters())))
        for out in (swapped, on_rows(block, features, index))
    ]
    assert_all_close(*results)


@each_mode
def test_a_hooked_norm_sees_the_valid_edges(device, training, each_route):
    block = make_block("dgcnn").train(training)
    block[1].register_forward_hook(lambda _, __, out: out + 1)
    assert_follows_the_definition(device, block, "padded")


@pytest.mark.filterwarnings("ignore")
@needs_torchscript
def test_a_trace_keeps_the_mask_of_empty_rows():
    layer = EdgeConv.from_sequential(make_block("dgcnn")).eval()
    features, index = torch.randn(1, 9, 3).double(), torch.randint(9, (1, 9, 4))
    traced = torch.jit.trace(layer, (features, index))
    index[0, 2] = -1
    assert_equal(traced(features, index), layer(features, index))


def test_blocks_that_cannot_be_followed_are_refused(each_route):
    class Doubled(nn.Sequential):
        def forward(self, edges):
            return 2 * super().forward(edges)

    block, edges = Doubled(conv(6, 8)), (torch.randn(1, 9, 3), torch.randint(9, (1, 9, 4)))
    with pytest.raises(TypeError, match="hooks or a forward of its own"):
        EdgeConv.from_sequential(block)
    assert_close(EdgeConv.from_sequential(nn.Sequential(block))(*edges), dgcnn(block, *edges))
    with pytest.raises(ValueError, match="a value for every edge"):
        edge_conv(*edges, [conv(6, 8), nn.Conv2d(8, 8, (1, 3))])


def test_arpe_puts_the_centre_first(device):
    layer = ARPE(3, 32).double()
    points, index = torch.randn(2, 20, 3).double(), torch.randint(20, (2, 20, 4))
    centres = points[:, :, None].expand(-1, -1, 4, -1)
    edges = torch.cat((centres, points[torch.arange(2)[:, None, None], index] - centres), -1)
    expected = nn.Sequential(*layer.children())(edges.movedim(-1, 1)).amax(-1).mT
    assert_close(device(layer)(device(points), device(index)), expected)


@few_blocks
def test_gradcheck_with_other_centres(device, name):
    layers = device(make_block(name)[1:])
    width = make_block(name)[0].out_channels
    for module in layers:
        if getattr(module, "weight", None) is not None:  # A zero scale makes every edge a tie.
            nn.init.normal_(module.weight)
    parts = [device(torch.randn(2, n, width).double()).requires_grad_() for n in (9, 4)]
    index = device(torch.rand(2, 4, 9).argsort()[..., :3] - 1)
    assert torch.autograd.gradcheck(
        lambda u, v: edge_max(u, v, index, layers, lengths=[4, 3]), parts, fast_mode=True
    )


@few_blocks
@each_form
def test_one_compiled_graph_serves_every_size(device, name, form, compiler):
    with torch._dynamo.config.patch(error_on_recompile=True):
        assert_follows_the_definition(device, make_block(name), form, (19, 0, 21, 11), compiler)


@pytest.mark.parametrize("with_moments", [True, False])
def test_opcheck(device, with_moments):
    u, v = (device(torch.randn(2, n, 16)).requires_grad_() for n in (9, 4))
    index, signs = device(torch.randint(-1, 9, (2, 4, 3))), device(torch.randn(16).sign())
    torch.library.opcheck(torch.ops.gtsops._edge_extremes, (u, v, index, signs, with_moments))


@pytest.mark.only_on("cuda")
@few_blocks
def test_a_step_never_waits_and_can_be_captured(device, name):
    layer = device(EdgeConv.from_sequential(make_block(name)))
    features, index, lengths = (
        apply(device, collate(make_cloud, SIZES, "padded"))[key]
        for key in ("points", "index", "lengths")
    )

    def step():
        out = layer(features, index, lengths=lengths)
        return out.detach(), torch.autograd.grad(out.sum(), list(layer.parameters()))

    graph, results = capture(step)
    graph.replay()
    with forbid_waits():
        expected = step()
    assert_equal(results, expected)


@pytest.mark.only_on("cuda")
@pytest.mark.real_gpu
def test_data_parallel(device):
    layer = device(EdgeConv(3, 16)).eval()
    features, index = device(torch.randn(4, 20, 3)), device(torch.randint(20, (4, 20, 5)))
    out = nn.DataParallel(layer, device_ids=[0, 0])(features, index)
    torch.testing.assert_close(out, layer(features, index))


TWO_PROCESSES = """
    import copy, os, sys, torch, torch.distributed as dist
    from gtsops.nn import EdgeConv

    rank = int(os.fork() == 0)
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    dist.init_process_group("gloo", f"file://{sys.argv[1]}", rank=rank, world_size=2)
    torch.manual_seed(0)
    for widths in (16, [5, 7]):
        whole = EdgeConv(3, widths).double()
        part = torch.nn.SyncBatchNorm.convert_sync_batchnorm(copy.deepcopy(whole))
        features = torch.randn(5, 20, 3).double().requires_grad_()
        index, own = torch.randint(-1, 20, (5, 20, 4)), [slice(0, 1), slice(1, 5)][rank]
        expected, out = whole(features, index), part(features[own], index[own])
        torch.testing.assert_close(out, expected[own])
        torch.testing.assert_close(part.state_dict(), whole.state_dict())
        grads = torch.autograd.grad(out.sin().sum(), [features, *part.parameters()])
        grads = [grad.contiguous() for grad in grads]
        for grad in grads:
            dist.all_reduce(grad)
        wanted = torch.autograd.grad(expected.sin().sum(), [features, *whole.parameters()])
        torch.testing.assert_close(grads, list(wanted))
    dist.destroy_process_group()
    print("agreed")
"""


def test_sync_batch_norm_on_two_processes(tmp_path):
    process = run_python(TWO_PROCESSES, str(tmp_path / "store"))
    assert process.stdout.count("agreed") == 2, process.stderr


def test_bad_arguments():
    layer, features, index = EdgeConv(3, 8), torch.zeros(2, 5, 3), torch.zeros(2, 5, 4).long()
    with pytest.raises(ValueError, match=r"features must have 3 channels.*\(2, 5, 5\)"):
        layer(torch.zeros(2, 5, 5), index)
    with pytest.raises(ValueError, match="index must have a row for each point"):
        layer(features, index[:, :4])
    with pytest.raises(TypeError, match=r"features must be torch\.float32.*float64"):
        layer(features.double(), index)
    with pytest.raises(IndexError, match=r"index must hold points .*got 5"):
        layer(features, index + 5)
    with pytest.raises(RuntimeError, match="index must hold points"):
        layer(features, index + 3, lengths=[5, 3])
    with pytest.raises(ValueError, match=r"channels must be positive; got 3 and \[\]"):
        EdgeConv(3, [])
    with pytest.raises(TypeError, match=r"block must be a torch\.nn\.Sequential; got Conv2d"):
        EdgeConv.from_sequential(conv(6, 8))
