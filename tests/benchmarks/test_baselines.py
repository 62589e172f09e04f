"""Each baseline and rival computes what the twin does."""

import numpy as np
import pytest
import torch

from gtsops import reference
from gtsops.benchmarks import rivals
from gtsops.benchmarks.baselines import geoconv, knn, log_polar, rings
from gtsops.benchmarks.cases.knn import KnnCheck
from gtsops.benchmarks.cases.log_polar import LAM, THETA
from gtsops.benchmarks.cases.rings import RingCheck
from gtsops.benchmarks.inputs.generated import surface_mesh


@pytest.fixture(params=[1 << 12, 1 << 17, 1 << 22], ids=["rows", "two clouds", "one tile"])
def points(request, monkeypatch):
    """Flat clouds, where walks go deep, of a size that no tile or group divides."""
    monkeypatch.setattr(knn, "_CPU_TILE_PAIRS", request.param)
    generator = torch.Generator().manual_seed(0)
    return torch.rand(3, 211, 3, generator=generator).double() * torch.tensor([1, 1, 0.01])


@pytest.mark.parametrize("two_level", [False, True])
@pytest.mark.parametrize("k", [1, 7, 211])
def test_knn(points, k, two_level):
    assert torch.equal(knn.knn(points, k, two_level=two_level), reference.knn(points, k).index)


@pytest.mark.parametrize("clouds_per_search", [1, 3])
@pytest.mark.parametrize("k", [3, 16, 40])
def test_log_polar(points, k, clouds_per_search, monkeypatch):
    monkeypatch.setattr(log_polar, "_clouds_per_search", lambda _: clouds_per_search)
    twin = reference.log_polar_neighbors(points, k, theta=THETA, lam=LAM)
    assert torch.equal(log_polar.log_polar_neighbors(points, k, THETA, LAM), twin.index)


@pytest.mark.parametrize("form", [geoconv.aggregate_edge_list, geoconv.aggregate_dense])
def test_geoconv(points, form):
    points[0, 0] = 5  # no neighbours
    points[1, 1] = points[1, 0]
    features = torch.randn(3, 211, 6, 5, dtype=torch.float64, requires_grad=True)
    gradient = torch.randn(3, 211, 5, dtype=torch.float64)
    actual, expected = (f(features, points, 0.3) for f in (form, reference.geoconv_aggregate))
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(output, features, gradient) for output in (actual, expected))
    )


def rings_scipy(faces, count, k):
    return torch.from_numpy(rings.rings_scipy(faces.numpy(), count, k))


@pytest.mark.parametrize("form", [rings.rings_torch, rings_scipy])
@pytest.mark.parametrize("k", [3, 16, 70])
def test_rings(form, k):
    torus = surface_mesh(8, np.random.default_rng(0)).faces
    # A repeated face, a degenerate one, a lone triangle, and vertex 67 in no face.
    faces = torch.from_numpy(np.concatenate([torus, torus[:1], [[0, 0, 9], [64, 65, 66]]]))
    RingCheck(faces, 68, k).up_to_choice(form(faces, 68, k))


@pytest.mark.parametrize("form", [rings.rings_torch, rings_scipy])
def test_rings_choose_the_last_ring_at_random(form):
    fan = torch.tensor([[0, i, i + 1] for i in range(1, 6)])
    chosen = torch.cat([form(fan, 7, 3)[0] for _ in range(40)])
    assert set(chosen.tolist()) == set(range(1, 7))


@pytest.mark.parametrize("batch", [1, 64], ids=["own threads", "pool"])
@pytest.mark.parametrize("name", ["pykdtree", "napf", "SciPy"])
def test_rivals(name, batch):
    pytest.importorskip(name.lower())
    points = torch.rand(batch, 60, 3)
    threads = torch.get_num_threads()
    search = rivals.knn_searches(points, 5)[0][name]
    KnnCheck(points, 5).up_to_rounding(search.to_index(search.run()))
    assert torch.get_num_threads() == threads
