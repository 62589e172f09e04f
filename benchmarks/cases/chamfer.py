"""The Chamfer loss and its gradients, through the PyTorch3D adapter."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from gtsops.benchmarks import rivals
from gtsops.benchmarks.baselines.chamfer import chamfer, loss_of_matches
from gtsops.benchmarks.case import Case, CaseTable, Contender, Kind
from gtsops.benchmarks.cases.knn import describe_search
from gtsops.benchmarks.checks import require_close
from gtsops.benchmarks.inputs import Clouds
from gtsops.benchmarks.pairs import TOO_MANY_PAIRS, can_score_all_pairs
from gtsops.compat.pytorch3d import chamfer_distance

_NOISE = 0.05
_LOSS_TOLERANCE = 1e-5
# Rounding changes the odd match, and with it that point's gradient.
_GRADIENT_TOLERANCE = 2e-2


def _step(loss_of: Callable[[Tensor, Tensor], Any], x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    x = x.detach().requires_grad_()
    loss = loss_of(x, y)
    return loss.detach(), torch.autograd.grad(loss, x)[0]


def _by_searches(searches: Sequence[rivals.RivalSearch], x: Tensor, y: Tensor) -> Tensor:
    return loss_of_matches(x, y, *(each.to_index(each.run()).to(x.device) for each in searches))


def loss(clouds: Clouds, query: Tensor | None = None) -> Case:
    """The gradient goes to `query`, which by default is a noisy copy of the clouds."""
    target, source = clouds
    guess = target + _NOISE * clouds.random(*target.shape, seed=0) if query is None else query
    ways = (target, guess), (guess, target)
    wide = [(points.cpu().double(), others.cpu().double()) for points, others in ways]
    by_scipy = [rivals.knn_searches(points, 1, others)[0]["SciPy"] for points, others in wide]
    exact = _step(partial(_by_searches, by_scipy), *wide[1])

    def check(result: tuple[Tensor, Tensor]) -> None:
        require_close(result[0], exact[0], "losses", _LOSS_TOLERANCE)
        require_close(result[1], exact[1], "gradients", _GRADIENT_TOLERANCE)

    forms: list[tuple[str, Kind, Callable[[Tensor, Tensor], Any]]] = [
        ("gtsops", Kind.OURS, lambda x, y: chamfer_distance(x, y)[0])
    ]
    (there, notes), (back, _) = (rivals.knn_searches(points, 1, others) for points, others in ways)
    if can_score_all_pairs(target, guess):
        forms.append(("matmul + min", Kind.PYTORCH, partial(chamfer, two_level=False)))
        forms.append(("matmul + two-level min", Kind.PYTORCH, partial(chamfer, two_level=True)))
    else:
        notes.append(TOO_MANY_PAIRS)
    exact_both_ways = [name for name in there if name in back and not there[name].approximate]
    forms += [(n, Kind.RIVAL, partial(_by_searches, (there[n], back[n]))) for n in exact_both_ways]
    hidden = {name for name, search in there.items() if search.hides_memory}
    contenders = [
        Contender(
            name, kind, partial(_step, form, guess, target), check, hides_memory=name in hidden
        )
        for name, kind, form in forms
    ]
    if query is None:
        notes.append(f"Against a copy with noise of deviation {_NOISE}.")
    title = f"Chamfer loss, forward and backward, {describe_search(target, query)}"
    return Case(title, source, contenders, notes)


CASES: CaseTable = {"chamfer": lambda inputs: loss(inputs.small_clouds)}
