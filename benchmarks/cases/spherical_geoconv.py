"""The SphericalGeoConv layer, forward and backward, against itself on PyTorch's aggregation."""

import copy
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from gtsops import reference
from gtsops.benchmarks.case import Case, CaseTable, Contender, Kind, describe_shape
from gtsops.benchmarks.cases.geoconv import CHANNELS, RADIUS, Aggregate, pytorch_forms
from gtsops.benchmarks.checks import require_close, sampled_clouds
from gtsops.benchmarks.inputs import Clouds
from gtsops.nn import SphericalGeoConv
from gtsops.nn.norms import normalize

_OUTPUT_TOLERANCE = 1e-4
# Rounding flips the odd ReLU, and each flip changes a gradient outright.
_GRADIENT_TOLERANCE = 1e-2


def _forward_on(
    aggregate: Aggregate, layer: SphericalGeoConv, features: Tensor, points: Tensor
) -> Tensor:
    """The layer's own modules around another aggregation."""
    around = aggregate(layer.to_half_axes(features).unflatten(-1, (6, -1)), points, layer.radius)
    around = layer.from_bottleneck(normalize(layer.bottleneck_norm, around, None, None).relu())
    return normalize(layer.norm, layer.centre(features, points) + around, None, None).relu()


def _step(
    forward: Callable[[SphericalGeoConv, Tensor, Tensor], Tensor],
    layer: SphericalGeoConv,
    features: Tensor,
    points: Tensor,
    gradient: Tensor,
) -> tuple[Tensor, ...]:
    """The output, then the gradients of the features and of every parameter."""
    features = features.detach().requires_grad_()
    output = forward(layer, features, points)
    return output.detach(), *torch.autograd.grad(output, [features, *layer.parameters()], gradient)


def layer_step(
    batch: Clouds, channels: int = CHANNELS, out_channels: int = 128, radius: float = RADIUS
) -> Case:
    points, source = batch
    features = batch.random(*points.shape[:2], channels, seed=0)
    gradient = batch.random(*points.shape[:2], out_channels, seed=1)
    arguments = features, points, gradient
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        host_layer = SphericalGeoConv(channels, out_channels, channels, radius, norm="group")
    layer = copy.deepcopy(host_layer).to(points.device)

    # Group norm keeps clouds apart, so a few of them can be checked alone.
    clouds = sampled_clouds(len(points))
    on_twin = partial(_forward_on, reference.geoconv_aggregate)
    twin = _step(on_twin, host_layer, *(x[clouds].cpu() for x in arguments))

    def check(result: tuple[Tensor, ...]) -> None:
        require_close(result[0][clouds], twin[0], "outputs", _OUTPUT_TOLERANCE)
        require_close(result[1][clouds], twin[1], "gradients", _GRADIENT_TOLERANCE)

    ours = partial(_step, SphericalGeoConv.__call__, layer, *arguments)
    contenders = [Contender("gtsops", Kind.OURS, ours, check)]
    for name, form in pytorch_forms(points).items():
        run = partial(_step, partial(_forward_on, form), layer, *arguments)
        contenders.append(Contender(name, Kind.PYTORCH, run, check))
    size = f"{describe_shape(points.shape)}, {channels} -> {out_channels}"
    note = f"Bottleneck {channels}, radius {radius}. Only the aggregation differs between rows."
    return Case(f"layer forward and backward, {size}", source, contenders, [note])


CASES: CaseTable = {"spherical-geoconv": lambda inputs: layer_step(inputs.small_clouds)}
