"""Both PointNet++ families: `ops` is pointnet2_ops, and `pure` is yanx27's pure-PyTorch one."""

import copy
import math

import pytest
import torch
from compare import assert_close, assert_equal
from ports import assert_port_matches, run_module
from torch.utils._python_dispatch import TorchDispatchMode

from gtsops.benchmarks.baselines.networks import plain_pointnet2, plain_pointnet2_pytorch
from gtsops.benchmarks.baselines.networks.plain_grouping import balls, farthest, take
from gtsops.compat import pointnet2 as ops
from gtsops.compat import pointnet2_pytorch as pure


def on_a_line(device, *places):
    return device(torch.tensor([[[place, 0.0, 0.0] for place in places]]))


def normal(*shape):
    return torch.randn(shape, dtype=torch.float64)


def unfused(layer):
    """A copy with a hook on each convolution."""
    layer = copy.deepcopy(layer)
    for module in layer.modules():
        if hasattr(module, "kernel_size"):
            module.register_forward_hook(lambda *_: None)
    return layer


def relative_error(actual, expected):
    return ((actual - expected).abs().mean() / expected.abs().mean()).item()


class TF32(TorchDispatchMode):
    """Rounds the factors of float32 products to 10 bits, as a GPU may."""

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        first = {"mm": 0, "bmm": 0, "convolution": 0, "addmm": 1}.get(operator._opname)
        args = list(args)
        if first is not None and args[first].dtype == torch.float32:
            for at in (first, first + 1):
                args[at] = ((args[at].view(torch.int32) + 0x1000) & ~0x1FFF).view(torch.float32)
        return operator(*args, **kwargs or {})


def test_sampling(device):
    xyz = device(torch.rand(3, 50, 3))
    assert_equal(ops.furthest_point_sample(xyz, 12), farthest(xyz, 12).int())
    torch.manual_seed(3)
    index = pure.farthest_point_sample(xyz, 12)
    torch.manual_seed(3)
    assert_equal(index, farthest(xyz, 12, device(torch.randint(0, 50, (3,)))))


@pytest.mark.parametrize("scale", [2.0**-40, 2.0**40], ids=["tiny", "far apart"])
def test_scale_changes_no_index(device, scale):
    xyz = device(torch.rand(2, 40, 3))

    def results(factor):
        points = xyz * factor
        return [
            ops.furthest_point_sample(points, 9),
            ops.ball_query(0.4 * factor, 5, points, points),
            pure.query_ball_point(0.4 * factor, 5, points, points),
            ops.three_nn(points, points[:, :9])[1],
        ]

    assert_equal(results(scale), results(1))


def test_balls_repeat_their_first_hit_and_differ_at_the_surface(device):
    xyz, centres = on_a_line(device, 9, 0.5, 1, 0, 0.25, 0), on_a_line(device, 0, 1.25, 5)
    strict, inclusive = (
        ops.ball_query(1, 4, xyz, centres),
        pure.query_ball_point(1, 4, xyz, centres),
    )
    assert (strict.dtype, inclusive.dtype) == (torch.int32, torch.int64)
    assert strict.tolist() == [[[1, 3, 4, 5], [1, 2, 1, 1], [0, 0, 0, 0]]]
    assert inclusive.tolist() == [[[1, 2, 3, 4], [1, 2, 4, 1], [0, 0, 0, 0]]]
    assert pure.query_ball_point(0, 2, xyz, centres[:, :1]).tolist() == [[[3, 5]]]


def test_short_clouds_never_leak_padding(device):
    xyz = on_a_line(device, 0, 3)
    assert ops.furthest_point_sample(xyz, 4).tolist() == [[0, 1, 0, 0]]
    assert set(pure.farthest_point_sample(xyz, 4)[0].tolist()) == {0, 1}
    assert pure.query_ball_point(5, 4, xyz, xyz).tolist() == [[[0, 1, 0, 0]] * 2]
    dist, idx = ops.three_nn(on_a_line(device, 2).requires_grad_(), xyz)
    assert (dist.tolist(), idx.tolist()) == ([[[1, 2, math.inf]]], [[[1, 0, 0]]])
    assert (dist.requires_grad, idx.dtype) == (False, torch.int32)
    with pytest.raises(ValueError, match="xyz has no points to sample"):
        ops.furthest_point_sample(xyz[:, :0], 1)


def test_gathers_are_contiguous_and_may_be_edited(device):
    features = device(normal(2, 4, 9)).requires_grad_()
    idx, weight = device(torch.randint(9, (2, 5, 3)).int()), device(normal(2, 5, 3))
    grouped = take(features.mT, idx).movedim(-1, 1)
    for actual, expected in [
        (ops.grouping_operation(features, idx), grouped),
        (ops.gather_operation(features, idx[..., 0]), grouped[..., 0]),
        (ops.three_interpolate(features, idx, weight), (grouped * weight[:, None]).sum(-1)),
        (pure.index_points(features.mT, idx), grouped.movedim(1, -1)),
        (pure.index_points(features.mT, idx[..., 0]), grouped[..., 0].mT),
    ]:
        assert actual.is_contiguous()
        actual *= 3
        torch.testing.assert_close(actual, 3 * expected)
        sums = (result.square().sum() for result in (actual, 3 * expected))
        torch.testing.assert_close(*(torch.autograd.grad(s, features, None, True) for s in sums))


def test_index_points_takes_labels(device):
    labels, idx = device(torch.randint(9, (2, 9, 1))), device(torch.randint(9, (2, 5, 3)))
    assert_equal(pure.index_points(labels, idx), take(labels, idx))


def test_half_precision_gradients_are_summed_in_float32(device):
    features = device(torch.ones(1, 2, 1, dtype=torch.float16)).requires_grad_()
    grouped = ops.grouping_operation(features, device(torch.zeros(1, 100, 30, dtype=torch.int32)))
    grouped.backward(torch.ones_like(grouped))
    assert (grouped.dtype, features.grad.tolist()) == (torch.float16, [[[3000], [3000]]])


def test_groupers_put_offsets_first(device):
    xyz, features = device(normal(2, 30, 3)).requires_grad_(), device(normal(2, 30, 4))
    centres, grouped, ball_xyz, picks = pure.sample_and_group(6, 1, 5, xyz, features, True)
    index = balls(xyz, centres, 1, 5, inclusive=True)
    expected = torch.cat((take(xyz, index) - centres[:, :, None], take(features, index)), -1)
    assert_equal([centres, grouped, ball_xyz], [take(xyz, picks), expected, take(xyz, index)])
    sums = (result.square().sum() for result in (grouped, expected))
    torch.testing.assert_close(*(torch.autograd.grad(s, xyz, None, True) for s in sums))

    expected = expected.movedim(-1, 1)
    assert_equal(ops.QueryAndGroup(1, 5)(xyz, centres, features.mT), expected)
    assert_equal(ops.QueryAndGroup(1, 5)(xyz, centres), expected[:, :3])
    assert_equal(ops.QueryAndGroup(1, 5, False)(xyz, centres, features.mT), expected[:, 3:])
    with pytest.raises(ValueError, match="nothing to group"):
        ops.QueryAndGroup(1, 5, False)(xyz, centres)


@pytest.mark.parametrize(
    ("channels", "options"),
    [(4, {}), (0, {}), (4, {"bn": False}), (4, {"use_xyz": False})],
    ids=["features", "coordinates", "no norm", "no coordinates"],
)
@pytest.mark.parametrize("npoint", [7, None])
def test_set_abstraction_of_ops(device, npoint, channels, options):
    mlps = [[channels, 6], [channels, 5, 8, 7]]
    layers = [
        library.PointnetSAModuleMSG(npoint, [0.8, 1.5], [4, 9], mlps, **options)
        for library in (plain_pointnet2, ops)
    ]
    assert mlps[0] == [channels, 6]
    features = normal(2, channels, 30) if channels else None
    assert_port_matches(device, *layers, normal(2, 30, 3), features)


def test_replaced_parts_are_called(device):
    class Doubled(ops.QueryAndGroup):
        def forward(self, *arguments):
            return 2 * super().forward(*arguments)

    layer, xyz = device(ops.PointnetSAModule([0, 5], 6, 1.0, 4, bn=False)), device(normal(2, 20, 3))
    layer.mlps[0][0].bias.data.zero_()
    expected = 2 * layer.double()(xyz)[1]
    layer.groupers[0] = Doubled(1.0, 4)
    torch.testing.assert_close(layer(xyz)[1], expected)


@pytest.mark.parametrize("channels", [4, 0])
@pytest.mark.parametrize(
    "build",
    [
        lambda library, c: library.PointNetSetAbstraction(7, 1.2, 6, c + 3, [5, 8], False),
        lambda library, c: library.PointNetSetAbstraction(None, None, None, c + 3, [5, 8], True),
        lambda library, c: library.PointNetSetAbstractionMsg(7, [0.8, 2], [4, 9], c, [[6], [5, 7]]),
    ],
    ids=["one scale", "all", "two scales"],
)
def test_set_abstraction_of_pure(device, build, channels):
    layers = build(plain_pointnet2_pytorch, channels), build(pure, channels)
    features = normal(2, channels, 30) if channels else None
    assert_port_matches(device, *layers, normal(2, 3, 30), features)


@pytest.mark.parametrize("channels", [4, 0])
@pytest.mark.parametrize("coarse", [8, 1])
def test_feature_propagation(device, coarse, channels):
    fine, known = normal(2, 20, 3), normal(2, coarse, 3)
    features = normal(2, channels, 20) if channels else None, normal(2, 6, coarse)
    layers = (lib.PointnetFPModule([6 + channels, 7, 5]) for lib in (plain_pointnet2, ops))
    assert_port_matches(device, *layers, fine, known if coarse > 1 else None, *features)
    libraries = plain_pointnet2_pytorch, pure
    layers = (lib.PointNetFeaturePropagation(6 + channels, [7, 5]) for lib in libraries)
    assert_port_matches(device, *layers, fine.mT, known.mT, *features)


def test_a_hook_on_the_first_layer_runs(device):
    xyz, features = normal(2, 3, 20), normal(2, 4, 20)
    for name, sizes, inputs in [
        ("PointNetSetAbstractionMsg", (7, [1.5], [4], 4, [[6, 5]]), (xyz, features)),
        ("PointNetSetAbstraction", (7, 1.5, 4, 7, [6], False), (xyz, features)),
        ("PointNetFeaturePropagation", (7, [6]), (xyz, normal(2, 3, 9), features, normal(2, 3, 9))),
    ]:
        layers = [getattr(library, name)(*sizes) for library in (plain_pointnet2_pytorch, pure)]
        for layer in layers:
            first = next(module for module in layer.modules() if hasattr(module, "kernel_size"))
            first.register_forward_hook(lambda module, inputs, output: output.square())
        assert_port_matches(device, *layers, *inputs)


def test_layers_take_fewer_points_than_samples(device):
    down = device(pure.PointNetSetAbstraction(2, 9, 16, 3, [5], False))
    up = device(pure.PointNetFeaturePropagation(5, [4]))
    xyz = device(torch.rand(3, 3, 6)).requires_grad_()
    centres, features = down(xyz, None)
    up(xyz, centres, None, features).square().sum().backward()
    assert xyz.grad.isfinite().all()
    assert device(ops.PointnetSAModule([0, 5], 9, 9, 16))(xyz.mT)[1].shape == (3, 5, 9)


def test_a_cloud_far_from_the_origin_loses_no_precision(device):
    layer = device(ops.PointnetSAModule([0, 8, 8], 10, 0.5, 8))
    xyz = device(torch.randint(64, (2, 40, 3)) / 64)
    assert_close(layer(xyz + 2**16)[1], layer(xyz)[1])


@pytest.mark.parametrize("autocast", [True, False], ids=["autocast", "converted"])
def test_layers_in_half_precision(device, autocast):
    down = device(ops.PointnetSAModule([4, 16, 16], 10, 0.5, 8)).eval()
    up = device(ops.PointnetFPModule([20, 16])).eval()

    def run(xyz, features):
        centres, coarse = down(xyz, features)
        return up(xyz, centres, features, coarse)

    inputs = [device(x).bfloat16() for x in (torch.rand(2, 40, 3), torch.randn(2, 4, 40))]
    expected = run(*(x.float() for x in inputs))
    if autocast:
        inputs = [x.float() for x in inputs]
    else:
        down.bfloat16(), up.bfloat16()
    with torch.autocast(device.torch.type, torch.bfloat16, enabled=autocast):
        actual = run(*inputs)
    assert actual.dtype == torch.bfloat16
    assert_close(actual, expected)
    actual.sum().backward()
    assert down.mlps[0][0].weight.grad.abs().sum() > 0


def test_tf32_does_not_blur_small_balls_in_a_large_scene(device):
    xyz = device((70 * torch.rand(1, 16, 1, 3) + 0.1 * torch.rand(1, 16, 32, 3)).flatten(1, 2))
    layer = device(ops.PointnetSAModule([0, 32, 32], 16, 0.1, 16))
    expected = layer(xyz)[1]
    with TF32():
        assert 0 < relative_error(layer(xyz)[1], expected) < 2e-3


def test_a_bfloat16_layer_is_as_accurate_fused_as_unfused(device):
    xyz = device(2 * torch.rand(2, 2048, 3) - 1).bfloat16()
    layer = device(ops.PointnetSAModule([0, 32, 32], 64, 0.15, 8)).bfloat16()
    expected = copy.deepcopy(layer).float()(xyz.float())[1]
    fused, plain = (relative_error(m(xyz)[1], expected) for m in (layer, unfused(layer)))
    assert fused < 1.25 * plain


@pytest.mark.parametrize("bad", [math.nan, math.inf])
@pytest.mark.parametrize("row", [0, 5])
def test_a_bad_point_reaches_no_gradient(device, row, bad):
    xyz, features, fine = normal(2, 3, 12), normal(2, 4, 12), normal(2, 3, 20)
    xyz[0, :, row] = features[0, :, row] = fine[1, :, row] = bad
    for layer, inputs in [
        (ops.PointnetSAModule([0, 8, 8], 8, 0.9, 4), (xyz.mT,)),
        (ops.PointnetSAModule([4, 8], 14, 0.9, 4), (xyz.mT, features)),
        (pure.PointNetSetAbstractionMsg(7, [1.5], [4], 4, [[6, 5]]), (xyz, features)),
        (ops.PointnetFPModule([4, 8], bn=False), (fine.mT, xyz.mT, None, features)),
        (pure.PointNetFeaturePropagation(6, [8]), (fine, xyz, normal(2, 2, 20), features)),
    ]:
        layer, inputs = device(layer.double()), [device(x) for x in inputs]
        actual, expected = (run_module(m, *inputs) for m in (layer, unfused(layer)))
        assert all(gradient.isfinite().all() for gradient in actual["gradients"].values())
        torch.testing.assert_close(actual, expected)


def test_spare_slots_repeat_the_first_finite_point(device):
    xyz, far = on_a_line(device, math.nan, math.inf, 0, 3), on_a_line(device, 9)
    assert ops.furthest_point_sample(xyz, 4).tolist() == [[2, 3, 2, 2]]
    assert set(pure.farthest_point_sample(xyz, 4)[0].tolist()) == {2, 3}
    assert ops.ball_query(1, 2, xyz, far).tolist() == [[[2, 2]]]
    assert ops.three_nn(far, xyz)[1].tolist() == [[[3, 2, 2]]]
    assert ops.furthest_point_sample(xyz[:, :2], 2).tolist() == [[0, 0]]


def test_layers_take_integer_features(device):
    xyz, labels = device(torch.rand(2, 3, 9)), device(torch.randint(9, (2, 1, 9)))
    down = device(pure.PointNetSetAbstraction(4, 0.5, 3, 4, [5], False))
    up = device(pure.PointNetFeaturePropagation(2, [4]))

    def results(features):
        torch.manual_seed(0)
        return [down(xyz, features)[1], up(xyz, xyz / 2, features, features)]

    assert_equal(results(labels), results(labels.float()))


def test_bad_shapes_are_named():
    xyz = torch.rand(2, 9, 3)
    with pytest.raises(ValueError, match="first layer takes 7 channels, but its inputs have 8"):
        ops.PointnetSAModule([4, 5], 3, 1.0, 2)(xyz, torch.rand(2, 5, 9))
    with pytest.raises(ValueError, match=r"xyz must have shape \(B, N, 3\); got \(9, 3\)"):
        ops.furthest_point_sample(xyz[0], 2)
    features = torch.rand(2, 4, 8)
    for call in [
        lambda: ops.PointnetSAModule([4, 5], 3, 1.0, 2)(xyz, features),
        lambda: ops.PointnetFPModule([4, 5])(xyz, xyz, None, features),
        lambda: pure.PointNetSetAbstraction(3, 1.0, 2, 7, [5], False)(xyz.mT, features),
    ]:
        with pytest.raises(ValueError, match=r"each of \(2, 9\) points; got \(2, 8\)"):
            call()
    with pytest.raises(ValueError, match="idx must have 2 clouds; got 1"):
        ops.gather_operation(xyz, torch.zeros(1, 2, dtype=torch.int32))
