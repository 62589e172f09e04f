"""Clouds large enough for each level and route of the index that the searches share."""

import pytest
import torch
from batches import collate
from clouds import each_precision, each_shape, some_rows, uniform
from compare import apply, assert_equal, assert_matches_twin, assert_same, evaluate
from samples import geoconv_cloud
from scipy.spatial import KDTree

from gtsops import geoconv_aggregate, knn, log_polar_neighbors, reference

# The CPU's tree gains a level after 4,096 and 65,536 points. The GPU's gains one after 1,024 and
# 32,768, and is sorted in chunks after 4,096.
EDGES = (1024, 4096, 32768, 65536)
each_large_size = pytest.mark.parametrize("size", [edge + 1 for edge in EDGES[:3]])


@pytest.mark.parametrize("size", [edge + past for edge in EDGES for past in (0, 1)] + [8193])
def test_every_row_matches_scipy(device, size):
    torch.set_num_threads(2)
    points = torch.rand(size, 3, dtype=torch.float64)
    _, expected = KDTree(points.numpy()).query(points.numpy(), 3)
    assert_equal(knn(device(points), 3).index, torch.from_numpy(expected).long())


@each_shape
@each_precision
def test_awkward_clouds(device, shape, dtype):
    points = shape(4300).to(dtype)
    # Enough queries that the CPU builds its whole tree.
    query = points[:140]
    assert_matches_twin(device, knn, rows=some_rows(query), points=points, k=20, query=query)


@pytest.mark.parametrize("dims", [1, 2, 6])
def test_other_numbers_of_axes(device, dims):
    points = uniform(4200, dims) - 0.5
    assert_matches_twin(device, knn, rows=some_rows(points), points=points, k=5)


@pytest.mark.parametrize(
    ("form", "sizes"),
    [
        ("padded", (4097, 0, 10, 4096, 8200)),
        ("packed", (4097, 4096)),
        ("packed", (9000, 0, 33)),
        ("packed", (40000, 1, 1025)),
        ("packed", (4000,) * 15 + (0, 5536)),
        ("packed", (4000,) * 15 + (0, 5537)),
    ],
    ids=["padded", "sorted", "unsorted", "mixed depths", "16 chunks", "over 16 chunks"],
)
def test_large_batches(device, form, sizes):
    batch = collate(lambda size: {"points": uniform(size), "query": uniform(6)}, sizes, form)
    assert_matches_twin(device, knn, k=9, **batch)


@each_large_size
def test_log_polar(device, size):
    points = uniform(size)
    assert_matches_twin(device, log_polar_neighbors, rows=some_rows(points), points=points, k=8)


@each_large_size
def test_geoconv_and_its_gradients(device, size):
    cloud, radius = geoconv_cloud(uniform(size).double(), 2), (2 / size) ** (1 / 3)
    rows = some_rows(cloud["points"]).unique()

    def of_some_rows(features, points):
        return geoconv_aggregate(features, points, radius)[device(rows)]

    results = evaluate(of_some_rows, apply(device, cloud))
    expected = evaluate(reference.geoconv_aggregate, cloud | {"radius": radius, "rows": rows})
    assert_same(results, expected)
