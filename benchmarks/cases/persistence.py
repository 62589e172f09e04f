"""Rips diagrams against other libraries, and their images and grids against PyTorch."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import torch
from torch import Tensor

import gtsops
from gtsops import reference
from gtsops.benchmarks import rivals
from gtsops.benchmarks.baselines import persistence as baseline
from gtsops.benchmarks.case import Case, CaseTable, Contender, Kind, describe_shape
from gtsops.benchmarks.checks import require, require_close, sampled_clouds, spread
from gtsops.benchmarks.inputs import Clouds
from gtsops.io.point_data import Array

_TWIN_POINTS = 40
_EXTENT = (0.35, 0.12)  # Holds nearly every bar of 1,024 points on a shape in the unit ball.
_TOLERANCE = 1e-4


def _silhouette(bars: Tensor | Array) -> Tensor:
    """A tent over each bar, summed. Bars that float32 rounds away in a rival do not change it."""
    birth, death = torch.as_tensor(bars).cpu().double().T[..., None]
    scales = torch.linspace(0, 2, 4096, dtype=torch.float64)
    return torch.minimum(scales - birth, death - scales).clamp(min=0).sum(0)


def require_same_diagrams(
    actual: Sequence[Tensor | Array], expected: Sequence[Tensor | Array]
) -> None:
    require(len(actual) == len(expected), "the number of diagrams is wrong")
    for bars, right in zip(actual, expected, strict=True):
        require_close(_silhouette(bars), _silhouette(right), "bars", _TOLERANCE)


def _diagrams(points: Tensor) -> list[Tensor]:
    return list(gtsops.persistence_diagram(points))


def rips(clouds: Clouds, batch: int, stride: int, names: Sequence[str]) -> Case:
    points = clouds.points[spread(len(clouds.points), batch), ::stride]
    arrays = points.cpu().numpy()
    libraries, notes = rivals.load({name: baseline.RIVALS[name] for name in names})
    pool = ThreadPoolExecutor(torch.get_num_threads())

    def run(loops: baseline.Loops) -> list[Array]:
        return list(pool.map(loops, arrays))

    # The twin cannot reach whole clouds, so on those the first rival stands in for it.
    few = points[sampled_clouds(len(points))][:, spread(points.shape[1], _TWIN_POINTS)]
    twin = list(reference.persistence_diagram(few.cpu()))
    whole = run(next(iter(libraries.values()))) if libraries else None
    if whole is None:
        notes.append(f"With no rival, only diagrams of {_TWIN_POINTS} points a cloud are checked.")

    def check_whole(diagrams: Sequence[Tensor | Array]) -> None:
        if whole is not None:
            require_same_diagrams(diagrams, whole)

    def check_ours(diagrams: Sequence[Tensor]) -> None:
        require_same_diagrams(_diagrams(few), twin)
        check_whole(diagrams)

    contenders = [Contender("gtsops", Kind.OURS, partial(_diagrams, points), check_ours)] + [
        Contender(name, Kind.RIVAL, partial(run, loops), check_whole, on_host=True)
        for name, loops in libraries.items()
    ]
    title = f"Rips diagrams of dimension 1, {describe_shape(points.shape)}"
    return Case(title, clouds.source, contenders, notes)


def _vector_case(
    clouds: Clouds,
    what: str,
    ours: Callable[..., Tensor],
    twin: Callable[..., Tensor],
    plain: tuple[str, Callable[..., Tensor]],
    **options: int,
) -> Case:
    diagrams = _diagrams(clouds.points)
    chosen = sampled_clouds(len(diagrams))
    expected = torch.stack([twin(diagrams[i].cpu().double(), _EXTENT, **options) for i in chosen])

    def check(result: Tensor) -> None:
        require_close(result.cpu()[chosen], expected, what, _TOLERANCE)

    contenders = [
        Contender(name, kind, partial(function, diagrams, _EXTENT, **options), check)
        for kind, (name, function) in ((Kind.OURS, ("gtsops", ours)), (Kind.PYTORCH, plain))
    ]
    bars, size = sum(map(len, diagrams)), options["size"]
    return Case(
        f"{len(diagrams)} {what}, {size} x {size}, {bars:,} bars", clouds.source, contenders
    )


CASES: CaseTable = {
    "rips": lambda inputs: rips(inputs.small_clouds, 8, 1, ["redzed-tda"]),
    # GUDHI and Ripser would take half a minute over the case above.
    "rips-small": lambda inputs: rips(inputs.small_clouds, 4, 4, list(baseline.RIVALS)),
    "persistence-image": lambda inputs: _vector_case(
        inputs.small_clouds,
        "persistence images",
        gtsops.persistence_image,
        reference.persistence_image,
        ("PyTorch separable", baseline.images),
        size=50,
    ),
    "persistence-grid": lambda inputs: _vector_case(
        inputs.small_clouds,
        "B-spline grids",
        gtsops.persistence_bspline_grid,
        reference.persistence_bspline_grid,
        ("PyTorch batched dense", baseline.bspline_grids),
        size=10,
        iterations=100,
    ),
}
