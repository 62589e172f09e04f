"""Grouping, reduction and interpolation, forward and backward to the features."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import torch
from torch import Tensor

import gtsops
from gtsops import reference
from gtsops._arguments import widen
from gtsops.benchmarks.baselines import sampling as baseline
from gtsops.benchmarks.case import Case, CaseTable, Contender, Kind, describe_shape
from gtsops.benchmarks.checks import require_close, sampled_clouds, tolerance_for
from gtsops.benchmarks.inputs import Clouds

Operator = Callable[..., Tensor]

_TOLERANCE = 1e-5
# A search by a product may take the other of two points that almost tie, in a row or two.
_SEARCH_TOLERANCE = 0.03


def _step(
    operator: Operator, gradient: Tensor | None, features: Tensor, *others: Tensor
) -> list[Tensor]:
    if gradient is None:
        return [operator(features, *others)]
    leaf = features.detach().requires_grad_()
    output = operator(leaf, *others)
    return [output.detach(), *torch.autograd.grad(output, leaf, gradient)]


def linear_case(
    what: str,
    clouds: Clouds,
    operators: tuple[Operator, Operator],
    forms: Mapping[str, Operator],
    arguments: Sequence[Tensor],
    *,
    backward: bool = True,
    searches: bool = False,
) -> Case:
    """Ours, its twin and the PyTorch `forms`, each called with `arguments`, features first.

    Args:
        what: The title, with a `{}` for the passes that are timed.
        searches: Whether the forms find their own neighbours, and so may misjudge near ties.
    """
    ours, twin = operators
    gradient = clouds.random(*ours(*arguments).shape, seed=1) if backward else None
    chosen = sampled_clouds(len(clouds.points))
    few = (None if x is None else widen(x[chosen].cpu()) for x in (gradient, *arguments))
    expected = _step(twin, *few)  # type: ignore[arg-type]

    def check(tolerance: float, result: list[Tensor]) -> None:
        for actual, right, name in zip(result, expected, ("outputs", "gradients"), strict=False):
            require_close(actual[chosen], right, name, tolerance_for(actual.dtype, tolerance))

    def contender(name: str, kind: Kind, operator: Operator, tolerance: float) -> Contender:
        run = partial(_step, operator, gradient, *arguments)
        return Contender(name, kind, run, partial(check, tolerance))

    loose = _SEARCH_TOLERANCE if searches else _TOLERANCE
    contenders = [contender("gtsops", Kind.OURS, ours, _TOLERANCE)]
    contenders += [contender(f"PyTorch {n}", Kind.PYTORCH, f, loose) for n, f in forms.items()]
    title = what.format("forward and backward" if backward else "forward")
    return Case(title, clouds.source, contenders)


def _on_graph(clouds: Clouds, channels: int, k: int) -> tuple[str, list[Tensor]]:
    points, k = clouds.points, min(k, clouds.points.shape[1])
    size = f"{describe_shape(points.shape)}, k {k}, C {channels}"
    return size, [clouds.random(*points.shape[:2], channels, seed=0), gtsops.knn(points, k).index]


def grouping(clouds: Clouds, channels: int = 64, k: int = 20, backward: bool = True) -> Case:
    size, arguments = _on_graph(clouds, channels, k)
    operators, forms = (gtsops.group, reference.group), {"index_select": baseline.group}
    return linear_case(
        f"Grouping {{}}, {size}", clouds, operators, forms, arguments, backward=backward
    )


def reduction(
    clouds: Clouds, channels: int = 64, k: int = 20, reduce: str = "max", backward: bool = True
) -> Case:
    size, arguments = _on_graph(clouds, channels, k)
    ours, twin, by_bag, by_group = (
        partial(form, reduce=reduce)
        for form in (
            gtsops.neighbor_reduce,
            reference.neighbor_reduce,
            baseline.by_bag,
            baseline.by_group,
        )
    )
    forms: dict[str, Operator] = {"embedding_bag": by_bag, f"index_select + {reduce}": by_group}
    title = f"Neighbour {reduce} {{}}, {size}"
    return linear_case(title, clouds, (ours, twin), forms, arguments, backward=backward)


def interpolation(clouds: Clouds, channels: int = 64, backward: bool = True) -> Case:
    # A slight shift breaks the ties of rounded data, which the product would order at random.
    query = clouds.points + clouds.random(*clouds.points.shape, seed=2) / 4096
    picks = gtsops.farthest_points(query, query.shape[1] // 4)
    points = query.take_along_dim(picks[..., None], 1)
    arguments = clouds.random(*points.shape[:2], channels, seed=0), points, query
    forms: dict[str, Operator] = {"topk + embedding_bag": partial(baseline.interpolate, k=3)}
    title = (
        f"Interpolation {{}}, {describe_shape(points.shape)} -> {query.shape[1]:,}, C {channels}"
    )
    operators = gtsops.interpolate, reference.interpolate
    return linear_case(title, clouds, operators, forms, arguments, backward=backward, searches=True)


CASES: CaseTable = {
    "group": lambda inputs: grouping(inputs.small_clouds),
    "reduce": lambda inputs: reduction(inputs.small_clouds),
    "interpolate": lambda inputs: interpolation(inputs.small_clouds),
}
