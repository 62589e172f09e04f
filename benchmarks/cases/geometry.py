"""Normals, the local-geometry descriptor and adaptive neighbourhoods."""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

import gtsops
from gtsops import reference
from gtsops.benchmarks import rivals
from gtsops.benchmarks.baselines import geometry as baseline
from gtsops.benchmarks.case import Case, CaseTable, Contender, Kind, describe_shape
from gtsops.benchmarks.checks import require, require_equal, sampled_clouds
from gtsops.benchmarks.inputs import Clouds
from gtsops.benchmarks.pairs import TOO_MANY_PAIRS, can_score_all_pairs

_TOLERANCE = 1e-3
# On lines, and on ties in a search, a result is a matter of rounding.
_LEAST_SHARE = 0.95


def _require_most(right: Tensor, what: str) -> None:
    share = right.double().mean()
    require(share >= _LEAST_SHARE, f"only {share:.0%} of {what} are the twin's")


def normals(clouds: Clouds, k: int) -> Case:
    points = clouds.points
    chosen = sampled_clouds(len(points))
    few = points.cpu()[chosen]
    twin = reference.estimate_normals(few, gtsops.knn(few, k).index)

    def check(found: Tensor | list[Any]) -> None:
        stacked = found if isinstance(found, Tensor) else torch.from_numpy(np.stack(found))
        cosines = (stacked.cpu()[chosen] * twin).sum(-1)
        _require_most(cosines.abs() > 1 - _TOLERANCE, "normals")

    def ours() -> Tensor:
        return gtsops.estimate_normals(points, gtsops.knn(points, k).index)

    make = partial(baseline.open3d_normals, points, k)
    libraries, notes = rivals.load(
        {"Open3D": partial(make, tensors=False), "Open3D tensors": partial(make, tensors=True)}
    )
    contenders = [Contender("gtsops", Kind.OURS, ours, check)]
    if can_score_all_pairs(points):
        plain = partial(baseline.normals, points, k)
        contenders.append(Contender("PyTorch topk + closed form", Kind.PYTORCH, plain, check))
    else:
        notes.append(TOO_MANY_PAIRS)
    contenders += [
        Contender(name, Kind.RIVAL, run, check, on_host=True) for name, run in libraries.items()
    ]
    title = f"search and normals, {describe_shape(points.shape)}, k {k}"
    return Case(title, clouds.source, contenders, notes)


def descriptors(clouds: Clouds, k: int) -> Case:
    points = clouds.points
    index, chosen = gtsops.knn(points, k).index, sampled_clouds(len(points))
    twin = reference.local_geometry(points.cpu()[chosen], index.cpu()[chosen])

    def check(columns: int, descriptor: Tensor) -> None:
        error = (descriptor.cpu()[chosen] - twin)[..., :columns].abs()
        _require_most(error.amax(-1) < _TOLERANCE, "descriptors")

    ours = partial(gtsops.local_geometry, points, index)
    plain = partial(baseline.descriptor, points, index)
    contenders = [
        Contender("gtsops", Kind.OURS, ours, partial(check, 9)),
        # A plain fit turns the rounding on a flat face into any shape index, so that is let off.
        Contender("PyTorch batched solves", Kind.PYTORCH, plain, partial(check, 8)),
    ]
    title = f"local-geometry descriptor, {describe_shape(points.shape)}, k {k}"
    return Case(title, clouds.source, contenders)


def adaptive(clouds: Clouds, k: int, min_k: int = 6, eta: float = 0.32) -> Case:
    points = clouds.points
    chosen = sampled_clouds(len(points))
    twin = reference.adaptive_neighbors(points.cpu()[chosen], k, min_k=min_k, eta=eta)

    def exact(index: Tensor) -> None:
        require_equal(index.cpu()[chosen], twin, "indices")

    def up_to_rounding(index: Tensor) -> None:
        _require_most((index.cpu()[chosen].sort().values == twin.sort().values).all(-1), "rows")

    ours = partial(gtsops.adaptive_neighbors, points, k, min_k=min_k, eta=eta)
    plain = partial(baseline.adaptive_neighbors, points, k, min_k, eta)
    contenders = [
        Contender("gtsops", Kind.OURS, ours, exact),
        Contender("PyTorch topk + closed form", Kind.PYTORCH, plain, up_to_rounding),
    ]
    title = f"adaptive neighbourhoods, {describe_shape(points.shape)}, k {k}"
    return Case(title, clouds.source, contenders)


CASES: CaseTable = {
    "normals-small": lambda inputs: normals(inputs.small_clouds, k=20),
    "normals-large": lambda inputs: normals(inputs.large_cloud, k=20),
    "local-geometry": lambda inputs: descriptors(inputs.small_clouds, k=20),
    "adaptive": lambda inputs: adaptive(inputs.small_clouds, k=16),
}
