"""KNN against matrix products, k-d trees and GPU extensions."""

from collections.abc import Callable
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
from gtsops.benchmarks.checks import RowSample, require, require_distinct, rounding_allowance
from gtsops.benchmarks.inputs import Clouds, Inputs

# Two seconds a call on two cores. With few axes, k-d trees lead by far well before that.
_MAX_CPU_PAIRS = 1 << 31
_MAX_CPU_PAIRS_BESIDE_TREES = 1 << 27
_MAX_UNTILED_PAIRS = 1 << 24
TOO_MANY_PAIRS = "PyTorch is left out: scoring every pair would take far longer on a CPU."


def _count_pairs(points: Tensor, query: Tensor | None) -> int:
    return len(points) * points.shape[1] * (points if query is None else query).shape[1]


def can_score_all_pairs(points: Tensor, query: Tensor | None = None) -> bool:
    has_trees = points.shape[-1] <= rivals.MOST_AXES_FOR_TREES
    most = _MAX_CPU_PAIRS_BESIDE_TREES if has_trees else _MAX_CPU_PAIRS
    return points.is_cuda or _count_pairs(points, query) <= most


class KnnCheck:
    def __init__(self, points: Tensor, k: int, query: Tensor | None = None) -> None:
        self._sample = RowSample.of(points, query)
        self._twin = self._sample.search(partial(reference.knn, k=k))

    def exact(self, neighbors: tuple[Tensor, Tensor]) -> None:
        self._sample.require_same(neighbors, self._twin)

    def up_to_rounding(self, index: Tensor) -> None:
        """Whichever of two tied points is named, the distances must be the twin's."""
        index, points = self._sample.take(index), self._sample.points.double()
        expected = self._twin[1]
        require(index.shape == expected.shape, "the result has the wrong shape")
        require((index >= 0) & (index < points.shape[1]), "an index is out of range")
        require_distinct(index)
        centres = self._sample.centres.double()
        neighbors = points[torch.arange(len(points))[:, None, None], index]
        error = (neighbors - centres[:, :, None]).square().sum(-1) - expected
        require(error.abs() <= rounding_allowance(centres, expected), "a neighbour is not nearest")


def rival_contenders(
    points: Tensor, k: int, check: KnnCheck, suffix: str = "", query: Tensor | None = None
) -> tuple[list[Contender], list[str]]:
    def verify(search: rivals.RivalSearch, result: object) -> None:
        check.up_to_rounding(search.to_index(result))

    searches, notes = rivals.knn_searches(points, k, query)
    return [
        Contender(name + suffix, Kind.RIVAL, search.run, partial(verify, search), search.on_host)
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
    forms: dict[str, Callable[[Tensor, Tensor, int], Tensor]] = {}
    if can_score_all_pairs(points, query):
        forms["matmul + topk"] = partial(baseline.nearest, two_level=False)
        forms["matmul + two-level topk"] = partial(baseline.nearest, two_level=True)
    else:
        notes.append(TOO_MANY_PAIRS)
    if _count_pairs(points, query) <= _MAX_UNTILED_PAIRS:
        forms["cdist + topk"] = baseline.nearest_by_cdist
    wide = widen(points), widen(points if query is None else query)
    for name, form in forms.items():
        run = partial(form, *wide, k)
        contenders.append(Contender(f"PyTorch {name}", Kind.PYTORCH, run, check.up_to_rounding))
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
