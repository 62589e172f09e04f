"""EdgeConv on a given graph."""

import copy
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial

import torch
from torch import Tensor, nn

import gtsops
from gtsops._arguments import widen
from gtsops.benchmarks.baselines import edge_conv as baseline
from gtsops.benchmarks.case import Case, CaseTable, Contender, Kind, describe_shape
from gtsops.benchmarks.checks import require_close, tolerance_for
from gtsops.benchmarks.inputs import Clouds, Inputs
from gtsops.nn import EdgeConv
from gtsops.nn.edge_conv import edge_conv

Forward = Callable[[nn.Sequential, Tensor, Tensor], Tensor]

_COMPILED = "reordered, compiled"
_OUTPUT_TOLERANCE = 1e-4
# Rounding moves the odd maximum to another edge, and each move changes a gradient outright.
_GRADIENT_TOLERANCE = 1e-2
_MIXED_GRADIENT_TOLERANCE = 0.25


def _fused(block: nn.Sequential, features: Tensor, index: Tensor) -> Tensor:
    return edge_conv(features, index, block)


def layer(
    clouds: Clouds,
    widths: Sequence[int],
    k: int = 20,
    forms: Sequence[str] = ("reordered",),
    training: bool = True,
) -> Case:
    """`widths` starts with the input's. Clouds of a half type ask for autocast to it."""
    points, source = clouds
    index = gtsops.knn(points, k).index
    features = widen(clouds.random(*points.shape[:2], widths[0], seed=0)).requires_grad_(training)
    gradient = clouds.random(*points.shape[:2], widths[-1], seed=1)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        block = nn.Sequential(*EdgeConv(widths[0], widths[1:]).children())
    block.to(features).train(training).requires_grad_(training)
    is_mixed = points.dtype != features.dtype

    def step(forward: Forward, own: nn.Sequential, mixed: bool = is_mixed) -> tuple[Tensor, ...]:
        with torch.autocast(points.device.type, points.dtype) if mixed else nullcontext():
            out = forward(own, features, index)
        if not training:
            return (out,)
        return out.detach(), *torch.autograd.grad(out, [features, *own.parameters()], gradient)

    twin = step(baseline.reordered, copy.deepcopy(block), mixed=False)
    expected = [result.cpu().double() for result in twin]

    def check(results: Sequence[Tensor]) -> None:
        tolerance = tolerance_for(points.dtype, _OUTPUT_TOLERANCE)
        require_close(results[0], expected[0], "outputs", tolerance)
        tolerance = _MIXED_GRADIENT_TOLERANCE if is_mixed else _GRADIENT_TOLERANCE
        for result, right in zip(results[1:], expected[1:], strict=True):
            require_close(result, right, "gradients", tolerance)

    plain: dict[str, Forward] = {"as in DGCNN": baseline.dgcnn, "reordered": baseline.reordered}
    if _COMPILED in forms:
        plain[_COMPILED] = torch.compile(baseline.reordered)
    contenders = [
        Contender(name, kind, partial(step, form, copy.deepcopy(block)), check)
        for name, kind, form in [
            ("gtsops", Kind.OURS, _fused),
            *((f"PyTorch {name}", Kind.PYTORCH, plain[name]) for name in forms),
        ]
    ]
    size = f"{describe_shape(points.shape)}, k {k}, {' -> '.join(map(str, widths))}"
    passes = "forward and backward" if training else "inference"
    return Case(f"EdgeConv {passes}, {size}", source, contenders)


def every_form(inputs: Inputs) -> list[str]:
    """Compiling takes too long for a quick check."""
    return ["as in DGCNN", "reordered", *([] if inputs.sizes.is_tiny else [_COMPILED])]


CASES: CaseTable = {
    "edgeconv-one": lambda inputs: layer(inputs.small_clouds, [64, 128], forms=["as in DGCNN"]),
    "edgeconv-reordered": lambda inputs: layer(
        inputs.small_clouds, [64, 128], forms=every_form(inputs)
    ),
    "edgeconv-two": lambda inputs: layer(
        inputs.small_clouds, [64, 64, 64], forms=every_form(inputs)
    ),
}
