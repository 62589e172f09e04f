"""What knn and log_polar_neighbors share: exact order, whatever the cloud and its scale."""

import math

import pytest
import torch
from clouds import duplicates, each_precision, each_shape, grid, identical, spoiled, uniform
from compare import assert_close, assert_equal, assert_matches_twin

from gtsops import Neighbors, knn, log_polar_neighbors

pytestmark = pytest.mark.parametrize("search", [knn, log_polar_neighbors])
each_self = pytest.mark.parametrize("include_self", [True, False], ids=["self", "others"])


@each_shape
@each_self
@each_precision
def test_awkward_clouds(device, search, shape, include_self, dtype):
    points = shape(150).to(dtype)
    assert_matches_twin(
        device, search, gradients=True, points=points, k=12, include_self=include_self
    )


@pytest.mark.parametrize("dims", [1, 2, 4, 5, 16, 17, 32, 33, 130])
@each_precision
def test_any_number_of_axes(device, search, dims, dtype):
    points = torch.rand(70, dims, dtype=dtype)
    assert_matches_twin(device, search, gradients=True, points=points, k=7)


@pytest.mark.parametrize("size", [15, 16, 17, 31, 32, 33, 64, 65, 128, 129, 255, 256, 257])
def test_sizes_around_leaves_and_nodes(device, search, size):
    assert_matches_twin(device, search, points=uniform(size), k=6)


@pytest.mark.parametrize("k", [0, 1, 19, 20, 21, 300])
@each_self
def test_k_from_zero_to_beyond_the_cloud(device, search, k, include_self):
    assert_matches_twin(
        device, search, gradients=True, points=uniform(20), k=k, include_self=include_self
    )


@pytest.mark.parametrize("shape", [duplicates, identical])
def test_self_comes_first_or_not_at_all(device, search, shape):
    points, itself = device(shape(100)), device(torch.arange(100))
    assert_equal(search(points, 3, include_self=True).index[:, 0], itself)
    assert (search(points, 3, include_self=False).index != itself[:, None]).all()


def test_distances_are_those_of_the_indices_and_ascend(device, search):
    points = uniform(100)
    result = search(device(points), 8)
    assert isinstance(result, Neighbors)
    exact = (points.double()[result.index.cpu()] - points.double()[:, None]).square().sum(-1)
    assert_close(result.sq_distance, exact)
    assert (result.sq_distance.diff() >= 0).all()


@each_self
def test_points_that_are_not_finite_take_no_part(device, search, include_self):
    points = spoiled(60)
    good = points.isfinite().all(-1)
    results = assert_matches_twin(
        device, search, gradients=True, points=points, k=60, include_self=include_self
    )
    index = results["index"]
    assert good[index[index >= 0]].all()
    assert (index[~good] == -1).all()
    assert (results["sq_distance"][~good] == math.inf).all()
    assert (results["grad_points"][~good] == 0).all()
    assert results["grad_points"].isfinite().all()


@pytest.mark.parametrize("finite", [0, 1, 33])
def test_a_cloud_that_is_mostly_nan(device, search, finite):
    points = torch.full((300, 3), math.nan)
    points[torch.randperm(300)[:finite]] = uniform(finite)
    assert_matches_twin(device, search, gradients=True, points=points, k=4)


@each_precision
@pytest.mark.parametrize("power", [-0.4, 0.4], ids=["tiny", "huge"])
def test_a_change_of_units_changes_no_neighbour(device, search, dtype, power):
    points = device(grid(200).to(dtype))
    scale = 2.0 ** round(power * math.log2(torch.finfo(dtype).max))
    expected = search(points, 14)
    assert_equal(search(points * scale, 14), (expected.index, expected.sq_distance * scale**2))


@each_precision
@pytest.mark.parametrize(
    "power",
    [-1.05, -0.6, -0.56, -0.5, 0.5, 0.51, 0.7, 1],
    ids=[
        "denormal points",
        "all underflow",
        "some underflow",
        "denormal distances",
        "some overflow",
        "most overflow",
        "all overflow",
        "differences overflow",
    ],
)
def test_distances_that_leave_the_range(device, search, dtype, power):
    points = (2 * uniform(130).to(dtype) - 1) * torch.finfo(dtype).max ** power
    assert_matches_twin(device, search, points=points, k=10)


def test_only_the_index_marks_padding(device, search):
    points = torch.tensor([[0.0, 0], [1e30, 0], [0, 1e30]])
    index, sq_distance = search(device(points), 3, include_self=False)
    assert index.tolist() == [[1, 2, -1], [0, 2, -1], [0, 1, -1]]
    assert (sq_distance == math.inf).all()


@each_precision
def test_a_large_offset_changes_nothing(device, search, dtype):
    # The grid stays exact, but the squares of its coordinates would not.
    points, offset = device(grid(200).to(dtype)), 1 / (16 * torch.finfo(dtype).eps)
    assert_equal(search(points + offset, 14), search(points, 14))


def test_half_distances_do_not_overflow(device, search):
    points = torch.tensor([[0.0], [60000.0]], dtype=torch.float16)
    assert search(device(points), 1, include_self=False).sq_distance.tolist() == [[3.6e9]] * 2


def test_points_need_an_axis(device, search):
    with pytest.raises(ValueError, match=r"points must have shape.*got \(5, 0\)"):
        search(device(uniform(5, 0)), 2)
