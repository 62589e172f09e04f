"""GeoConv aggregation, forward and backward to the features."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

import gtsops
from gtsops import reference
from gtsops.benchmarks.baselines.geoconv import aggregate_dense, aggregate_edge_list
from gtsops.benchmarks.case import Case, CaseTable, Contender, Kind, describe_shape
from gtsops.benchmarks.checks import require_close, sampled_clouds
from gtsops.benchmarks.inputs import Inputs

Aggregate = Callable[[Tensor, Tensor, float], Tensor]

CHANNELS = 64
RADIUS = 0.3
_TOLERANCE = 1e-4


def pytorch_forms(device: torch.device) -> dict[str, Aggregate]:
    forms: dict[str, Aggregate] = {"PyTorch edge list + embedding_bag": aggregate_edge_list}
    if device.type != "cpu":  # on a CPU it takes three times as long as the edge list
        forms["PyTorch dense matmul"] = aggregate_dense
    return forms


def _step(
    aggregate: Aggregate, features: Tensor, points: Tensor, gradient: Tensor
) -> tuple[Tensor, Tensor]:
    features = features.detach().requires_grad_()
    output = aggregate(features, points, RADIUS)
    return output.detach(), torch.autograd.grad(output, features, gradient)[0]


def _case(inputs: Inputs) -> Case:
    points, source = inputs.small_clouds
    features = inputs.random(*points.shape[:2], 6, CHANNELS, seed=0)
    gradient = inputs.random(*points.shape[:2], CHANNELS, seed=1)
    arguments = features, points, gradient
    clouds = sampled_clouds(len(points))
    twin = _step(reference.geoconv_aggregate, *(x[clouds].cpu().double() for x in arguments))

    def check(result: tuple[Tensor, Tensor]) -> None:
        for actual, expected, what in zip(result, twin, ("outputs", "gradients"), strict=True):
            require_close(actual[clouds], expected, what, _TOLERANCE)

    ours = partial(_step, gtsops.geoconv_aggregate, *arguments)
    contenders = [Contender("gtsops", Kind.OURS, ours, check)] + [
        Contender(name, Kind.PYTORCH, partial(_step, form, *arguments), check)
        for name, form in pytorch_forms(inputs.device).items()
    ]
    size = f"{describe_shape(points.shape)}, C {CHANNELS}, radius {RADIUS}"
    return Case(f"GeoConv forward and backward, {size}", source, contenders)


CASES: CaseTable = {"geoconv": _case}
