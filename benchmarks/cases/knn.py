"""KNN against matrix products, k-d trees and GPU extensions."""

from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

import gtsops
from gtsops import reference
from gtsops.benchmarks import rivals
from gtsops.benchmarks.baselines import knn as baseline
from gtsops.benchmarks.case import Case, CaseTable, Contender, Kind, describe_shape
from gtsops.benchmarks.checks import RowSample, require, require_distinct, rounding_allowance
from gtsops.benchmarks.inputs import Clouds, Inputs

# About two seconds a call on two cores.
_MAX_CPU_PAIRS = 1 << 31
TOO_MANY_PAIRS = "PyTorch is left out: scoring every pair would take minutes on a CPU."


def can_score_all_pairs(points: Tensor) -> bool:
    return points.is_cuda or len(points) * points.shape[1] ** 2 <= _MAX_CPU_PAIRS


class KnnCheck:
    def __init__(self, points: Tensor, k: int) -> None:
        self._sample = RowSample.of(points)
        self._twin = self._sample.search(partial(_twin_rows, k=k))

    def exact(self, neighbors: tuple[Tensor, Tensor]) -> None:
        self._sample.require_same(neighbors, self._twin)

    def up_to_rounding(self, index: Tensor) -> None:
        """Whichever of two tied points is named, the distances must be the twin's."""
        index, points = self._sample.take(index), self._sample.points.double()
        expected = self._twin[1]
        require(index.shape == expected.shape, "the result has the wrong shape")
        require((index >= 0) & (index < points.shape[1]), "an index is out of range")
        require_distinct(index)
        centres = points[:, self._sample.rows]
        neighbors = points[torch.arange(len(points))[:, None, None], index]
        error = (neighbors - centres[:, :, None]).square().sum(-1) - expected
        require(error.abs() <= rounding_allowance(centres, expected), "a neighbour is not nearest")


def _twin_rows(cloud: Tensor, rows: Tensor, k: int) -> tuple[Tensor, Tensor]:
    index, sq_distance = reference.knn(cloud, k, cloud[rows])
    # As a query, a point has no claim to come before its duplicates; as itself, it has.
    others = index.gather(1, (index == rows[:, None]).byte().argsort(stable=True))[:, : k - 1]
    return torch.cat([rows[:, None], others], 1), sq_distance


def rival_contenders(
    points: Tensor, k: int, check: KnnCheck, suffix: str = ""
) -> tuple[list[Contender], list[str]]:
    def verify(search: rivals.RivalSearch, result: object) -> None:
        check.up_to_rounding(search.to_index(result))

    searches, notes = rivals.knn_searches(points, k)
    return [
        Contender(name + suffix, Kind.RIVAL, search.run, partial(verify, search), search.on_host)
        for name, search in searches.items()
    ], notes


def _case(clouds: Clouds, k: int) -> Case:
    points = clouds.points
    check = KnnCheck(points, k)
    contenders = [Contender("gtsops", Kind.OURS, lambda: gtsops.knn(points, k), check.exact)]
    others, notes = rival_contenders(points, k, check)
    if can_score_all_pairs(points):
        for name, two_level in (("topk", False), ("two-level topk", True)):
            run = partial(baseline.knn, points, k, two_level=two_level)
            contenders.append(
                Contender(f"PyTorch matmul + {name}", Kind.PYTORCH, run, check.up_to_rounding)
            )
    else:
        notes.append(TOO_MANY_PAIRS)
    title = f"KNN, {describe_shape(points.shape)}, k {k}"
    if points.shape[-1] != 3:
        title += f", {points.shape[-1]} channels"
    return Case(title, clouds.source, contenders + others, notes)


def dgcnn_activations(inputs: Inputs, channels: int) -> Clouds:
    """The output of the third block of a DGCNN with random weights."""
    features, source = inputs.small_clouds
    for seed, width in enumerate((64, 64, channels)):
        index = gtsops.knn(features, 20).index
        weight = inputs.random(2, features.shape[-1], width, seed=seed)
        clouds = []
        for cloud, rows in zip(features, index, strict=True):
            offset, centre = cloud @ weight
            edges = offset[rows] + (centre - offset)[:, None]
            normal = F.batch_norm(edges.flatten(0, 1), None, None, training=True)
            clouds.append(F.leaky_relu(normal.view_as(edges).amax(1), 0.2))
        features = torch.stack(clouds)
    return Clouds(features, f"DGCNN activations on {source}")


CASES: CaseTable = {
    "knn-small": lambda inputs: _case(inputs.small_clouds, k=20),
    "knn-dense": lambda inputs: _case(inputs.dense_clouds, k=32),
    "knn-large": lambda inputs: _case(inputs.large_cloud, k=16),
    "knn-64": lambda inputs: _case(dgcnn_activations(inputs, 64), k=20),
    "knn-128": lambda inputs: _case(dgcnn_activations(inputs, 128), k=20),
}
