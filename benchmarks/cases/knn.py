"""KNN against matrix products, k-d trees and GPU extensions."""

from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

import gtsops
from gtsops import reference
from gtsops._arguments import widen
from gtsops.benchmarks import rivals
from gtsops.benchmarks.baselines import knn as baseline
from gtsops.benchmarks.case import Case, CaseTable, Contender, Kind, describe_shape
from gtsops.benchmarks.checks import (
    MIN_SAMPLED_ROWS,
    RowSample,
    require,
    require_distinct,
    rounding_allowance,
)
from gtsops.benchmarks.inputs import Clouds, Inputs
from gtsops.benchmarks.pairs import TOO_MANY_PAIRS, can_score_all_pairs, count_pairs

_MAX_UNTILED_PAIRS = 1 << 24
# An approximate search that finds fewer of the neighbours is not doing the job.
_LEAST_RECALL = 0.9
_ROWS_FOR_A_RECALL = 128
# A neighbour ties with the k-th if it is this near, which covers the twin's own rounding.
_TIED = 1 + 1e-5


class KnnCheck:
    def __init__(self, points: Tensor, k: int, query: Tensor | None = None) -> None:
        has_approximations = points.is_cuda and can_score_all_pairs(points, query)
        least_rows = _ROWS_FOR_A_RECALL if has_approximations else MIN_SAMPLED_ROWS
        self._sample = RowSample.of(points, query, least_rows)
        self._twin = self._sample.search(partial(reference.knn, k=k))

    def exact(self, neighbors: tuple[Tensor, Tensor]) -> None:
        self._sample.require_same(neighbors, self._twin)

    def up_to_rounding(self, index: Tensor) -> float:
        """Whichever of two tied points is named, the distances must be the twin's."""
        sq_distance, expected = self._sq_distances(index), self._twin[1]
        allowance = rounding_allowance(self._sample.centres.double(), expected)
        require((sq_distance - expected).abs() <= allowance, "a neighbour is not nearest")
        return self._recall(sq_distance)

    def mostly(self, index: Tensor) -> float:
        recall = self._recall(self._sq_distances(index))
        require(recall >= _LEAST_RECALL, f"its recall is only {recall:.1%}")
        return recall

    def _sq_distances(self, index: Tensor) -> Tensor:
        index, points = self._sample.take(index), self._sample.points.double()
        require(index.shape == self._twin[0].shape, "the result has the wrong shape")
        require((index >= 0) & (index < points.shape[1]), "an index is out of range")
        require_distinct(index)
        neighbors = points[torch.arange(len(points))[:, None, None], index]
        return (neighbors - self._sample.centres[:, :, None]).square().sum(-1)

    def _recall(self, sq_distance: Tensor) -> float:
        return float((sq_distance <= self._twin[1][..., -1:] * _TIED).double().mean())


def rival_contenders(
    points: Tensor, k: int, check: KnnCheck, suffix: str = "", query: Tensor | None = None
) -> tuple[list[Contender], list[str]]:
    searches, notes = rivals.knn_searches(points, k, query)
    return [
        search.contender(
            name + suffix, check.mostly if search.approximate else check.up_to_rounding
        )
        for name, search in searches.items()
    ], notes


def describe_search(points: Tensor, query: Tensor | None) -> str:
    return describe_shape(points.shape) + ("" if query is None else f", {query.shape[1]:,} queries")


def search(clouds: Clouds, k: int, query: Tensor | None = None) -> Case:
    points, k = clouds.points, min(k, clouds.points.shape[1])
    check = KnnCheck(points, k, query)
    ours = partial(gtsops.knn, points, k, query)
    contenders = [Contender("gtsops", Kind.OURS, ours, check.exact)]
    others, notes = rival_contenders(points, k, check, query=query)
    forms: dict[str, baseline.Search] = {}
    if can_score_all_pairs(points, query):
        forms["matmul + topk"] = partial(baseline.nearest, two_level=False)
        forms["matmul + two-level topk"] = partial(baseline.nearest, two_level=True)
    else:
        notes.append(TOO_MANY_PAIRS)
    if count_pairs(points, query) <= _MAX_UNTILED_PAIRS:
        forms["cdist + topk"] = baseline.nearest_by_cdist
    wide = widen(points), widen(points if query is None else query)
    for name, form in forms.items():
        run = partial(form, *wide, k)
        contenders.append(Contender(f"PyTorch {name}", Kind.PYTORCH, run, check.up_to_rounding))
        if points.is_cuda and points.dtype != torch.float64:
            run = partial(baseline.in_tf32, form, *wide, k)
            contenders.append(Contender(f"PyTorch TF32 {name}", Kind.PYTORCH, run, check.mostly))
    title = f"KNN, {describe_search(points, query)}, k {k}"
    return Case(title, clouds.source, contenders + others, notes)


def dgcnn_activations(inputs: Inputs, channels: int) -> Clouds:
    """The output of the third block of a DGCNN with random weights."""
    features, source = inputs.small_clouds
    for seed, width in enumerate((64, 64, channels)):
        index = gtsops.knn(features, 20).index
        weight = inputs.small_clouds.random(2, features.shape[-1], width, seed=seed)
        clouds = []
        for cloud, rows in zip(features, index, strict=True):
            offset, centre = cloud @ weight
            edges = offset[rows] + (centre - offset)[:, None]
            normal = F.batch_norm(edges.flatten(0, 1), None, None, training=True)
            clouds.append(F.leaky_relu(normal.view_as(edges).amax(1), 0.2))
        features = torch.stack(clouds)
    return Clouds(features, f"DGCNN activations on {source}")


CASES: CaseTable = {
    "knn-small": lambda inputs: search(inputs.small_clouds, k=20),
    "knn-dense": lambda inputs: search(inputs.dense_clouds, k=32),
    "knn-large": lambda inputs: search(inputs.large_cloud, k=16),
    "knn-64": lambda inputs: search(dgcnn_activations(inputs, 64), k=20),
    "knn-128": lambda inputs: search(dgcnn_activations(inputs, 128), k=20),
}
