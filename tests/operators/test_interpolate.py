"""interpolate."""

import math

import pytest
import torch
from batches import each_form, join
from clouds import each_precision, each_shape, uniform
from compare import apply, assert_close, assert_equal, assert_matches_twin, evaluate
from samples import scattered

from gtsops import interpolate

each_power = pytest.mark.parametrize("power", [1, 2, 0.5, 7])


def test_by_hand(device):
    features, points = (
        device(torch.tensor([[8.0], [0], [99]])),
        device(torch.tensor([[0.0], [4], [50]])),
    )
    query = device(torch.tensor([[1.0], [2], [4]]))
    assert_close(interpolate(features, points, query, 2), torch.tensor([[6.0], [4], [0]]))
    assert_close(interpolate(features, points, query, 2, power=2), torch.tensor([[7.2], [4], [0]]))


@each_power
@pytest.mark.parametrize(("k", "dims"), [(0, 3), (1, 3), (3, 3), (8, 2), (50, 20)])
def test_any_power_k_and_axes(device, power, k, dims):
    arguments = {
        "features": torch.randn(30, 9),
        "points": uniform(30, dims),
        "query": uniform(40, dims),
    }
    assert_matches_twin(device, interpolate, gradients=k != 1, k=k, power=power, **arguments)


@each_shape
def test_awkward_clouds(device, shape):
    points, query = shape(120).double().split((50, 70))
    features = torch.randn(50, 4).double()
    results = assert_matches_twin(
        device, interpolate, features=features, points=points, query=query
    )
    assert results["out"].isfinite().all()
    gradients = evaluate(
        interpolate, apply(device, {"features": features, "points": points, "query": query})
    )
    assert all(gradient.isfinite().all() for gradient in gradients.values())


@each_power
def test_coincident_points_share_all_the_weight(device, power):
    arguments = {
        "features": torch.tensor([[1.0], [1000], [4]]),
        "points": torch.tensor([[0.5, 0.5], [0.5, 0.5001], [0.5, 0.5]]),
        "query": torch.tensor([[0.5, 0.5]]),
    }
    results = assert_matches_twin(device, interpolate, gradients=True, power=power, **arguments)
    assert results["out"].tolist() == [[2.5]]
    assert not results["grad_points"].any()


def test_the_gradient_is_accurate_beside_a_point(device):
    arguments = {"features": torch.randn(3, 4) + 5, "points": torch.eye(3) - torch.eye(3)[0]}
    assert_matches_twin(device, interpolate, gradients=True, query=uniform(9) / 1e4, **arguments)


@each_power
@each_precision
@pytest.mark.parametrize("exponent", [-0.4, 0.4], ids=["tiny", "huge"])
def test_a_change_of_units_changes_nothing(device, power, dtype, exponent):
    features, points, query = (device(tensor.to(dtype)) for tensor in scattered(40).values())
    scale = 2.0 ** round(exponent * math.log2(torch.finfo(dtype).max))
    expected = interpolate(features, points, query, power=power)
    assert_equal(interpolate(features, points * scale, query * scale, power=power), expected)


def test_distances_that_overflow_still_give_an_average(device):
    features, points, query = apply(device, scattered(9)).values()
    results = evaluate(interpolate, {"features": features, "points": points * 1e30, "query": query})
    assert_close(results["out"], features[:3].mean(0).expand(len(query), -1))
    assert not results["grad_query"].any()


@pytest.mark.parametrize(
    ("places", "expected"),
    [
        ([9e18, 1.8e19, 4.5e18], 10),
        ([2.2e-19, 4.4e-19, 1.1e-19], 10),
        ([4e19, 8e19, 2e19], 3),
        ([4e19, 8e19, 1e19], 12),
        ([1e-23, 2e-23, 5e-24], 3),
    ],
    ids=["largest", "smallest", "all overflow", "some overflow", "underflow"],
)
def test_the_documented_range_of_float32(device, places, expected):
    features, points = device(torch.tensor([[6.0], [0], [12]])), device(torch.tensor(places))
    out = interpolate(features, points[:, None], points.new_zeros(1, 1), 2)
    assert out.item() == pytest.approx(expected)


@each_form
def test_an_empty_cloud_on_one_side_or_fewer_points_than_k(device, form):
    sizes = [(0, 4), (6, 0), (2, 5), (9, 7)]
    clouds = [scattered(n) | {"query": uniform(m)} for n, m in sizes]
    out = assert_matches_twin(
        device, interpolate, gradients=True, **join(clouds, form, clouds[-1])
    )["out"]
    assert not out.flatten(0, -2)[:4].any()


def test_half_features_at_float32_points(device):
    arguments = scattered(30)
    arguments["features"] = arguments["features"].half()
    assert assert_matches_twin(device, interpolate, **arguments)["out"].dtype == torch.float16


def test_bad_arguments(device):
    arguments = apply(device, scattered(9))
    for power in (0, -1, math.inf, math.nan):
        with pytest.raises(ValueError, match=f"power must be positive and finite; got {power}"):
            interpolate(**arguments, power=power)
    with pytest.raises(ValueError, match=r"features must have a row for each point.*got \(8, 5\)"):
        interpolate(**arguments | {"features": arguments["features"][1:]})
