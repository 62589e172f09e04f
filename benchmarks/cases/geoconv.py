"""GeoConv aggregation, forward and backward to the features."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

import gtsops
from gtsops import reference
from gtsops._arguments import widen
from gtsops.benchmarks.baselines.geoconv import aggregate_dense, aggregate_edge_list
from gtsops.benchmarks.case import Case, CaseTable, Contender, Kind, describe_shape
from gtsops.benchmarks.checks import require_close, sampled_clouds, tolerance_for
from gtsops.benchmarks.inputs import Clouds

Aggregate = Callable[[Tensor, Tensor, float], Tensor]

CHANNELS = 64
RADIUS = 0.3
_TOLERANCE = 1e-4
_MOST_TWIN_POINTS = 1024
# On a CPU, dense products lead only on tiny clouds, and on a GPU they must fit in memory.
_MOST_DENSE_POINTS = {"cpu": 256, "cuda": 4096}


def pytorch_forms(points: Tensor) -> dict[str, Aggregate]:
    forms: dict[str, Aggregate] = {"PyTorch edge list + embedding_bag": aggregate_edge_list}
    if points.shape[1] <= _MOST_DENSE_POINTS[points.device.type]:
        forms["PyTorch dense matmul"] = aggregate_dense
    return forms


def _step(
    aggregate: Aggregate, radius: float, features: Tensor, points: Tensor, gradient: Tensor
) -> tuple[Tensor, Tensor]:
    features = features.detach().requires_grad_()
    output = aggregate(features, points, radius)
    return output.detach(), torch.autograd.grad(output, features, gradient)[0]


def aggregation(clouds: Clouds, channels: int = CHANNELS, radius: float = RADIUS) -> Case:
    points, source = clouds
    features = clouds.random(*points.shape[:2], 6, channels, seed=0)
    gradient = clouds.random(*points.shape[:2], channels, seed=1)
    arguments = features, points, gradient
    chosen = sampled_clouds(len(points))
    # The twin takes minutes on a large cloud, where the edge list stands in for it.
    is_large = points.shape[1] > _MOST_TWIN_POINTS
    twin = aggregate_edge_list if is_large else reference.geoconv_aggregate
    expected = _step(twin, radius, *(x[chosen].cpu().double() for x in arguments))

    def check(result: tuple[Tensor, Tensor]) -> None:
        for actual, right, what in zip(result, expected, ("outputs", "gradients"), strict=True):
            require_close(actual[chosen], right, what, tolerance_for(points.dtype, _TOLERANCE))

    ours = partial(_step, gtsops.geoconv_aggregate, radius, *arguments)
    contenders = [Contender("gtsops", Kind.OURS, ours, check)] + [
        Contender(name, Kind.PYTORCH, partial(_step, form, radius, *map(widen, arguments)), check)
        for name, form in pytorch_forms(points).items()
    ]
    size = f"{describe_shape(points.shape)}, C {channels}, radius {radius}"
    return Case(f"GeoConv forward and backward, {size}", source, contenders)


CASES: CaseTable = {"geoconv": lambda inputs: aggregation(inputs.small_clouds)}
