"""log_polar_neighbors: the cone, and walks that go deep."""

import math

import pytest
import torch
from batches import FORMS, collate
from clouds import (
    SHAPES,
    cloud_sizes,
    each_precision,
    each_shape,
    grid,
    line,
    precisions,
    scan_lines,
    some_rows,
    uniform,
)
from compare import assert_equal, assert_matches_twin, cast
from hypothesis import given
from hypothesis import strategies as st

from gtsops import knn, log_polar_neighbors

THETAS = [0, 1e-6, 0.01, math.pi / 4, math.pi / 2, 2.5, math.pi]


def assert_walks_match(device, points, k, **cone):
    rows = some_rows(points, 40)
    results = assert_matches_twin(
        device, log_polar_neighbors, rows=rows, points=points, k=k, **cone
    )
    return results["index"]


def test_a_case_worked_by_hand(device):
    # From the origin: 1 coincides, 2 blocks 3, 4 is exactly at the end of its reach, and 5 is
    # beside it. 6 is blocked by 4 alone.
    points = torch.tensor([[0.0, 0], [0, 0], [4, 0], [4.5, 1], [5, 0], [3, 3], [6, 0]])
    index, sq_distance = log_polar_neighbors(device(points), 4)
    assert index[0].tolist() == [2, 5, 4, -1]
    assert sq_distance[0].tolist() == [16, 18, 25, math.inf]


@pytest.mark.parametrize("cone", [{"theta": 0}, {"lam": 1}, {"lam": 0.5}], ids=str)
def test_a_cone_that_blocks_nothing_gives_the_nearest(device, cone):
    points = device(grid(150))
    assert_equal(log_polar_neighbors(points, 40, **cone), knn(points, 40, include_self=False))


@pytest.mark.parametrize("theta", THETAS)
@pytest.mark.parametrize("lam", [1.25, 3, math.inf])
@pytest.mark.parametrize("shape", [uniform, grid])
def test_cones_of_every_width_and_reach(device, shape, theta, lam):
    assert_walks_match(device, shape(270), 12, theta=theta, lam=lam)


@pytest.mark.parametrize("k", [5, 6, 8, 9, 16, 17, 32, 33, 34, 64, 65, 85, 86, 130])
def test_k_around_the_candidates_fetched_at_once(device, k):
    assert_walks_match(device, uniform(300), k, include_self=k % 2 == 0)


@each_precision
@pytest.mark.parametrize("lam", [1.25, math.inf])
def test_scan_lines(device, dtype, lam):
    points = scan_lines(1100).to(dtype)
    index = assert_walks_match(device, points, 32, lam=lam)
    sq_distance = torch.cdist(points, points).square()
    depth = (sq_distance < sq_distance.gather(1, index.clamp(min=0)).amax(1, keepdim=True)).sum(1)
    assert depth.max() > 256


@each_shape
@pytest.mark.parametrize("dims", [2, 3])
def test_walks_to_the_end_of_awkward_clouds(device, shape, dims):
    assert_walks_match(device, shape(400, dims), 40, lam=4, include_self=dims == 2)


def test_a_far_outlier_is_found_behind_everything_blocked(device):
    points = torch.cat((line(1100), torch.tensor([[1e4, 0, 0]])))
    index = assert_walks_match(device, points, 4, lam=math.inf)
    assert (index[:-1] == 1100).any(-1).all()


@pytest.mark.parametrize("dims", [3, 4])
@pytest.mark.parametrize("include_self", [True, False])
def test_more_picks_within_reach_than_a_warp_holds(device, dims, include_self):
    cone = {"theta": 0.25, "lam": math.inf, "include_self": include_self}
    index = assert_walks_match(device, torch.randn(200, dims), 100, **cone)
    assert (index >= 0).sum(-1).max() > 64


@each_precision
@pytest.mark.parametrize("power", [-0.57, -0.5, -0.3, 0.47, 0.49])
@pytest.mark.parametrize("lam", [2, math.inf])
def test_deep_walks_at_the_ends_of_the_range(device, dtype, power, lam):
    points = scan_lines(400).to(dtype) * torch.finfo(dtype).max ** power
    assert_walks_match(device, points, 16, lam=lam)


def test_deep_walks_in_a_packed_batch(device):
    batch = collate(lambda size: {"points": scan_lines(size)}, (130, 0, 200), "packed")
    assert_matches_twin(device, log_polar_neighbors, k=40, theta=0.1, lam=math.inf, **batch)


@given(
    shape=st.sampled_from(SHAPES),
    sizes=cloud_sizes,
    dims=st.integers(1, 4),
    k=st.integers(0, 24),
    theta=st.sampled_from(THETAS) | st.floats(0, math.pi),
    lam=st.just(math.inf) | st.floats(0.5, 4),
    include_self=st.booleans(),
    form=st.sampled_from(FORMS),
    dtype=precisions,
    seed=st.integers(0, 999),
)
def test_any_batch_matches_the_twin(
    device, shape, sizes, dims, k, theta, lam, include_self, form, dtype, seed
):
    torch.manual_seed(seed)
    batch = cast(collate(lambda size: {"points": shape(size, dims)}, sizes, form), dtype)
    options = {"k": k, "theta": theta, "lam": lam, "include_self": include_self}
    assert_matches_twin(device, log_polar_neighbors, **batch, **options)


@pytest.mark.parametrize(
    ("name", "value"),
    [("theta", -0.1), ("theta", 30.0), ("theta", math.nan), ("lam", 0.0), ("lam", math.nan)],
)
def test_a_cone_that_makes_no_sense(device, name, value):
    with pytest.raises(ValueError, match=f"{name} must .*got {value}"):
        log_polar_neighbors(device(uniform(5)), 2, **{name: value})
