"""radius_neighbors, in both orders."""

import math

import pytest
import torch
from batches import each_form, join
from clouds import (
    duplicates,
    each_precision,
    each_shape,
    grid,
    identical,
    some_rows,
    spoiled,
    uniform,
)
from compare import apply, assert_equal, assert_matches_twin, assert_same, evaluate

from gtsops import knn, radius_neighbors

each_order = pytest.mark.parametrize("order", ["distance", "index"])
each_self = pytest.mark.parametrize("include_self", [True, False], ids=["self", "others"])


def assert_right(device, points, radius, k, **options):
    return assert_matches_twin(
        device, radius_neighbors, points=points, radius=radius, k=k, **options
    )


@each_shape
@each_order
@each_self
@pytest.mark.parametrize(("k", "dtype"), [(7, torch.float32), (None, torch.float64)])
def test_awkward_clouds(device, shape, order, include_self, k, dtype):
    points = shape(150).to(dtype)
    assert_right(device, points, 0.25, k, gradients=True, order=order, include_self=include_self)


@each_order
@pytest.mark.parametrize("dims", [1, 2, 4, 7, 17, 40])
def test_any_number_of_axes(device, order, dims):
    points, radius = uniform(90, dims), 0.33 * math.sqrt(dims)
    assert_right(device, points, radius, 12, gradients=True, order=order)
    assert_right(device, points, radius, None, query=uniform(20, dims), order=order)


@each_order
@each_self
@pytest.mark.parametrize("k", [0, 1, 15, 16, 17, 33, 70, 140, 200])
def test_k_from_zero_to_beyond_the_cloud(device, order, include_self, k):
    assert_right(device, uniform(160), 0.9, k, order=order, include_self=include_self)


@each_order
@each_precision
@pytest.mark.parametrize(
    ("radius", "k"), [(0.1, None), (0.3, 20), (0.3, 50), (5, 140), (math.inf, 3)]
)
@pytest.mark.parametrize("shape", [uniform, spoiled, duplicates])
def test_large_clouds_go_through_the_tree(device, order, dtype, radius, k, shape):
    points, query = shape(4500).to(dtype), shape(30).to(dtype)
    assert_right(device, points, radius, k, query=query, order=order)


@each_order
@each_self
def test_a_large_cloud_searches_itself(device, order, include_self):
    points = spoiled(2100)
    options = {"order": order, "include_self": include_self}
    assert_right(device, points, 0.2, 9, rows=some_rows(points), **options)


@each_order
@pytest.mark.only_on("cpu", "cuda")
@pytest.mark.parametrize("shape", [uniform, identical])
@pytest.mark.real_gpu
def test_a_cap_keeps_a_huge_ball_cheap(device, order, shape):
    # Visiting every pair would take many minutes.
    points = shape(500_000)
    assert_right(device, points, 10, 4, rows=some_rows(points, 2), order=order)


def test_the_two_orders_by_hand(device):
    points = device(torch.tensor([[3.0], [0], [1], [1.5], [9]]))
    assert radius_neighbors(points, 2).index.tolist() == [
        [0, 3, -1, -1],
        [1, 2, 3, -1],
        [2, 3, 1, -1],
        [3, 2, 0, 1],
        [4, -1, -1, -1],
    ]
    index, sq_distance = radius_neighbors(points, 2, 2, order="index")
    assert index.tolist() == [[0, 3], [1, 2], [1, 2], [0, 1], [4, -1]]
    assert sq_distance.tolist() == [[0, 2.25], [0, 1], [1, 0], [2.25, 2.25], [0, math.inf]]


@each_order
@each_precision
@pytest.mark.parametrize("radius", [0.1, 0.7, 1, 3e-12, 3e12])
def test_a_point_at_the_radius_is_outside(device, order, dtype, radius):
    edge = torch.tensor(radius, dtype=dtype)
    points = torch.stack((edge, edge * (1 - 2 * torch.finfo(dtype).eps)))[:, None]
    found = radius_neighbors(device(points), radius, query=device(points[:1] * 0), order=order)
    assert found.index.tolist() == [[1]]


@each_order
@each_self
@pytest.mark.parametrize("extra", [-1, 0, 1])
@pytest.mark.parametrize("k", [5, 16, 32])
def test_duplicates_around_the_cap_give_every_point_the_same_degree(
    device, order, include_self, extra, k
):
    size = k + extra + (not include_self)
    index = assert_right(device, identical(size), 0.1, k, order=order, include_self=include_self)[
        "index"
    ]
    assert (index >= 0).sum(-1).tolist() == [min(k, k + extra)] * size
    has_itself = (index == torch.arange(size)[:, None]).any(-1)
    if order == "distance" or not include_self:
        assert has_itself.tolist() == [include_self] * size


@each_order
@each_form
@pytest.mark.parametrize("k", [4, None])
def test_an_empty_cloud_on_one_side(device, order, form, k):
    sizes = [(0, 5), (20, 0), (30, 6)]
    clouds = [{"points": uniform(n), "query": uniform(m)} for n, m in sizes]
    batch = join(clouds, form, clouds[-1])
    assert_matches_twin(
        device, radius_neighbors, gradients=True, radius=0.5, k=k, order=order, **batch
    )


@each_order
@pytest.mark.parametrize("k", [3, None])
def test_nothing_is_within_a_radius_of_zero(device, order, k):
    index = assert_right(device, duplicates(20), 0, k, gradients=True, order=order)["index"]
    assert index.tolist() == [[-1] * (k or 0)] * 20


@each_order
@each_precision
@pytest.mark.parametrize("power", [-0.4, 0.4], ids=["tiny", "huge"])
def test_a_change_of_units_changes_no_neighbour(device, order, dtype, power):
    points = device(grid(200).to(dtype))
    scale = 2.0 ** round(power * math.log2(torch.finfo(dtype).max))
    expected = radius_neighbors(points, 0.25, order=order).index
    assert_equal(radius_neighbors(points * scale, 0.25 * scale, order=order).index, expected)


@each_order
@pytest.mark.parametrize("scale", [1e-30, 1e30], ids=["underflow", "overflow"])
@pytest.mark.parametrize("radius", [1e-60, 1e-30, 1e30, 1e60, math.inf])
def test_squares_that_leave_the_range(device, order, scale, radius):
    assert_right(device, spoiled(40) * scale, radius, 6, order=order)


def test_an_infinite_radius_is_knn_even_far_apart(device):
    points = device(uniform(50) * 1e30)
    assert_equal(radius_neighbors(points, math.inf, 8), knn(points, 8))


@each_order
def test_the_width_of_the_fullest_row_compiles(device, compiler, order):
    if torch.__version__ < "2.10":
        pytest.skip("torch.compile cannot read a size from a tensor")
    compiled = compiler(radius_neighbors)
    for size in (30, 45):
        arguments = apply(device, {"points": uniform(size), "radius": 0.4, "order": order})
        assert_same(evaluate(compiled, arguments), evaluate(radius_neighbors, arguments))


@pytest.mark.parametrize("k", [3, None])
def test_bad_options(device, k):
    points = device(uniform(5))
    for radius in (-1, math.nan):
        with pytest.raises(ValueError, match=f"radius must not be negative or NaN; got {radius}"):
            radius_neighbors(points, radius, k)
    with pytest.raises(ValueError, match=r"order must be .*got 'nearest'"):
        radius_neighbors(points, 1, k, order="nearest")
    with pytest.raises(ValueError, match="query_lengths was given without a query"):
        radius_neighbors(points, 1, k, query_lengths=[5])
