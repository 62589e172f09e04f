"""Grouping, reduction and interpolation, forward and backward to the features."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

import gtsops
from gtsops import reference
from gtsops.benchmarks.baselines import sampling as baseline
from gtsops.benchmarks.case import Case, CaseTable, Contender, Kind, describe_shape
from gtsops.benchmarks.checks import require_close, sampled_clouds
from gtsops.benchmarks.inputs import Inputs

Operator = Callable[..., Tensor]

CHANNELS = 64
K = 20
_TOLERANCE = 1e-5
# A search by a product may take the other of two points that almost tie, in a row or two.
_SEARCH_TOLERANCE = 0.03


def _step(operator: Operator, gradient: Tensor, features: Tensor, *others: Tensor) -> list[Tensor]:
    leaf = features.detach().requires_grad_()
    output = operator(leaf, *others)
    return [output.detach(), *torch.autograd.grad(output, leaf, gradient)]


def _contenders(
    inputs: Inputs, name: str, forms: dict[str, Operator], points: Tensor, *others: Tensor
) -> list[Contender]:
    """Each is called as `(features of the points, *others)`."""
    ours, features = getattr(gtsops, name), inputs.random(*points.shape[:2], CHANNELS, seed=0)
    arguments = inputs.random(*ours(features, *others).shape, seed=1), features, *others
    clouds = sampled_clouds(len(points))
    expected = _step(getattr(reference, name), *(tensor[clouds].cpu() for tensor in arguments))

    def check(result: list[Tensor], tolerance: float = _TOLERANCE) -> None:
        require_close(result[0][clouds], expected[0], "outputs", tolerance)
        require_close(result[1][clouds], expected[1], "gradients", tolerance)

    check_form = partial(check, tolerance=_SEARCH_TOLERANCE) if name == "interpolate" else check
    return [Contender("gtsops", Kind.OURS, partial(_step, ours, *arguments), check)] + [
        Contender(f"PyTorch {label}", Kind.PYTORCH, partial(_step, form, *arguments), check_form)
        for label, form in forms.items()
    ]


def _over_neighbors(inputs: Inputs, name: str, title: str, forms: dict[str, Operator]) -> Case:
    points, source = inputs.small_clouds
    contenders = _contenders(inputs, name, forms, points, gtsops.knn(points, K).index)
    size = f"{describe_shape(points.shape)}, k {K}, C {CHANNELS}"
    return Case(f"{title} forward and backward, {size}", source, contenders)


def _interpolation(inputs: Inputs) -> Case:
    query, source = inputs.small_clouds
    # A slight shift breaks the ties of rounded data, which the product would order at random.
    query = query + inputs.random(*query.shape, seed=2) / 4096
    picks = gtsops.farthest_points(query, query.shape[1] // 4)
    points = query.take_along_dim(picks[..., None], 1)
    forms: dict[str, Operator] = {"topk + embedding_bag": partial(baseline.interpolate, k=3)}
    size = f"{describe_shape(points.shape)} -> {query.shape[1]:,}, C {CHANNELS}"
    contenders = _contenders(inputs, "interpolate", forms, points, points, query)
    return Case(f"Interpolation forward and backward, {size}", source, contenders)


CASES: CaseTable = {
    "group": lambda inputs: _over_neighbors(
        inputs, "group", "Grouping", {"index_select": baseline.group}
    ),
    "reduce": lambda inputs: _over_neighbors(
        inputs,
        "neighbor_reduce",
        "Neighbour maximum",
        {"embedding_bag": baseline.max_by_bag, "index_select + max": baseline.max_by_group},
    ),
    "interpolate": _interpolation,
}
