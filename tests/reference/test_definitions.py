"""The twins against scalar loops that follow the definitions word for word."""

import bisect
import math

import pytest
import torch
from clouds import duplicates, each_shape, grid, scan_lines, spoiled, uniform
from compare import assert_close, assert_same, named
from meshes import assert_rings, fan, sheet, soup
from samples import geoconv_cloud

from gtsops import reference
from gtsops.reference import clouds


def finite(point):
    return all(map(math.isfinite, point))


def offset(start, end):
    return [b - a for a, b in zip(start, end, strict=True)]


def by_distance(points, centre, leave_out=None):
    """(squared distance, index) of each candidate, in order."""
    found = []
    for number, point in enumerate(points):
        if finite(centre) and finite(point) and number != leave_out:
            sq_distance = 0.0
            for step in offset(centre, point):  # `sum` compensates for rounding.
                sq_distance += step * step
            found.append((sq_distance, number))
    return sorted(found)


def assert_rows(neighbors, rows, k):
    rows = [(row + [(math.inf, -1)] * k)[:k] for row in rows]
    assert neighbors.index.tolist() == [[number for _, number in row] for row in rows]
    assert neighbors.sq_distance.tolist() == [[value for value, _ in row] for row in rows]


@each_shape
@pytest.mark.parametrize("k", [6, 45])
def test_knn(shape, k):
    points, query = shape(40).double(), spoiled(12).double()
    listed = points.tolist()
    others = [by_distance(listed, point, number) for number, point in enumerate(listed)]
    assert_rows(reference.knn(points, k, include_self=False), others, k)
    with_self = [[(0, i), *row] if finite(listed[i]) else [] for i, row in enumerate(others)]
    assert_rows(reference.knn(points, k), with_self, k)
    of_queries = [by_distance(listed, point) for point in query.tolist()]
    assert_rows(reference.knn(points, k, query), of_queries, k)


def angle(u, v):
    u, v = ([x / math.hypot(*w) for x in w] for w in (u, v))
    return 2 * math.atan2(math.dist(u, v), math.dist(u, [-x for x in v]))


def log_polar_walk(points, centre, theta, lam):
    taken = []
    for sq_distance, number in by_distance(points, centre):
        c = offset(centre, points[number])
        picks = (offset(centre, points[pick]) for _, pick in taken)
        blocked = (angle(c, y) < theta and math.hypot(*c) < lam * math.hypot(*y) for y in picks)
        if any(c) and not any(blocked):
            taken.append((sq_distance, number))
    return taken


@pytest.mark.parametrize("shape", [uniform, grid, duplicates, spoiled, scan_lines])
@pytest.mark.parametrize(("theta", "lam"), [(0.5, 1.26), (0, 2), (1.2, math.inf), (2.6, 1.7)])
def test_log_polar(shape, theta, lam):
    points = shape(30).double()
    listed = points.tolist()
    rows = [log_polar_walk(listed, centre, theta, lam) for centre in listed]
    assert_rows(reference.log_polar_neighbors(points, 9, theta=theta, lam=lam), rows, 9)
    rows = [[(0, i), *row] if finite(listed[i]) else [] for i, row in enumerate(rows)]
    with_self = reference.log_polar_neighbors(points, 9, theta=theta, lam=lam, include_self=True)
    assert_rows(with_self, rows, 9)


def test_log_polar_defaults():
    points = uniform(40).double()
    rows = [log_polar_walk(points.tolist(), point, math.pi / 6, 1.25) for point in points.tolist()]
    assert_rows(reference.log_polar_neighbors(points, 9), rows, 9)


def geoconv_row(features, points, centre, radius, weighting):
    out, total = torch.zeros_like(features[0, 0]), 0 if weighting == "cosine" else 1
    for slices, point in zip(features, points, strict=True):
        e = offset(centre, point)
        length = math.hypot(*e)
        if not 0 < length < radius:
            continue
        if weighting == "cosine":
            w, c = (radius - length) ** 2, [x**2 / length**2 for x in e]
        else:
            w, c = (
                min(1, (radius**2 - length**2) / (0.75 * radius**2)),
                [abs(x) / length for x in e],
            )
        total += w
        for axis in range(3):
            out += w * c[axis] * slices[2 * axis + (e[axis] < 0)]
    return out / total if total else out


@each_shape
@pytest.mark.parametrize("weighting", ["cosine", "plateau"])
def test_geoconv(shape, weighting):
    features, points = geoconv_cloud(shape(30).double()).values()
    listed = points.tolist()
    rows = [geoconv_row(features, listed, centre, 0.375, weighting) for centre in listed]
    out = reference.geoconv_aggregate(features, points, 0.375, weighting=weighting)
    assert_close(out, torch.stack(rows))


@pytest.mark.parametrize("k", [1, 6, 20, 70])
def test_rings(k):
    for faces in (sheet(7, 8), sheet(7, 8, wrap=True), fan(50), soup(56, 25)):
        assert_rings(reference.ring_neighbors(faces, 60, k), faces)


def test_shell_linear():
    features, points, boundaries = torch.randn(40, 4), uniform(40), (0.7, 1.1)
    weight, bias = torch.randn(3, 5, 4), torch.randn(3, 5)
    shells = [bisect.bisect_right(boundaries, math.hypot(*point)) for point in points.tolist()]
    rows = [weight[shell] @ row + bias[shell] for shell, row in zip(shells, features, strict=True)]
    out = reference.shell_linear(features, points, weight, bias, boundaries=boundaries)
    assert_close(out, torch.stack(rows))


@pytest.mark.parametrize(
    "twin",
    [
        lambda features, points, **rows: reference.knn(points, 5, **rows),
        lambda features, points, **rows: reference.log_polar_neighbors(points, 5, **rows),
        lambda features, points, **rows: reference.geoconv_aggregate(features, points, 0.5, **rows),
    ],
    ids=["knn", "log_polar_neighbors", "geoconv_aggregate"],
)
def test_chunks_and_chosen_rows_change_nothing(twin, monkeypatch):
    cloud, rows = geoconv_cloud(spoiled(40)), torch.tensor([39, 0, 17, 5, 17])
    whole = named(twin(**cloud))
    monkeypatch.setattr(clouds, "PAIRS_AT_ONCE", 130)
    assert_same(named(twin(**cloud)), whole)
    assert_same(named(twin(**cloud, rows=rows)), {name: whole[name][rows] for name in whole})


@pytest.mark.parametrize(
    "twin",
    [
        lambda features, points: reference.knn(points, 3).sq_distance,
        lambda features, points: reference.log_polar_neighbors(points, 2).sq_distance,
        lambda features, points: reference.geoconv_aggregate(features, points, 0.8),
    ],
    ids=["knn", "log_polar_neighbors", "geoconv_aggregate"],
)
def test_twins_have_the_derivatives_that_the_kernels_refuse(twin):
    leaves = [tensor.requires_grad_() for tensor in geoconv_cloud(uniform(6).double(), 1).values()]
    assert torch.autograd.gradcheck(twin, leaves, check_forward_ad=True, fast_mode=True)
    assert torch.autograd.gradgradcheck(twin, leaves, fast_mode=True)
