"""nn.SphericalGeoConv: a batch of any form gives what the definition gives on its real rows."""

import copy

import pytest
import torch
import torch.nn.functional as F
from batches import dynamic_shapes, each_form, join, padding_of, split
from clouds import uniform
from compare import apply, assert_close, cast, cotangent
from graphs import capture, forbid_waits
from torch import nn

from gtsops import reference
from gtsops.nn import SphericalGeoConv

each_norm = pytest.mark.parametrize("norm", ["group", "batch", None])
SIZES = (30, 0, 1, 17)


def make_layer(norm, **options):
    layer = SphericalGeoConv(5, 16, 12, 0.5, norm=norm, **{"boundaries": (0.9,)} | options)
    for tensor in (*layer.parameters(), *layer.buffers()):
        if tensor.is_floating_point():  # Away from the ones and zeros that would hide a fault.
            tensor.detach().add_(torch.rand_like(tensor) / 4)
    return layer.double()


def make_cloud(size):
    return cast({"features": torch.randn(size, 5), "points": uniform(size)}, torch.float64)


def make_batch(form, sizes=SIZES):
    """The clouds, and their batch, whose padding is NaN. The form "full" has no lengths."""
    clouds = [make_cloud(size) for size in sizes]
    if form != "full":
        return clouds, join(clouds, form, make_cloud(max(sizes, default=0) + 3))
    return clouds, {name: torch.stack([cloud[name] for cloud in clouds]) for name in clouds[0]}


def by_definition(layer, clouds):
    """The real rows, from the twins and torch's own norms, which never see padding."""
    sizes = [len(cloud["points"]) for cloud in clouds]
    features, points = (torch.cat([cloud[name] for cloud in clouds]) for name in clouds[0])

    def normalize(norm, rows):
        if not isinstance(norm, nn.GroupNorm):
            return norm(rows)
        return torch.cat([norm(part.T[None])[0].T for part in rows.split(sizes) if len(part)])

    shells = layer.centre
    centre = reference.shell_linear(
        features, points, shells.weight, shells.bias, boundaries=shells.boundaries
    )
    slices = layer.to_half_axes(features).unflatten(-1, (6, -1))
    around = reference.geoconv_aggregate(
        slices, points, layer.radius, lengths=sizes, weighting=layer.weighting
    )
    around = layer.from_bottleneck(F.relu(normalize(layer.bottleneck_norm, around)))
    return F.relu(normalize(layer.norm, centre + around))


def real_rows(output, batch, form):
    return output.flatten(0, -2) if form == "full" else torch.cat(split(output, batch, form))


def assert_follows_the_definition(device, layer, form, sizes=SIZES):
    """In its output, all its gradients, and its running statistics, over two steps."""
    plain, layer = copy.deepcopy(layer), device(layer)
    for _ in range(2):
        clouds, batch = make_batch(form, sizes)
        inputs = apply(device, batch)
        for tensors in (inputs, *clouds):
            tensors["features"].requires_grad_()
            tensors["points"].requires_grad_()
        out, expected = real_rows(layer(**inputs), batch, form), by_definition(plain, clouds)
        assert_close(out, expected)
        out.backward(cotangent(out))
        expected.backward(cotangent(expected))
        for name in ("features", "points"):
            grads = torch.cat([cloud[name].grad for cloud in clouds])
            assert_close(real_rows(inputs[name].grad, batch, form), grads, name)
            if form == "padded":
                assert (padding_of(inputs[name].grad.cpu(), batch["lengths"]) == 0).all()

    def state(module):
        return module.state_dict() | {f"grad {n}": p.grad for n, p in module.named_parameters()}

    torch.testing.assert_close(state(layer), state(plain), check_device=False)


@each_norm
@each_form
@pytest.mark.parametrize("training", [True, False], ids=["training", "evaluation"])
def test_ragged_batches(device, norm, form, training):
    assert_follows_the_definition(device, make_layer(norm).train(training), form)


@each_norm
@pytest.mark.parametrize("sizes", [(20, 20, 20), (20,), (1, 1, 1)], ids=str)
def test_full_batches(device, norm, sizes):
    assert_follows_the_definition(device, make_layer(norm), "full", sizes)


@each_norm
def test_one_cloud(device, norm):
    layer, cloud = make_layer(norm), make_cloud(20)
    expected = by_definition(layer, [cloud])
    assert_close(device(layer)(**apply(device, cloud)), expected)


def test_no_boundaries_and_the_other_weighting(device):
    layer = make_layer("group", boundaries=(), weighting="plateau")
    assert layer.centre.weight.shape == (1, 16, 5)
    assert layer.weighting == "plateau"
    assert_follows_the_definition(device, layer, "padded")


@pytest.mark.parametrize(
    "replacement",
    [
        lambda: nn.BatchNorm1d(16, momentum=None),
        lambda: nn.BatchNorm1d(16, affine=False),
        lambda: nn.BatchNorm1d(16, track_running_stats=False),
        lambda: nn.GroupNorm(2, 16, affine=False),
        lambda: nn.SyncBatchNorm(16),
        lambda: nn.LayerNorm(16),
    ],
    ids=["cumulative", "not affine", "no running statistics", "plain group", "sync", "layer"],
)
@pytest.mark.parametrize("training", [True, False], ids=["training", "evaluation"])
def test_a_norm_can_be_replaced(device, replacement, training):
    layer = make_layer(None)
    layer.norm = replacement().double()
    assert_follows_the_definition(device, layer.train(training), "padded")


@each_norm
@pytest.mark.parametrize("training", [True, False], ids=["training", "evaluation"])
def test_padding_rows_give_zeros(device, norm, training):
    _, batch = make_batch("padded")
    out = device(make_layer(norm)).train(training)(**apply(device, batch))
    assert (padding_of(out.cpu(), batch["lengths"]) == 0).all()


@each_norm
@pytest.mark.parametrize("form", ["full", "padded", "packed"])
def test_points_that_are_not_finite_are_as_padding(device, norm, form):
    layer = make_layer(norm)
    plain = copy.deepcopy(layer)
    clouds, batch = make_batch(form, (12, 12))
    for name, value in (("points", -torch.inf), ("features", torch.nan)):
        batch[name].view(-1, batch[name].shape[-1])[0, 1] = value
        clouds[0][name] = clouds[0][name][1:]
    out = real_rows(device(layer)(**apply(device, batch)), batch, form)
    expected = F.pad(by_definition(plain, clouds), (0, 0, 1, 0))
    assert_close(out, expected)
    out.sum().backward()
    expected.sum().backward()
    for ours, theirs in zip(layer.parameters(), plain.parameters(), strict=True):
        torch.testing.assert_close(ours.grad.cpu(), theirs.grad)


@each_norm
@pytest.mark.parametrize(
    ("shape", "lengths"),
    [
        ((0,), None),
        ((0,), []),
        ((0,), [0, 0]),
        ((0, 4), None),
        ((0, 4), []),
        ((2, 0), None),
        ((2, 0), [0, 0]),
        ((2, 4), [0, 0]),
    ],
    ids=str,
)
def test_a_batch_with_no_points_teaches_nothing(device, norm, shape, lengths):
    layer = device(make_layer(norm)).float()
    before = [buffer.clone() for buffer in layer.buffers() if buffer.is_floating_point()]
    out = layer(device(torch.rand(*shape, 5)), device(torch.rand(*shape, 3)), lengths=lengths)
    out.sum().backward()
    assert out.shape == (*shape, 16)
    assert all((parameter.grad == 0).all() for parameter in layer.parameters())
    torch.testing.assert_close([b for b in layer.buffers() if b.is_floating_point()], before)


@each_norm
@pytest.mark.parametrize("form", ["padded", "packed", "full"])
@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16], ids=["float16", "bfloat16"])
def test_autocast(device, norm, form, half):
    layer, (_, batch) = device(make_layer(norm)).float(), make_batch(form, (40, 40))
    batch = apply(device, cast(batch, torch.float32))
    expected = layer(**batch)
    with torch.autocast(device.torch.type, half):
        out = layer(**batch)
    out.float().mean().backward()
    torch.testing.assert_close(out.float(), expected, rtol=0, atol=40 * torch.finfo(half).eps)
    assert all(parameter.grad.isfinite().all() for parameter in layer.parameters())


def step(layer, batch):
    out = layer(**batch)
    return out.detach(), *torch.autograd.grad(out, list(layer.parameters()), cotangent(out))


@pytest.mark.parametrize(("norm", "form"), [("group", "packed"), ("batch", "padded")])
def test_compiles(device, norm, form, compiler):
    layer = device(make_layer(norm))
    eager, compiled = copy.deepcopy(layer), compiler(layer)
    for sizes in (SIZES, (9, 40, 0, 2)):
        batch = apply(device, make_batch(form, sizes)[1])
        torch.testing.assert_close(step(compiled, batch), step(eager, batch))
    torch.testing.assert_close(layer.state_dict(), eager.state_dict())


@pytest.mark.parametrize("form", ["padded", "packed", "full"])
def test_exports(device, form):
    layer = device(make_layer("group")).eval()
    # torch 2.4 takes the arguments in the order of the signature.
    first, second = (
        {name: device(batch[name]) for name in ("features", "points", "lengths") if name in batch}
        for _, batch in (make_batch(form, [9] * 2), make_batch(form, [20] * 4))
    )
    shapes = dynamic_shapes(first, form)
    program = torch.export.export(layer, (), first, dynamic_shapes=shapes)
    assert_close(program.module()(**second), layer(**second))


@each_norm
@each_form
@pytest.mark.only_on("cuda")
def test_a_step_never_waits_and_can_be_captured(device, norm, form):
    layer, batch = device(make_layer(norm)), apply(device, make_batch(form)[1])
    graph, results = capture(lambda: step(layer, batch))
    batch["features"].mul_(2)
    graph.replay()
    lengths = batch["lengths"].tolist()
    with forbid_waits():
        expected = step(layer, batch | {"lengths": lengths})
    torch.testing.assert_close(results, expected)


@pytest.mark.parametrize(
    ("name", "value"), [("radius", 0), ("weighting", "gauss"), ("norm", "layer")]
)
def test_bad_options_raise_at_once(name, value):
    with pytest.raises(ValueError, match=f"{name} must .*got {value!r}"):
        SphericalGeoConv(5, 16, 12, **{"radius": 0.5, name: value})
