"""The Chamfer loss and its gradients, through the PyTorch3D adapter."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from gtsops.benchmarks.baselines.chamfer import chamfer
from gtsops.benchmarks.case import Case, CaseTable, Contender, Kind, describe_shape
from gtsops.benchmarks.checks import require_close
from gtsops.benchmarks.inputs import Inputs
from gtsops.compat.pytorch3d import chamfer_distance

_NOISE = 0.05
_LOSS_TOLERANCE = 1e-5
# Rounding changes the odd match, and with it that point's gradient.
_GRADIENT_TOLERANCE = 2e-2


def _step(loss_of: Callable[[Tensor, Tensor], Any], x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    x = x.detach().requires_grad_()
    loss = loss_of(x, y)
    return loss.detach(), torch.autograd.grad(loss, x)[0]


def _case(inputs: Inputs) -> Case:
    target, source = inputs.small_clouds
    guess = target + _NOISE * inputs.random(*target.shape, seed=0)
    exact = _step(partial(chamfer, two_level=True), guess.cpu().double(), target.cpu().double())

    def check(result: tuple[Tensor, Tensor]) -> None:
        require_close(result[0], exact[0], "losses", _LOSS_TOLERANCE)
        require_close(result[1], exact[1], "gradients", _GRADIENT_TOLERANCE)

    forms: list[tuple[str, Kind, Callable[[Tensor, Tensor], Any]]] = [
        ("gtsops", Kind.OURS, lambda x, y: chamfer_distance(x, y)[0]),
        ("matmul + min", Kind.PYTORCH, partial(chamfer, two_level=False)),
        ("matmul + two-level min", Kind.PYTORCH, partial(chamfer, two_level=True)),
    ]
    contenders = [
        Contender(name, kind, partial(_step, form, guess, target), check)
        for name, kind, form in forms
    ]
    title = f"Chamfer loss, forward and backward, {describe_shape(target.shape)}"
    return Case(title, source, contenders, [f"Against a copy with noise of deviation {_NOISE}."])


CASES: CaseTable = {"chamfer": _case}
