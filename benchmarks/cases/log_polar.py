"""Log-polar selection against PyTorch, and beside the rivals' plain KNN, an easier job."""

import math
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

import gtsops
from gtsops import reference
from gtsops.benchmarks.baselines import log_polar as baseline
from gtsops.benchmarks.case import Case, CaseTable, Contender, Kind, describe_shape
from gtsops.benchmarks.cases import knn
from gtsops.benchmarks.checks import RowSample, require, rounding_allowance
from gtsops.benchmarks.inputs import Clouds
from gtsops.benchmarks.pairs import TOO_MANY_PAIRS, can_score_all_pairs

THETA = math.pi / 6
LAM = 1.25
# A candidate this near the edge of a cone, in cosine or relative length, may go either way.
_EDGE = 1e-5


class LogPolarCheck:
    def __init__(self, points: Tensor, k: int) -> None:
        self._sample = RowSample.of(points)
        self._twin = self._sample.search(
            partial(reference.log_polar_neighbors, k=k, theta=THETA, lam=LAM)
        )

    def exact(self, neighbors: tuple[Tensor, Tensor]) -> None:
        self._sample.require_same(neighbors, self._twin)

    def up_to_rounding(self, index: Tensor) -> None:
        """One swapped tie changes every later pick, so rows that differ are judged by the rule."""
        index = self._sample.take(index)
        require(index.shape == self._twin[0].shape, "the result has the wrong shape")
        for cloud, row in (index != self._twin[0]).any(-1).nonzero().tolist():
            # Not widened: points coincide when their float32 distance underflows.
            points = self._sample.points[cloud]
            _require_valid_walk(points, points[self._sample.rows[row]], index[cloud, row])


def _require_valid_walk(points: Tensor, centre: Tensor, slots: Tensor) -> None:
    picks = slots[slots >= 0]
    sq_distance = (points - centre).square().sum(-1)
    slack = rounding_allowance(centre, sq_distance)
    require(sq_distance[picks] > 0, "a pick coincides with its centre")
    require(sq_distance[picks].diff() >= -slack[picks[1:]], "the picks are out of order")

    def blocks(candidates: Tensor, edge: float) -> Tensor:
        """(picks, candidates), with each cone widened by `edge`."""
        pick, other = points[picks, None] - centre, points[candidates] - centre
        pick_length, other_length = pick.norm(dim=-1), other.norm(dim=-1)
        cosine = (pick * other).sum(-1) / (pick_length * other_length)
        is_near = other_length < (LAM + edge) * pick_length
        return torch.logical_and(cosine > math.cos(THETA) - edge, is_near)

    require(~blocks(picks, -_EDGE).triu(1), "a pick is blocked by an earlier one")
    horizon = sq_distance[picks[-1]] if len(picks) == len(slots) else math.inf
    passed = ((sq_distance > 0) & (sq_distance + slack < horizon)).nonzero()[:, 0]
    is_earlier = sq_distance[picks, None] <= (sq_distance + slack)[passed]
    require((blocks(passed, _EDGE) & is_earlier).any(0), "an unblocked point was passed over")


def selection(clouds: Clouds, k: int) -> Case:
    points = clouds.points
    check = LogPolarCheck(points, k)
    ours = partial(gtsops.log_polar_neighbors, points, k, theta=THETA, lam=LAM)
    contenders = [Contender("gtsops", Kind.OURS, ours, check.exact)]
    notes = []
    if can_score_all_pairs(points):
        run = partial(baseline.log_polar_neighbors, points, k, THETA, LAM)
        contenders.append(
            Contender("PyTorch deepening topk", Kind.PYTORCH, run, check.up_to_rounding)
        )
    else:
        notes.append(TOO_MANY_PAIRS)
    title = f"log-polar selection, {describe_shape(points.shape)}, k {k}"
    return Case(title, clouds.source, contenders, notes)


def beside_knn(clouds: Clouds, k: int) -> Case:
    case = selection(clouds, k)
    others, notes = knn.rival_contenders(
        clouds.points, k, knn.KnnCheck(clouds.points, k), " plain KNN"
    )
    return replace(case, contenders=[*case.contenders, *others], notes=[*notes, *case.notes])


CASES: CaseTable = {
    "log-polar-small": lambda inputs: beside_knn(inputs.small_clouds, k=20),
    "log-polar-large": lambda inputs: beside_knn(inputs.large_cloud, k=20),
}
