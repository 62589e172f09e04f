"""EdgeConv in training, forward and backward, on a given graph."""

import copy
from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor, nn

import gtsops
from gtsops.benchmarks.baselines import edge_conv as baseline
from gtsops.benchmarks.case import Case, CaseTable, Contender, Kind, describe_shape
from gtsops.benchmarks.checks import require_close
from gtsops.benchmarks.inputs import Inputs
from gtsops.nn import EdgeConv
from gtsops.nn.edge_conv import edge_conv

Forward = Callable[[nn.Sequential, Tensor, Tensor], Tensor]

_CHANNELS, _K = 64, 20
_OUTPUT_TOLERANCE = 1e-4
# Rounding moves the odd maximum to another edge, and each move changes a gradient outright.
_GRADIENT_TOLERANCE = 1e-2


def _fused(block: nn.Sequential, features: Tensor, index: Tensor) -> Tensor:
    return edge_conv(features, index, block)


def _case(inputs: Inputs, widths: Sequence[int], reordered: bool) -> Case:
    points, source = inputs.small_clouds
    index = gtsops.knn(points, _K).index
    features = inputs.random(*points.shape[:2], _CHANNELS, seed=0).requires_grad_()
    gradient = inputs.random(*points.shape[:2], widths[-1], seed=1)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        block = nn.Sequential(*EdgeConv(_CHANNELS, widths).children()).to(inputs.device)

    def step(forward: Forward, own: nn.Sequential) -> tuple[Tensor, ...]:
        out = forward(own, features, index)
        return out.detach(), *torch.autograd.grad(out, [features, *own.parameters()], gradient)

    expected = [result.cpu().double() for result in step(baseline.reordered, copy.deepcopy(block))]

    def check(results: Sequence[Tensor]) -> None:
        require_close(results[0], expected[0], "outputs", _OUTPUT_TOLERANCE)
        for result, right in zip(results[1:], expected[1:], strict=True):
            require_close(result, right, "gradients", _GRADIENT_TOLERANCE)

    forms: dict[str, Forward] = {"gtsops": _fused, "PyTorch as in DGCNN": baseline.dgcnn}
    if reordered:
        forms["PyTorch reordered"] = baseline.reordered
    if reordered and inputs.sizes.seconds > 0:  # Compiling takes too long for a quick check.
        forms["PyTorch reordered, compiled"] = torch.compile(baseline.reordered)
    contenders = [
        Contender(
            name,
            Kind.OURS if form is _fused else Kind.PYTORCH,
            partial(step, form, copy.deepcopy(block)),
            check,
        )
        for name, form in forms.items()
    ]
    size = f"{describe_shape(points.shape)}, k {_K}, {' -> '.join(map(str, (_CHANNELS, *widths)))}"
    return Case(f"EdgeConv forward and backward, {size}", source, contenders)


CASES: CaseTable = {
    "edgeconv-one": lambda inputs: _case(inputs, [128], reordered=False),
    "edgeconv-reordered": lambda inputs: _case(inputs, [128], reordered=True),
    "edgeconv-two": lambda inputs: _case(inputs, [64, 64], reordered=True),
}
