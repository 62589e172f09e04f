"""The checks accept ties, and refuse small planted faults."""

import numpy as np
import pytest
import torch

from gtsops import reference
from gtsops.benchmarks.cases.knn import KnnCheck
from gtsops.benchmarks.cases.log_polar import LAM, THETA, LogPolarCheck
from gtsops.benchmarks.cases.rings import RingCheck
from gtsops.benchmarks.checks import Mismatch, require_close
from gtsops.benchmarks.inputs.generated import surface_mesh

K = 8


@pytest.fixture
def points():
    """On a coarse grid, so with many ties and duplicates."""
    return torch.randint(6, (1, 150, 3), generator=torch.Generator().manual_seed(0)) / 8


def with_ties_reversed(search, points):
    return points.shape[1] - 1 - search(points.flip(1), K).index.flip(1)


@pytest.mark.parametrize(
    ("check_type", "search"),
    [(KnnCheck, reference.knn), (LogPolarCheck, reference.log_polar_neighbors)],
)
def test_ties_are_free_for_baselines_but_not_for_gtsops(points, check_type, search):
    check = check_type(points, K)
    twin = search(points, K)
    check.exact(twin)
    other = with_ties_reversed(search, points)
    check.up_to_rounding(other)
    with pytest.raises(Mismatch, match="indices"):
        check.exact((other, twin.sq_distance))
    with pytest.raises(Mismatch, match="distances"):
        check.exact((twin.index, twin.sq_distance * 1.001))


@pytest.mark.parametrize("cause", ["not nearest", "repeats", "out of range"])
def test_wrong_knn(points, cause):
    order = reference.knn(points, 60).index
    index = order[..., :K].clone()
    index[0, 5, -1] = {"not nearest": order[0, 5, -1], "repeats": 5, "out of range": -1}[cause]
    with pytest.raises(Mismatch, match=cause):
        KnnCheck(points, K).up_to_rounding(index)


def test_recall_counts_ties_as_found(points):
    check = KnnCheck(points, K)
    tied = with_ties_reversed(reference.knn, points)
    assert check.up_to_rounding(tied) == check.mostly(tied.flip(-1)) == 1
    farthest = reference.knn(points, 150).index.flip(-1)
    tied[0, :30, 0] = farthest[0, :30, 0]
    assert check.mostly(tied) == pytest.approx(1 - 30 / tied.numel())
    tied[..., 0] = farthest[..., 0]
    with pytest.raises(Mismatch, match=r"recall is only 87\.5%"):
        check.mostly(tied)


@pytest.mark.parametrize(
    ("theta", "lam", "cause"),
    [(THETA / 2, LAM, "blocked by"), (THETA * 2, LAM, "passed over"), (THETA, 3, "passed over")],
)
def test_wrong_log_polar(points, theta, lam, cause):
    index = reference.log_polar_neighbors(points, K, theta=theta, lam=lam).index
    with pytest.raises(Mismatch, match=cause):
        LogPolarCheck(points, K).up_to_rounding(index)


def test_points_whose_distance_underflows_coincide(points):
    points[0, :2] = torch.tensor([[0, 0, 0], [0, 0, 1e-33]])
    index = with_ties_reversed(reference.log_polar_neighbors, points)
    LogPolarCheck(points, K).up_to_rounding(index)


def test_log_polar_that_stops_early(points):
    index = reference.log_polar_neighbors(points, K).index
    index[0, 5, -1] = -1
    with pytest.raises(Mismatch, match="passed over"):
        LogPolarCheck(points, K).up_to_rounding(index)


@pytest.mark.parametrize("fault", ["far ring", "itself", "padding"])
def test_wrong_rings(fault):
    faces = torch.from_numpy(surface_mesh(8, np.random.default_rng(0)).faces)
    index = reference.ring_neighbors(faces, 64, 12, seed=1)
    check = RingCheck(faces, 64, 12)
    check.up_to_choice(index)
    index[0, -1] = {"far ring": 36, "itself": 0, "padding": -1}[fault]
    with pytest.raises(Mismatch, match="ring numbers"):
        check.up_to_choice(index)


@pytest.mark.parametrize("actual", [torch.ones(4) * 1.01, torch.ones(4) * torch.nan, torch.ones(1)])
def test_wrong_values(actual):
    with pytest.raises(Mismatch):
        require_close(actual, torch.ones(4), "outputs", 1e-4)
