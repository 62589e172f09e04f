"""A norm's affine map, from moments, does what the norm does to the values themselves."""

import copy

import pytest
import torch
from compare import cotangent
from torch import nn
from torch.autograd import forward_ad

from gtsops._moments import Moments, pool_into
from gtsops.nn.affine import Affine

NORMS = {
    "batch": lambda: nn.BatchNorm1d(6),
    "cumulative": lambda: nn.BatchNorm1d(6, momentum=None),
    "bare": lambda: nn.BatchNorm1d(6, affine=False, track_running_stats=False),
    "frozen": lambda: nn.BatchNorm1d(6).eval(),
    "groups": lambda: nn.GroupNorm(2, 6),
    "bare groups": lambda: nn.GroupNorm(6, 6, affine=False),
}
each_precision = pytest.mark.parametrize("dtype", [torch.float32, torch.float64])


def moments_of(values):
    variance, mean = torch.var_mean(values, -2, correction=0)
    return Moments(torch.full_like(mean[..., :1], values.shape[-2]), mean, variance)


def by_affine(norm, values):
    return Affine.of(norm, moments_of(values)).apply(values)


def results(apply_norm, norm, values):
    values = values.clone().requires_grad_()
    apply_norm(norm, values * 2)
    out = apply_norm(norm, values)
    gradients = torch.autograd.grad(out, [values, *norm.parameters()], cotangent(out))
    return out, gradients, norm.state_dict()


@pytest.mark.sanitizer
@each_precision
@pytest.mark.parametrize("name", NORMS)
def test_it_is_the_norm(device, name, dtype):
    norm = NORMS[name]().to(dtype)
    for parameter in norm.parameters():
        nn.init.normal_(parameter)
    values = torch.randn(70, 5, 6, dtype=dtype) + torch.randn(70, 1, 6, dtype=dtype)
    actual = results(by_affine, device(copy.deepcopy(norm)), device(values))
    expected = results(lambda norm, values: norm(values.mT).mT, norm, values)
    tolerance = 1e3 * torch.finfo(dtype).eps
    torch.testing.assert_close(actual, expected, rtol=tolerance, atol=tolerance, check_device=False)


@pytest.mark.sanitizer
@each_precision
@pytest.mark.parametrize("rows", [0, 1, 256, 257, 256 * 256 + 1])
def test_any_number_of_rows_pools_without_cancellation(device, rows, dtype):
    values = torch.randn(2, rows, 3, dtype=dtype) + 1000
    sizes = torch.randint(3, (2, rows, 1))
    parts = Moments(*map(device, (sizes.to(dtype), values, torch.zeros_like(values))))
    out = Moments(*(device(torch.empty(2, width, dtype=dtype)) for width in (1, 3, 3)))
    pool_into(out, parts)
    for cloud in range(2):
        repeated = values[cloud].double().repeat_interleave(sizes[cloud, :, 0], 0)
        expected = torch.cat(moments_of(repeated)).tolist() if len(repeated) else [0] * 7
        assert torch.cat(out, 1)[cloud].tolist() == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("value", [3, torch.nan])
def test_a_lone_value_leaves_the_running_statistics_alone(device, value):
    norm = device(nn.BatchNorm1d(6))
    by_affine(norm, device(torch.full((1, 1, 6), float(value))))
    assert (norm.running_mean.tolist(), norm.running_var.tolist()) == ([0] * 6, [1] * 6)


def test_a_half_norm_follows_a_variance_that_it_could_not_hold(device):
    norm, values = device(nn.BatchNorm1d(6).half()), torch.randn(2, 50, 6) * 400
    by_affine(norm, device(values))
    expected = 0.9 + 0.1 * values.var((0, 1))
    assert norm.running_var.tolist() == pytest.approx(expected.tolist(), rel=1e-3)


def test_a_weight_of_another_size_is_refused(device):
    norm = nn.BatchNorm1d(6)
    norm.weight = nn.Parameter(torch.ones(5))
    with pytest.raises(ValueError, match=r"weight must have shape \(6,\)"):
        by_affine(device(norm), device(torch.randn(2, 3, 6)))


def test_other_derivatives_raise(device):
    norm, values = device(nn.GroupNorm(2, 6)), device(torch.randn(2, 3, 6)).requires_grad_()
    (gradient,) = torch.autograd.grad(
        by_affine(norm, values).sin().sum(), values, create_graph=True
    )
    with pytest.raises(NotImplementedError, match="second derivatives"):
        gradient.square().sum().backward()
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="forward-mode"):
        by_affine(norm, forward_ad.make_dual(values, torch.ones_like(values)))
