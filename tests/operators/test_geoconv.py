"""geoconv_aggregate: every point in the ball counts, at any scale and width."""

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
    identical,
    precisions,
    spoiled,
    uniform,
)
from compare import apply, assert_close, assert_matches_twin, cast, evaluate, with_leaves
from hypothesis import given
from hypothesis import strategies as st
from samples import geoconv_cloud

from gtsops import geoconv_aggregate

WEIGHTINGS = ["cosine", "plateau"]
each_weighting = pytest.mark.parametrize("weighting", WEIGHTINGS)


def assert_right(device, points, radius, channels=4, gradients=True, **options):
    arguments = geoconv_cloud(points, channels) | options
    return assert_matches_twin(
        device, geoconv_aggregate, gradients=gradients, radius=radius, **arguments
    )


@pytest.mark.parametrize(
    ("weighting", "expected"),
    [
        ("cosine", [0.36 * 10 + 0.64 * 13, 0.36 * 1 + 0.64 * 2]),
        ("plateau", [(0.6 * 10 + 0.8 * 13) / 2, (0.6 * 1 + 0.8 * 2) / 2]),
    ],
)
def test_a_case_worked_by_hand(device, weighting, expected):
    points = torch.tensor([[0.0, 0, 0], [3, -4, 0]])
    features = torch.tensor([[0.0, 1, 2, 3, 4, 5], [10, 11, 12, 13, 14, 15]])[..., None]
    out = geoconv_aggregate(device(features), device(points), 12, weighting=weighting)
    assert_close(out[:, 0], torch.tensor(expected))


@each_shape
@each_weighting
@each_precision
def test_awkward_clouds(device, shape, weighting, dtype):
    assert_right(device, shape(150).to(dtype), 0.3, weighting=weighting)


@each_weighting
def test_gradcheck(device, weighting):
    _, leaves = with_leaves(apply(device, geoconv_cloud(uniform(9).double(), 1)))
    assert torch.autograd.gradcheck(
        lambda *tensors: geoconv_aggregate(*tensors, 0.7, weighting=weighting),
        tuple(leaves.values()),
    )


@pytest.mark.parametrize(
    "channels", [1, 2, 3, 5, 7, 8, 12, 15, 16, 17, 31, 32, 33, 64, 66, 127, 128, 129, 132, 255, 260]
)
@each_precision
def test_channels_around_packs_and_blocks(device, channels, dtype):
    assert_right(device, uniform(40).to(dtype), 0.5, channels)


@pytest.mark.parametrize("size", [3, 4, 5, 16, 17, 32, 33, 255, 256, 257, 513])
def test_balls_that_hold_the_whole_cloud(device, size):
    # The CPU takes 4 centres and 256 candidates at a time.
    assert_right(device, uniform(size), 2, channels=1, weighting=WEIGHTINGS[size % 2])


@each_weighting
@each_precision
def test_the_ball_is_open(device, weighting, dtype):
    points = grid(64).to(dtype)
    results = assert_right(device, points, 1 / 8, weighting=weighting)
    assert all((result == 0).all() for result in results.values())
    wider = assert_right(device, points, 1 / 8 + 2**-8, gradients=False, weighting=weighting)
    assert (wider["out"] != 0).all()


@each_weighting
def test_points_that_coincide_are_left_out(device, weighting):
    results = assert_right(device, identical(40), 1, weighting=weighting)
    assert all((result == 0).all() for result in results.values())


@each_weighting
def test_points_that_are_not_finite_take_no_part(device, weighting):
    cloud = geoconv_cloud(spoiled(60))
    bad = ~cloud["points"].isfinite().all(-1)
    cloud["features"][bad] = math.nan
    results = assert_right(device, radius=0.5, weighting=weighting, **cloud)
    for result in results.values():
        assert result.isfinite().all()
        assert (result[bad] == 0).all()


@each_weighting
@pytest.mark.parametrize("value", [math.nan, math.inf])
def test_a_bad_feature_reaches_only_those_who_read_it(device, weighting, value):
    cloud = geoconv_cloud(uniform(200), 5)
    cloud["points"][0], cloud["features"][0, 3, 2] = 0.5, value
    out = assert_right(device, radius=0.3, gradients=False, weighting=weighting, **cloud)["out"]
    offset = cloud["points"][0] - cloud["points"]
    expected = torch.zeros(200, 5, dtype=torch.bool)
    expected[:, 2] = (offset.norm(dim=-1) < 0.3) & (offset[:, 1] < 0)
    assert expected.any()
    assert torch.equal(~out.isfinite(), expected)


def test_a_bad_gradient_reaches_only_the_neighbours(device):
    cloud, leaves = with_leaves(apply(device, geoconv_cloud(uniform(200))))
    out = geoconv_aggregate(**cloud, radius=0.3)
    grad = torch.ones_like(out)
    grad[0] = math.nan
    grad_features, grad_points = torch.autograd.grad(out, list(leaves.values()), grad)
    near = (cloud["points"] - cloud["points"][0]).norm(dim=-1) < 0.3
    assert torch.equal(grad_points.isnan().any(-1), near)
    near[0] = False
    assert torch.equal(grad_features.isnan().any(-1).sum(-1), 3 * near)


@each_weighting
@each_precision
@pytest.mark.parametrize("power", [-0.9, -0.55, -0.5, 0.5, 0.55, 0.9])
def test_a_change_of_units_changes_nothing(device, weighting, dtype, power):
    scale = 2.0 ** round(power * math.log2(torch.finfo(dtype).max))
    cloud = apply(device, geoconv_cloud(uniform(100).to(dtype))) | {"weighting": weighting}
    expected = evaluate(geoconv_aggregate, cloud | {"radius": 0.4})
    scaled = cloud | {"points": cloud["points"] * scale, "radius": 0.4 * scale}
    results = evaluate(geoconv_aggregate, scaled)
    results["grad_points"] *= scale
    for name, result in results.items():
        assert_close(result, expected[name], name)


@each_precision
def test_the_largest_and_smallest_radii(device, dtype):
    limits = torch.finfo(dtype)
    for radius in (limits.max, limits.tiny):
        points = (2 * uniform(40).to(dtype) - 1) * radius
        assert assert_right(device, points, radius, gradients=["features"])["out"].any()


@each_weighting
def test_a_large_offset(device, weighting):
    assert_right(device, uniform(100) + 5000, 0.4, weighting=weighting)


@each_weighting
@each_precision
@pytest.mark.parametrize("power", [0, -0.6])
def test_a_radius_far_beyond_the_cloud(device, weighting, dtype, power):
    largest = torch.finfo(dtype).max
    points = uniform(50).to(dtype) * largest**power
    cloud = geoconv_cloud(points) | {"weighting": weighting}
    expected = evaluate(geoconv_aggregate, apply(device, cloud) | {"radius": 1e18 * largest**power})
    for radius in (1e30, largest):
        results = assert_matches_twin(
            device, geoconv_aggregate, gradients=True, **cloud, radius=radius
        )
        for name, result in results.items():
            assert_close(result, expected[name], name)


def test_half_features_go_with_float32_points(device):
    # Their sum is far past the largest float16.
    features = torch.full((100, 6, 2), 60000, dtype=torch.float16)
    out = geoconv_aggregate(device(features), device(uniform(100)), 3)
    assert out.dtype == torch.float16
    assert (out == 60000).all()


@given(
    shape=st.sampled_from(SHAPES),
    sizes=cloud_sizes,
    channels=st.integers(1, 20),
    radius=st.sampled_from([2**-10, 1 / 8, 0.3, 0.7, 5]),
    weighting=st.sampled_from(WEIGHTINGS),
    form=st.sampled_from(FORMS),
    dtype=precisions,
    seed=st.integers(0, 999),
)
def test_any_batch_matches_the_twin(
    device, shape, sizes, channels, radius, weighting, form, dtype, seed
):
    torch.manual_seed(seed)
    batch = collate(lambda size: geoconv_cloud(shape(size), channels), sizes, form)
    options = {"radius": radius, "weighting": weighting, "gradients": ["features"]}
    assert_matches_twin(device, geoconv_aggregate, **cast(batch, dtype), **options)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"features": torch.zeros(5, 3, 4)}, r"features must have shape \(5, 6, C\).*\(5, 3, 4\)"),
        ({"features": torch.zeros(4, 6, 4)}, r"features must .*got \(4, 6, 4\)"),
        ({"features": torch.zeros(5, 6, 0)}, r"features must .*got \(5, 6, 0\)"),
        ({"points": torch.zeros(5, 2)}, r"points must have shape.*got \(5, 2\)"),
        ({"weighting": "gauss"}, "weighting must be .*got 'gauss'"),
        *(({"radius": bad}, "radius must be") for bad in (0, -1, math.inf, math.nan, 1e39, 1e-46)),
    ],
)
def test_bad_arguments(device, arguments, message):
    good = {"features": torch.zeros(5, 6, 4), "points": torch.zeros(5, 3), "radius": 1}
    with pytest.raises(ValueError, match=message):
        geoconv_aggregate(**apply(device, good | arguments))
