"""Mesh neighbourhoods of a training batch whose faces are known, against PyTorch."""

from functools import partial

import torch
from torch import Tensor

import gtsops
from gtsops import reference
from gtsops.benchmarks.baselines import mesh_neighbors as baseline
from gtsops.benchmarks.case import Case, CaseTable, Contender, Kind, describe_shape
from gtsops.benchmarks.cases.rings import RingCheck
from gtsops.benchmarks.checks import (
    require,
    require_distinct,
    require_equal,
    sampled_clouds,
)
from gtsops.benchmarks.inputs import Clouds

_SEED = 0


class MeshNeighborsCheck:
    def __init__(self, points: Tensor, faces: Tensor, k: int) -> None:
        self._clouds = sampled_clouds(len(points))
        self._points, faces = points.cpu()[self._clouds], faces.cpu()[self._clouds]
        count = points.shape[1]
        self._twin = reference.mesh_neighbors(self._points, k, faces, seed=_SEED)
        self._filled = reference.ring_neighbors(faces, count, k, seed=_SEED) < 0
        self._rings = [RingCheck(own[own[:, 0] >= 0], count, k) for own in faces]

    def exact(self, index: Tensor) -> None:
        require_equal(index.cpu()[self._clouds], self._twin, "indices")

    def up_to_choice(self, index: Tensor) -> None:
        """Rings may be drawn differently, and ties in distance broken differently."""
        index = index.cpu()[self._clouds]
        require_distinct(index)
        for check, rings in zip(self._rings, index.where(~self._filled, -1), strict=True):
            check.up_to_choice(rings)
        close = self._sq_distances(index).isclose(self._sq_distances(self._twin))
        require(close[self._filled], "a row is not filled with the nearest points")

    def _sq_distances(self, index: Tensor) -> Tensor:
        neighbors = self._points[torch.arange(len(index))[:, None, None], index]
        return (neighbors - self._points[:, :, None]).square().sum(-1)


def neighborhoods(clouds: Clouds, k: int) -> Case:
    points = clouds.points
    faces = gtsops.reconstruct_surface(points)
    check = MeshNeighborsCheck(points, faces, k)
    ours = partial(gtsops.mesh_neighbors, points, k, faces, seed=_SEED)
    by_sorts = partial(baseline.mesh_neighbors, points, faces, k)
    contenders = [
        Contender("gtsops", Kind.OURS, ours, check.exact),
        Contender("PyTorch sorted pairs and topk", Kind.PYTORCH, by_sorts, check.up_to_choice),
    ]
    title = f"mesh neighbourhoods from faces, {describe_shape(points.shape)}, k {k}"
    return Case(title, clouds.source, contenders)


CASES: CaseTable = {"mesh-neighbors": lambda inputs: neighborhoods(inputs.small_clouds, k=16)}
