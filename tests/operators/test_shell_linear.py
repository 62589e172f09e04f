"""shell_linear: each point takes the weights of its shell."""

import math

import pytest
import torch
import torch.nn.functional as F
from clouds import each_precision, spoiled, uniform
from compare import apply, assert_close, assert_matches_twin
from torch.autograd import forward_ad

from gtsops import reference, shell_linear

each_version = pytest.mark.parametrize(
    "operator", [shell_linear, reference.shell_linear], ids=["operator", "twin"]
)


def shells_of(operator, points, boundaries):
    """Counted from 1, so that 0 is no shell."""
    weight = torch.arange(1.0, len(boundaries) + 2, device=points.device).view(-1, 1, 1)
    features = torch.ones(len(points), 1, device=points.device)
    return operator(features, points, weight, boundaries=boundaries)[:, 0].tolist()


def layer_arguments(points, shells=2):
    features = torch.randn(len(points), 4)
    return {"features": features, "points": points, "weight": torch.randn(shells, 3, 4)}


@each_version
@each_precision
@pytest.mark.parametrize("power", [-0.8, 0, 0.8], ids=["tiny", "unit", "huge"])
def test_shells_start_at_their_boundary_and_the_last_has_no_end(device, operator, dtype, power):
    limits = torch.finfo(dtype)
    unit = 2.0 ** round(power * math.log2(limits.max))
    radii = [0, unit * (1 - limits.eps), unit, -2 * unit, 3 * unit, limits.max, math.inf, math.nan]
    points = F.pad(torch.tensor(radii, dtype=dtype)[:, None], (1, 1))
    assert shells_of(operator, device(points), (unit, 3 * unit)) == [1, 1, 2, 2, 3, 3, 0, 0]


@each_version
@each_precision
def test_a_boundary_belongs_to_the_outer_side_in_every_direction(device, operator, dtype):
    points = torch.cartesian_prod(*[torch.arange(30)] * 3)
    for radius in (3, 7, 13, 19, 23, 29):
        on_it = points[points.square().sum(-1) == radius**2].to(dtype)
        assert set(shells_of(operator, device(on_it), (radius,))) == {2}


@each_version
@each_precision
def test_a_boundary_is_rounded_as_the_points_are(device, operator, dtype):
    boundaries = [number / 10 for number in range(1, 30)]
    points = device(torch.tensor(boundaries, dtype=dtype)[:, None])
    assert shells_of(operator, points, boundaries) == list(range(2, 31))


@each_version
def test_boundaries_outside_the_range_of_the_points(device, operator):
    points = torch.tensor([[0.0, 0], [1e-30, 0], [3e38, 0]])
    assert shells_of(operator, device(points), (1e-60, 1e60)) == [1, 2, 2]


def test_no_boundaries_is_a_linear_map(device):
    features, points, weight = layer_arguments(uniform(9), shells=1).values()
    bias = torch.randn(3)
    out = shell_linear(*map(device, (features, points, weight, bias)), boundaries=())
    assert_close(out, F.linear(features, weight[0], bias))


@pytest.mark.parametrize("bias", [None, (3,), (2, 3)], ids=str)
@pytest.mark.parametrize("dims", [1, 3, 5])
def test_biases_and_axes(device, bias, dims):
    arguments = layer_arguments(uniform(40, dims) * 0.6) | {"bias": bias and torch.randn(bias)}
    assert_matches_twin(device, shell_linear, gradients=True, **arguments)


def test_points_that_are_not_finite_give_zero(device):
    arguments = layer_arguments(spoiled(30)) | {"bias": torch.randn(3)}
    bad = ~arguments["points"].isfinite().all(-1)
    arguments["features"][bad] = math.nan
    results = assert_matches_twin(device, shell_linear, gradients=True, **arguments)
    assert (results["out"][bad] == 0).all()
    assert all(result.isfinite().all() for result in results.values())


def test_a_nan_feature_stays_in_its_row(device):
    arguments = layer_arguments(uniform(10))
    arguments["features"][4, 1] = math.nan
    out = shell_linear(**apply(device, arguments))
    assert out.isnan().any(-1).nonzero().tolist() == [[4]]


def test_autocast_narrows_the_product_but_not_the_points(device):
    arguments = layer_arguments(torch.tensor([[0.4999, 0], [0.5001, 0]])) | {"bias": torch.randn(3)}
    with torch.autocast(device.torch.type, torch.bfloat16):
        out = shell_linear(**apply(device, arguments))
    assert out.dtype == torch.bfloat16
    assert_close(out, reference.shell_linear(**arguments))


def test_second_derivatives(device):
    features, points, weight = map(device, layer_arguments(uniform(4) * 0.6).values())
    leaves = (features.double().requires_grad_(), weight.double().requires_grad_())
    assert torch.autograd.gradgradcheck(lambda x, w: shell_linear(x, points, w), leaves)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"weight": torch.zeros(3, 3, 4)}, r"weight must have shape \(2, out, 4\).*\(3, 3, 4\)"),
        ({"weight": torch.zeros(2, 3, 5)}, r"weight must .*got \(2, 3, 5\)"),
        ({"bias": torch.zeros(2)}, r"bias must .*got \(2,\)"),
        ({"features": torch.zeros(6, 4)}, r"features must .*got \(6, 4\)"),
        *(
            ({"boundaries": bad}, "boundaries must be")
            for bad in [(0,), (-1,), (math.inf,), (math.nan,), (2, 1), (1, 1)]
        ),
    ],
)
def test_bad_arguments(device, arguments, message):
    with pytest.raises(ValueError, match=message):
        shell_linear(**apply(device, layer_arguments(uniform(5)) | arguments))


@pytest.mark.parametrize("bias_shape", [None, (5,), (3, 5)], ids=str)
@pytest.mark.parametrize("boundaries", [(0.5, 0.9), (0.5, 9)], ids=["full", "one empty"])
def test_sorting_the_rows_by_shell_changes_nothing(monkeypatch, bias_shape, boundaries):
    points, features = torch.rand(2, 200, 3).double(), torch.randn(2, 200, 4).double()
    points[0, 0] = features[0, 0] = features[1, 150:] = torch.nan
    leaves = [features, torch.randn(3, 5, 4).double()]
    leaves += [torch.randn(bias_shape).double()] if bias_shape else []
    results = []
    for least in (0, 1 << 60):
        monkeypatch.setattr("gtsops._shells._LEAST_WORK_SORTED", least)
        first, *rest = (leaf.requires_grad_() for leaf in leaves)
        out = shell_linear(first, points, *rest, lengths=[200, 150], boundaries=boundaries)
        results.append((out, torch.autograd.grad(out.sin().sum(), leaves)))
    torch.testing.assert_close(*results)


@pytest.fixture
def always_sorted(monkeypatch):
    monkeypatch.setattr("gtsops._shells._LEAST_WORK_SORTED", 0)


@pytest.mark.parametrize("name", ["features", "weight", "bias"])
@pytest.mark.real_gpu
def test_large_inputs_have_forward_derivatives(device, always_sorted, name):
    arguments = apply(device, layer_arguments(uniform(9) * 0.6) | {"bias": torch.randn(3)})
    tangent = torch.randn_like(arguments[name])
    with forward_ad.dual_level():
        arguments[name] = forward_ad.make_dual(arguments[name], tangent)
        ours, twin = (
            forward_ad.unpack_dual(operator(**arguments)).tangent
            for operator in (shell_linear, reference.shell_linear)
        )
    assert_close(ours, twin)


def test_large_inputs_work_under_vmap_and_grad(device, always_sorted):
    features, points = device(torch.randn(2, 9, 4)), device(torch.rand(2, 9, 3) * 0.6)
    weight = device(torch.randn(2, 3, 4)).requires_grad_()
    gradient = torch.func.grad(lambda weight, *cloud: shell_linear(*cloud, weight).square().sum())
    each = torch.vmap(gradient, (None, 0, 0))(weight, features, points)
    shell_linear(features, points, weight).square().sum().backward()
    assert_close(each.sum(0), weight.grad)


def test_large_inputs_under_autocast(device, always_sorted):
    test_autocast_narrows_the_product_but_not_the_points(device)


def test_large_inputs_with_no_point_in_any_shell(device, always_sorted):
    arguments = layer_arguments(torch.full((5, 3), math.nan)) | {"bias": torch.randn(3)}
    results = assert_matches_twin(device, shell_linear, gradients=True, **arguments)
    assert not any(result.any() for result in results.values())
