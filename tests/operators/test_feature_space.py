"""Searches with many axes, which a matrix product screens, and the other metrics."""

import pytest
import torch
import torch.nn.functional as F
from batches import collate, each_form
from clouds import each_precision, each_shape, precisions, uniform
from compare import assert_equal, assert_matches_twin, cast
from hypothesis import given
from hypothesis import strategies as st

from gtsops import knn, log_polar_neighbors, radius_neighbors

each_search = pytest.mark.parametrize("search", [knn, log_polar_neighbors])
each_metric = pytest.mark.parametrize("metric", ["manhattan", "cosine"])


def activations(size, dims):
    """Like a network's: a curved sheet, with channels that are zero or alike."""
    return F.relu(F.relu(uniform(size) @ torch.randn(3, dims)) @ torch.randn(dims, dims))


@each_search
@each_shape
@each_precision
def test_awkward_clouds(device, search, shape, dtype):
    points = F.pad(shape(150, 8), (4, 5)).to(dtype)
    assert_matches_twin(device, search, points=points, k=9)


@each_search
@pytest.mark.parametrize("dims", [7, 8, 15, 16, 17, 33, 130])
def test_axes_around_the_route_and_its_tiles(device, search, dims):
    assert_matches_twin(device, search, gradients=True, points=activations(70, dims), k=12)


@each_shape
@each_precision
@pytest.mark.parametrize(("queries", "threads"), [(1, 1), (1, 3), (6, 2), (7, 2)])
@pytest.mark.parametrize("dims", [3, 50])
def test_a_few_queries(device, shape, dtype, queries, threads, dims):
    torch.set_num_threads(threads)
    points = (shape(150, 3) if dims == 3 else F.pad(shape(150, 8), (12, 30))).to(dtype)
    assert_matches_twin(device, knn, points=points, query=points[-queries:], k=9)


@each_form
@pytest.mark.parametrize("k", [3, 50])
def test_a_few_queries_in_ragged_clouds_with_bad_points(device, form, k):
    def cloud(size):
        points = activations(size, 40)
        points[1::7, 37], points[2::9, 3], points[3::8, 20] = torch.nan, torch.inf, 1e30
        return {"points": points}

    clouds, queries = collate(cloud, (40, 0, 30, 5), form), collate(cloud, (5, 2, 0, 1), form)
    assert_matches_twin(
        device, knn, **clouds, query=queries["points"], query_lengths=queries["lengths"], k=k
    )


@each_shape
@each_precision
@pytest.mark.parametrize("include_self", [True, False])
def test_balls_by_index_whose_rim_passes_through_a_point(device, shape, dtype, include_self):
    points = F.pad(shape(90, 8), (12, 20)).to(dtype)
    rim = (points[1] - points[0]).double().norm().nan_to_num(1).item()
    for radius in (rim, rim * (1 + 1e-6), 1e-30, torch.inf):
        options = {"radius": radius, "k": 20, "include_self": include_self, "order": "index"}
        assert_matches_twin(device, radius_neighbors, points=points, **options)


@each_form
@pytest.mark.parametrize("scale", [1e-25, 1, 1e19])
def test_balls_by_index_in_ragged_clouds(device, form, scale):
    def cloud(size):
        return {"points": (uniform(size, 40) + 50) * scale}

    clouds, queries = collate(cloud, (90, 0, 30, 5), form), collate(cloud, (25, 2, 0, 1), form)
    options = {"query": queries["points"], "query_lengths": queries["lengths"], "order": "index"}
    assert_matches_twin(device, radius_neighbors, **clouds, **options, radius=2.5 * scale, k=12)


@pytest.mark.only_on("cpu")
def test_threads_share_the_rounding_of_one_large_cloud(device):
    torch.set_num_threads(3)
    points = activations(9000, 64)
    points[4097] = torch.nan
    assert_matches_twin(device, knn, points=points, query=activations(20, 64), k=5)


@pytest.mark.parametrize("empty_clouds", [0, 1100])
def test_few_and_many_tiles_of_queries(device, empty_clouds):
    lengths = [330] + [0] * empty_clouds
    assert_matches_twin(device, knn, points=activations(330, 32), lengths=lengths, k=40)


@pytest.mark.parametrize("size", [2048, 2049])
def test_sizes_around_the_route(device, size):
    assert_matches_twin(device, knn, points=uniform(size, 8), query=uniform(20, 8), k=4)


@pytest.mark.parametrize("k", [1, 31, 32, 33, 64, 65, 128, 129, 299, 300, 301])
def test_k_around_the_groups(device, k):
    points = activations(320, 16)
    assert_matches_twin(device, knn, points=points[:300], query=points[300:], k=k)


@each_precision
@pytest.mark.parametrize("offset", [1e2, 1e4, 1e7])
def test_a_large_common_offset(device, dtype, offset):
    assert_matches_twin(device, knn, points=activations(140, 64).to(dtype) + offset, k=20)


@each_precision
@pytest.mark.parametrize("gap", [1e1, 1e2, 1e3, 1e5])
def test_clusters_too_far_apart_for_the_product_to_resolve(device, dtype, gap):
    points = uniform(300, 16).to(dtype) + gap * torch.randn(2, 16).repeat(150, 1)
    assert_matches_twin(device, knn, points=points, k=7)


@each_precision
@pytest.mark.parametrize("spread", [1e-7, 1e-5, 1e-3])
def test_distances_that_differ_by_less_than_the_products_error(device, dtype, spread):
    query = torch.randn(1, 32, dtype=dtype)
    shell = F.normalize(torch.randn(400, 32, dtype=dtype)) * (1 + spread * torch.rand(400, 1))
    assert_matches_twin(device, knn, points=query + shell, query=query, k=10)


@each_precision
@pytest.mark.parametrize("power", [-1, -0.58, -0.5, -0.45, -0.06, 0.06, 0.47, 0.49, 0.5, 0.99])
def test_scales_at_which_products_overflow_or_underflow(device, dtype, power):
    points = (2 * uniform(90, 16).to(dtype) - 1) * torch.finfo(dtype).max ** power
    assert_matches_twin(device, knn, points=points, k=6)
    points[::2] = uniform(45, 16)
    assert_matches_twin(device, knn, points=points, k=50)


def test_log_polar_walks_past_the_screened_candidates(device):
    line = torch.rand(400, 1) * torch.randn(16) + torch.randn(400, 16) / 1e4
    assert_matches_twin(device, log_polar_neighbors, points=line, k=20)
    crowd = torch.cat((line[:1].expand(100, -1), line[:40]))
    assert_matches_twin(device, log_polar_neighbors, points=crowd, k=6)


@pytest.mark.only_on("cpu", "cuda")
@pytest.mark.real_gpu
def test_a_cloud_that_threads_share(device):
    torch.set_num_threads(2)
    points = activations(8300, 64)
    assert_matches_twin(device, knn, points=points, k=20, rows=torch.arange(0, 8300, 97))


@given(
    sizes=st.lists(st.integers(0, 70), max_size=3),
    k=st.integers(1, 40),
    dims=st.integers(7, 20),
    form=st.sampled_from(["padded", "packed"]),
    include_self=st.booleans(),
    dtype=precisions,
    metric=st.sampled_from(["euclidean", "manhattan", "cosine"]),
)
def test_any_batch_matches_the_twin(device, sizes, k, dims, form, include_self, dtype, metric):
    batch = collate(lambda n: {"points": torch.randint(3, (n, dims)).float()}, sizes, form)
    options = {"k": k, "include_self": include_self, "metric": metric}
    assert_matches_twin(device, knn, **cast(batch, dtype), **options)


@each_metric
@each_shape
@pytest.mark.parametrize("dims", [2, 3])
def test_metrics_on_awkward_clouds(device, metric, shape, dims):
    assert_matches_twin(device, knn, points=shape(300, dims), k=9, metric=metric)


@each_metric
@each_form
def test_metrics_with_a_query(device, metric, form):
    batch = collate(lambda n: {"points": uniform(n, 20), "query": uniform(7, 20)}, (40, 0), form)
    assert_matches_twin(device, knn, gradients=True, **batch, k=5, metric=metric)


def test_metrics_are_torchs(device):
    points, query = torch.randn(2, 50, 7, dtype=torch.float64)
    expected = {
        "manhattan": torch.cdist(query, points, p=1),
        "cosine": 1 - F.cosine_similarity(query[:, None], points, dim=-1),
    }
    for metric, distances in expected.items():
        index, distance = knn(device(points), 6, device(query), metric=metric)
        assert_equal(index, distances.topk(6, largest=False).indices)
        torch.testing.assert_close(distance.cpu(), distances.gather(1, index.cpu()))


def test_cosine_ignores_lengths_and_keeps_small_angles(device):
    points = torch.tensor([[1e-40, 0], [3e38, 3e33], [0, 0], [-2, 0], [0, 0]])
    index, distance = knn(device(points), 5, metric="cosine")
    assert index[[0, 4]].tolist() == [[0, 1, 2, 4, 3], [4, 2, 0, 1, 3]]
    assert distance[0].tolist() == pytest.approx([0, 5e-11, 1, 1, 2], rel=1e-6, abs=0)


def test_bad_metrics_and_shapes(device):
    points = device(uniform(5))
    with pytest.raises(ValueError, match=r"metric must be .*got 'l2'"):
        knn(points, 2, metric="l2")
    with pytest.raises(ValueError, match=r"query must have shape .*\(N, 3\); got \(5, 2\)"):
        knn(points, 2, points[:, :2], metric="cosine")
