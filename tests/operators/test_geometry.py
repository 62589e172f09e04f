"""Normals, the local-geometry descriptor and adaptive neighbourhoods."""

import math

import pytest
import torch
import torch.nn.functional as F
from batches import collate, each_form
from clouds import (
    cloud_sizes,
    duplicates,
    each_precision,
    each_shape,
    identical,
    line,
    precisions,
    spoiled,
    uniform,
)
from compare import assert_equal, assert_matches_twin, cast
from hypothesis import given
from hypothesis import strategies as st
from refusals import assert_refused
from samples import patches

from gtsops import adaptive_neighbors, estimate_normals, knn, local_geometry

ALPHA, BETA, GAMMA = 6, 7, 8
FAR_OUT = {torch.float32: 100, torch.float64: 1e9}
SCALES = {torch.float32: (1e-15, 1, 1e15), torch.float64: (1e-140, 1, 1e140)}


def placements(points, dtype):
    """The cloud at each scale and offset, with the scale."""
    for scale in SCALES[dtype]:
        for offset in (0, FAR_OUT[dtype]):
            shift = offset * points.new_tensor([1, -0.7, 0.3])
            yield ((points + shift) * scale).to(dtype), scale


def describe(device, points, k=12):
    points = device(points)
    return local_geometry(points, knn(points, k).index).cpu().double()


def sheet(side=13):
    return torch.cartesian_prod(*[torch.linspace(-1, 1, side, dtype=torch.float64)] * 2).unbind(-1)


def sphere(size=400):
    """Evenly covered, by a Fibonacci spiral."""
    steps = torch.arange(size, dtype=torch.float64)
    z, angle = 1 - (2 * steps + 1) / size, steps * math.pi * (3 - math.sqrt(5))
    return torch.stack(((1 - z * z).sqrt() * angle.cos(), (1 - z * z).sqrt() * angle.sin(), z), -1)


def assert_near(actual, expected, tolerance):
    expected = torch.as_tensor(expected, dtype=actual.dtype).expand_as(actual)
    torch.testing.assert_close(actual, expected, rtol=0, atol=tolerance)


@each_precision
def test_a_sphere(device, dtype):
    for points, _ in placements(sphere(), dtype):
        descriptor = describe(device, points)
        assert_near(descriptor[:, 3:6], sphere(), 0.1)
        assert_near(descriptor[:, GAMMA], 1, 0.01)
        assert (descriptor[:, BETA] < 0).all()


@each_precision
def test_a_cylinder(device, dtype):
    angle, z = torch.cartesian_prod(torch.arange(40.0) * math.pi / 20, torch.arange(9.0) / 6).T
    outward = torch.stack((angle.cos(), angle.sin(), 0 * z), -1).double()
    for points, _ in placements(outward + F.pad(z[:, None], (2, 0)), dtype):
        descriptor = describe(device, points, k=13)
        assert_near(descriptor[:, 3:6], outward, 0.1)
        assert_near(descriptor[:, GAMMA], 0.75, 0.02)


@each_precision
@pytest.mark.parametrize(
    ("xx", "yy", "gamma"), [(-1, -1, 1), (-1, 0, 0.75), (1, -1, 0.5), (0, 1, 0.25), (1, 1, 0)]
)
def test_caps_ridges_saddles_ruts_and_cups(device, dtype, xx, yy, gamma):
    x, y = sheet()
    middle = len(x) // 2
    for points, scale in placements(torch.stack((x, y, (xx * x * x + yy * y * y) / 2), -1), dtype):
        points = device(points)
        index = knn(points, 9).index
        above = points[middle] + points.new_tensor([0, 0, 9 * scale])
        normals = estimate_normals(points, index, viewpoint=above)
        descriptor = local_geometry(points, index, normals).cpu()
        assert_near(descriptor[middle, 3:6], [0, 0, 1], 1e-3)
        assert_near(descriptor[middle, GAMMA], gamma, 1e-3)


@each_precision
@pytest.mark.parametrize("axis", range(3))
def test_an_axis_aligned_plane_is_exact(device, dtype, axis):
    plane = F.pad(torch.stack(sheet(), -1), (1, 0)).roll(axis, -1)
    for points, _ in placements(plane, dtype):
        descriptor = describe(device, points)
        assert_near(descriptor[:, 3:6], torch.eye(3)[axis], 0)
        assert_near(descriptor[:, BETA:], [0, 0.5], 0)


@each_precision
def test_rounding_gives_a_tilted_plane_no_shape_and_one_side(device, dtype):
    normal = torch.tensor([2, -3, 6], dtype=torch.float64) / 7
    tangents = torch.tensor([[3, 6, 2], [6, -2, -3]], dtype=torch.float64) / 7
    for points, _ in placements(torch.stack(sheet(), -1) @ tangents, dtype):
        descriptor = describe(device, points)
        assert_near(descriptor[:, 3:6], normal, 1e-3)
        assert_near(descriptor[:, GAMMA], 0.5, 0)


def test_alpha_and_beta_are_means_over_the_other_points(device):
    points = device(torch.tensor([[1.0, 1, 1], [4, 5, 3], [1, 0, -4]]))
    index = device(torch.tensor([[0, 1, -1, 2], [-1] * 4, [2] * 4]))
    descriptor = local_geometry(points, index, device(torch.tensor([[0.0, 0, 7]] * 3))).cpu()
    assert descriptor.tolist() == [
        [1, 1, 1, 0, 0, 1, (5 + 1) / 2, (2 - 5) / 2, 0.5],
        [4, 5, 3, 0, 0, 1, 0, 0, 0.5],
        [1, 0, -4, 0, 0, 1, 0, 0, 0.5],
    ]


@each_form
def test_each_cloud_may_have_its_viewpoint(device, form):
    batch = collate(lambda n: {"points": sphere(n) + n}, (200, 0, 300), form)
    points, lengths = device(batch["points"]), batch["lengths"]
    index = knn(points, 8, lengths=lengths).index
    centres = lengths[:, None].expand(3, 3)
    inward = estimate_normals(points, index, lengths=lengths, viewpoint=centres)
    assert_equal(inward, -estimate_normals(points, index, lengths=lengths))


@each_precision
@pytest.mark.parametrize("shape", [line, duplicates, identical])
def test_lines_and_duplicates_give_unit_normals_and_finite_gradients(device, dtype, shape):
    points = device(shape(60).to(dtype)).requires_grad_()
    descriptor = local_geometry(points, knn(points, 8).index)
    assert_near(descriptor[:, 3:6].norm(dim=-1).cpu(), 1, 1e-6)
    assert_near(descriptor[:, GAMMA].cpu(), 0.5, 0)
    assert torch.autograd.grad(descriptor.sum(), points)[0].isfinite().all()


def test_points_that_are_not_finite_give_zeros_and_are_skipped(device):
    arguments = patches(spoiled(70), k=16)
    results = assert_matches_twin(device, local_geometry, gradients=True, **arguments)
    bad = ~arguments["points"].isfinite().all(-1)
    for result in results.values():
        assert result.isfinite().all()
        assert not result[bad].any()


def test_gradcheck_through_the_estimated_normals(device):
    points = device(sphere(16) * torch.tensor([1, 0.8, 0.5])).requires_grad_()
    index = knn(points, 9).index
    assert torch.autograd.gradcheck(lambda p: local_geometry(p, index), points, fast_mode=True)


@given(sizes=cloud_sizes, k=st.integers(7, 40), dtype=precisions, seed=st.integers(0, 99))
def test_random_patches_match_the_twin(device, sizes, k, dtype, seed):
    torch.manual_seed(seed)
    batch = cast(collate(lambda n: patches(uniform(n), k), sizes, "packed"), dtype)
    assert_matches_twin(device, estimate_normals, **batch)


@each_form
@pytest.mark.device_assertion
@pytest.mark.parametrize("operator", [estimate_normals, local_geometry])
def test_an_index_out_of_range(device, operator, form):
    batch = collate(lambda n: patches(uniform(n)), (5, 7), form)
    cases = []
    for wrong in (5, -2, 2**32, -(2**63)):
        cases.append(batch | {"index": batch["index"].clone()})
        cases[-1]["index"].view(-1)[1] = wrong
    assert_refused(device, operator, cases, match="index must hold points")


def test_bad_arguments(device):
    points, index = map(device, patches(uniform(5)).values())
    with pytest.raises(ValueError, match=r"index must have a row for each point.*\(4, 9\)"):
        estimate_normals(points, index[:4])
    with pytest.raises(ValueError, match=r"viewpoint must have shape \(3,\) or \(1, 3\)"):
        estimate_normals(points, index, viewpoint=[0, 0])
    with pytest.raises(RuntimeError, match="viewpoint must be finite"):
        estimate_normals(points, index, viewpoint=[0, 0, math.nan])
    with pytest.raises(ValueError, match=r"points must have shape .*\(N, 3\); got \(5, 2\)"):
        adaptive_neighbors(points[:, :2])
    with pytest.raises(ValueError, match="min_k must be positive; got 0"):
        adaptive_neighbors(points, min_k=0)
    with pytest.raises(ValueError, match="eta must be finite and not negative; got nan"):
        adaptive_neighbors(points, eta=math.nan)


def adaptive_by_definition(points, centre, k, min_k, eta):
    nearest = (points - points[centre]).norm(dim=-1).argsort()[1 : k + 1]
    fits = []
    for size in range(k, min_k - 1, -1):
        mean = points[nearest[:size]].mean(0)
        _, singular, axes = torch.linalg.svd(points[nearest[:size]] - mean)
        fits.append((singular[2] / singular[:2].norm(), size, mean, axes))
    _, size, mean, axes = next((f for f in fits if f[0] < eta), min(fits, key=lambda f: f[0]))
    local = (points[nearest] - mean) @ axes.T
    kept = (torch.arange(k) < size) | (local[:, 2].abs() <= eta * local[:, :2].norm(dim=-1))
    return F.pad(nearest[kept], (0, int((~kept).sum())), value=-1)


@pytest.mark.parametrize(("k", "min_k", "eta"), [(16, 6, 0.32), (12, 4, 0.05), (7, 7, 0.3)])
def test_adaptive_neighbors_follow_the_definition(device, k, min_k, eta):
    points = uniform(80).double()
    expected = [adaptive_by_definition(points, row, k, min_k, eta) for row in range(80)]
    index = adaptive_neighbors(device(points), k, min_k=min_k, eta=eta)
    assert_equal(index, torch.stack(expected))


@each_shape
@each_precision
def test_adaptive_neighbors_match_the_twin(device, shape, dtype):
    assert_matches_twin(device, adaptive_neighbors, points=shape(150).to(dtype))


def test_adaptive_neighbors_leave_out_a_sheet_above(device):
    lower = F.pad(torch.stack(sheet(), -1), (0, 1))
    points = device(torch.cat((lower, lower + torch.tensor([0, 0, 0.3]))))
    middle = len(lower) // 2
    assert (knn(points, 16).index[middle] >= len(lower)).any()
    assert (adaptive_neighbors(points, 16)[middle] < len(lower)).all()
