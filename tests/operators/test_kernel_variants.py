"""Small tests that between them launch every CUDA kernel, in each instantiation and route."""

import math

import pytest
from batches import collate
from clouds import each_precision, uniform
from compare import assert_matches_twin, cast
from meshes import soup
from samples import edges, geoconv_cloud, patches, scattered

from gtsops import (
    adaptive_neighbors,
    farthest_points,
    geoconv_aggregate,
    group,
    interpolate,
    knn,
    local_geometry,
    log_polar_neighbors,
    mesh_neighbors,
    neighbor_reduce,
    radius_neighbors,
    ring_neighbors,
)

pytestmark = pytest.mark.sanitizer
each_dims = pytest.mark.parametrize("dims", [3, 4], ids=["three axes", "any axes"])


def assert_right(device, operator, cloud, sizes, form, dtype=None, **options):
    batch = cast(collate(cloud, sizes, form), dtype)
    assert_matches_twin(device, operator, gradients=True, **batch, **options)


@each_precision
@each_dims
@pytest.mark.parametrize(("k", "form"), [(9, "padded"), (40, "packed"), (131, "padded")])
def test_knn(device, dtype, dims, k, form):
    sizes = (k + 28, 0, 5)
    assert_right(device, knn, lambda n: {"points": uniform(n, dims)}, sizes, form, dtype, k=k)


@each_precision
@pytest.mark.parametrize("k", [9, 40, 131])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_knn_with_many_axes(device, dtype, k, metric):
    def cloud(size):
        return {"points": uniform(size, 35), "query": uniform(18, 35)}

    assert_right(device, knn, cloud, (k + 28, 0, 5), "packed", dtype, k=k, metric=metric)


@each_precision
@pytest.mark.parametrize("form", ["padded", "packed"])
def test_sorted_chunks_and_upper_boxes(device, dtype, form):
    def cloud(size):
        return {"points": uniform(size), "query": uniform(5)}

    assert_right(device, knn, cloud, (8200, 40), form, dtype, k=4)


@each_precision
@pytest.mark.parametrize("dims", [3, 4, 9], ids=["three axes", "any axes", "screened"])
def test_log_polar(device, dtype, dims):
    def cloud(size):
        return {"points": uniform(size, dims)}

    # With more picks in reach than shared memory holds.
    options = {"k": 70, "theta": 0.1, "lam": math.inf}
    assert_right(device, log_polar_neighbors, cloud, (90, 0, 5), "packed", dtype, **options)


@each_precision
@pytest.mark.parametrize(
    ("channels", "weighting"),
    [(8, "cosine"), (35, "plateau"), (132, "cosine")],
    ids=["packs", "single channels", "layers"],
)
def test_geoconv(device, dtype, channels, weighting):
    def cloud(size):
        return geoconv_cloud(uniform(size), channels)

    options = {"radius": 0.6, "weighting": weighting}
    assert_right(device, geoconv_aggregate, cloud, (37, 0, 5), "padded", dtype, **options)


@pytest.mark.parametrize(
    ("k", "form"), [(40, "padded"), (257, "packed")], ids=["shared memory", "in the output"]
)
def test_rings(device, k, form):
    def mesh(size):
        return {"faces": soup(size, size), "num_points": size}

    assert_right(device, ring_neighbors, mesh, (70, 0, 5), form, k=k, seed=3)


@each_precision
def test_mesh_neighbors(device, dtype):
    def mesh(size):
        return {"points": uniform(size), "faces": soup(size, size // 4)}

    assert_right(device, mesh_neighbors, mesh, (70, 0, 5), "packed", dtype, k=40, seed=3)


@each_precision
def test_local_geometry(device, dtype):
    sizes = (140, 0, 5)
    assert_right(
        device, adaptive_neighbors, lambda n: {"points": uniform(n)}, sizes, "padded", dtype
    )
    assert_right(device, local_geometry, lambda n: patches(uniform(n)), sizes, "packed", dtype)


@each_precision
@each_dims
@pytest.mark.parametrize("k", [9, 40, 131, None])
def test_radius_neighbors(device, dtype, dims, k):
    def cloud(size):
        return {"points": uniform(size, dims), "query": uniform(5, dims)}

    options = {"radius": 0.45, "k": k, "order": "index"}
    assert_right(device, radius_neighbors, cloud, (2100, 0, 50), "packed", dtype, **options)


@each_precision
@each_dims
def test_farthest_points(device, dtype, dims):
    def cloud(size):
        return {"points": uniform(size, dims)}

    assert_right(device, farthest_points, cloud, (8200, 0, 5), "packed", dtype, count=7)


@each_precision
@pytest.mark.parametrize("channels", [8, 35], ids=["packs", "single channels"])
def test_aggregation(device, dtype, channels):
    batches = (20, 0, 5), "padded", dtype
    assert_right(device, group, lambda n: edges(n, channels), *batches)
    assert_right(device, interpolate, lambda n: scattered(n, channels), *batches)
    for reduce in ("max", "mean"):
        assert_right(
            device,
            neighbor_reduce,
            lambda n: edges(n, channels, weighted=True),
            *batches,
            reduce=reduce,
        )
