"""farthest_points."""

import math

import numpy as np
import pytest
import torch
from batches import collate, each_form
from clouds import duplicates, each_precision, each_shape, grid, spoiled, uniform
from compare import apply, assert_equal, assert_matches_twin
from refusals import assert_refused

from gtsops import farthest_points, reference


def assert_right(device, points, count, **options):
    return assert_matches_twin(device, farthest_points, points=points, count=count, **options)[
        "index"
    ]


def ragged(form, sizes=(9, 0, 40, 3)):
    return collate(lambda size: {"points": uniform(size)}, sizes, form)


def test_by_hand(device):
    # Points 1 and 4 tie for the second pick, and point 5 repeats the first.
    points = device(torch.tensor([[0.0], [4], [1], [2.5], [-4], [0]]))
    assert farthest_points(points, 8).tolist() == [0, 1, 4, 3, 2, 5, -1, -1]
    assert farthest_points(points, 3, start=2).tolist() == [2, 4, 1]


@each_shape
@each_precision
@pytest.mark.parametrize("dims", [3, 2])
def test_small_clouds_to_the_last_point(device, shape, dtype, dims):
    points = shape(70, dims).to(dtype)
    index = assert_right(device, points, 73)
    finite = points.isfinite().all(-1).nonzero().flatten()
    assert_equal(index[: len(finite)].sort().values, finite)
    assert (index[len(finite) :] == -1).all()


@each_shape
@each_precision
def test_clouds_that_are_pruned(device, shape, dtype):
    count = 30 if device.name == "emulated" else 700
    assert_right(device, shape(8300).to(dtype), count, start=77)


@pytest.mark.parametrize("shape", [grid, duplicates, spoiled])
def test_a_pruned_cloud_to_the_last_point(device, shape):
    size = 200 if device.name == "emulated" else 1100
    assert_right(device, shape(size, 2), size + 1)


@pytest.mark.parametrize("shape", [spoiled, duplicates])
def test_a_deep_tree(device, shape):
    assert_right(device, shape(66_000), 12 if device.name == "emulated" else 150)


@pytest.mark.only_on("cpu", "cuda")
def test_over_a_million_points(device):
    assert_right(device, uniform(1_100_000, 2), 130)


@pytest.mark.parametrize("size", [1, 15, 16, 17, 63, 64, 65, 255, 256, 257, 769, 4097, 8192, 8193])
def test_sizes_around_leaves_and_blocks(device, size):
    assert_right(device, grid(size), 10 if device.name == "emulated" else 140, start=size - 1)


@pytest.mark.parametrize("dims", [1, 4, 9, 70])
def test_any_number_of_axes(device, dims):
    assert_right(device, uniform(900, dims), 10 if device.name == "emulated" else 140)


@each_form
def test_one_large_cloud_among_small_ones(device, form):
    assert_right(device, **ragged(form, (3, 5, 0, 1500, 2, 1, 7)), count=[4, 2, 1, 130, 2, 0, 9])


@each_form
@pytest.mark.parametrize("convert", [list, tuple, np.array, torch.tensor, torch.IntTensor])
def test_counts_and_starts_for_each_cloud(device, form, convert):
    counts, starts = convert([4, 2, 0, 5]), convert([8, 0, 1, 2])
    index = assert_right(device, **ragged(form), count=counts, start=starts)
    if form == "padded":
        assert index.shape == (4, 5)
        assert index[:, 0].tolist() == [8, -1, -1, 2]
        assert (index >= 0).sum(1).tolist() == [4, 0, 0, 3]
    else:
        assert index.shape == (11,)
        assert index[[0, 4, 5, 6, 9, 10]].tolist() == [8, -1, -1, 51, -1, -1]


@each_form
def test_no_samples_or_no_clouds(device, form):
    assert assert_right(device, **ragged(form), count=0).numel() == 0
    for counts in ([], torch.zeros(0, dtype=torch.int64)):
        assert assert_right(device, **ragged(form, ()), count=counts).numel() == 0


def test_numpy_and_tensor_scalars(device):
    points = device(uniform(20))
    expected = farthest_points(points, 5, start=3)
    for scalar in (np.int64, torch.tensor):
        assert_equal(farthest_points(points, scalar(5), start=scalar(3)), expected)


def test_a_start_that_is_not_finite_gives_way(device):
    points = uniform(9)
    points[[0, 4]] = math.nan
    assert assert_right(device, points, 3, start=4)[0] == 1
    assert assert_right(device, points * math.nan, 3).tolist() == [-1] * 3


@each_form
def test_random_starts_follow_the_generator_and_cover_the_cloud(device, form):
    batch = apply(device, ragged(form, (5, 0) * 40))

    def draw(operator, seed):
        torch.manual_seed(seed)
        return operator(**batch, count=2, start=None)

    index = draw(farthest_points, 1)
    assert_equal(index, draw(reference.farthest_points, 1))
    assert not torch.equal(index, draw(farthest_points, 2))
    assert (index.view(80, 2)[::2, 0] % 5).unique().tolist() == [0, 1, 2, 3, 4]


@each_precision
@pytest.mark.parametrize("power", [-0.6, -0.52, -0.4, 0.4, 0.51, 1])
@pytest.mark.parametrize("dims", [3, 2])
def test_tiny_and_far_apart_clouds(device, dtype, power, dims):
    points = (2 * uniform(800, dims).to(dtype) - 1) * torch.finfo(dtype).max ** power
    assert_right(device, points, 10 if device.name == "emulated" else 140)


@each_form
@pytest.mark.parametrize(
    "options",
    [
        {"count": 5, "start": None},
        {"count": [4, 2, 7, 5], "start": [1, 0, 3, 2]},
        {"count": torch.tensor([4, 2, 7, 5])},
    ],
    ids=["random start", "lists", "tensor"],
)
def test_every_way_to_call_compiles_whole(device, compiler, form, options):
    if isinstance(options["count"], torch.Tensor) and torch.__version__ < "2.10":
        pytest.skip("torch.compile cannot read a size from a tensor")
    results, batch = [], apply(device, ragged(form))
    for operator in (compiler(farthest_points), farthest_points):
        torch.manual_seed(1)
        results.append(operator(**batch, **options))
    assert_equal(*results)


@each_form
def test_bad_counts_and_starts(device, form):
    batch = apply(device, ragged(form))
    for count in (-1, [3, -1, 3, 3]):
        with pytest.raises(ValueError, match="count must not be negative; got -1"):
            farthest_points(**batch, count=count)
    for name in ("count", "start"):
        options = batch | {"count": 2}
        with pytest.raises(ValueError, match=rf"{name} must .*shape \(4,\); got \(2,\)"):
            farthest_points(**options | {name: [1, 1]})
        with pytest.raises(TypeError, match=f"{name} must be an integer.*got float"):
            farthest_points(**options | {name: 0.5})
        with pytest.raises(TypeError, match=f"{name} must hold integers"):
            farthest_points(**options | {name: [0.5] * 4})


@each_form
@pytest.mark.device_assertion
def test_a_start_out_of_range(device, form):
    cases = [ragged(form) | {"count": 2, "start": start} for start in (3, -1, [0, 0, 2**32, 0])]
    assert_refused(device, farthest_points, cases, match="start must be a point of its cloud")
