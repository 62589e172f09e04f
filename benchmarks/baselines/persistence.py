"""Persistence images and B-spline grids in PyTorch, and other libraries' Rips diagrams."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from scipy.spatial.distance import pdist, squareform
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from gtsops._persistence_vectors import bsplines
from gtsops.io.point_data import Array

Loops = Callable[[Array], Array]  # The bars of dimension 1 of one cloud.


def images(diagrams: Sequence[Tensor], extent: tuple[float, float], size: int) -> Tensor:
    """A product of the Gaussians' two factors for each diagram."""
    sigma = max(extent) / size
    x, y = (torch.linspace(0, end / sigma, size + 1, device=diagrams[0].device) for end in extent)
    results = []
    for bars in diagrams:
        birth, persistence = bars[:, :1], bars.diff()
        columns = torch.special.ndtr(x - birth / sigma).diff()
        rows = torch.special.ndtr(y - persistence / sigma).diff()
        results.append((rows * torch.sigmoid(10 * persistence - 0.5)).T @ columns)
    return torch.stack(results)


def bspline_grids(
    diagrams: Sequence[Tensor], extent: tuple[float, float], size: int, iterations: int
) -> Tensor:
    """The iteration as it is defined, on a padded batch of dense matrices."""
    birth, death = pad_sequence(list(diagrams), batch_first=True).mT.split(1, dim=1)
    target = ((death - birth) / extent[1]).clamp(0, 1)
    rows = bsplines(target, size) * (death > birth)
    columns = bsplines((birth / extent[0]).clamp(0, 1), size)
    transposed = (rows[:, :, None] * columns[:, None]).flatten(1, 2)
    step = 1 / transposed.sum(2).amax(1).clamp(min=1e-30)[:, None, None]
    control: Tensor = target.new_zeros(len(target), 1, size * size)
    for _ in range(iterations):
        residual = target.baddbmm(control, transposed, alpha=-1)
        control = control.baddbmm(residual * step, transposed.mT)
    return control.view(-1, size, size)


def _redzed() -> Loops:
    from redzed_tda import rips

    # A fifth quicker than from its own square matrix. A threshold gains nothing.
    return lambda cloud: np.asarray(rips(pdist(cloud), maxdim=1)[1])


def _ripser() -> Loops:
    from ripser import ripser

    return lambda cloud: ripser(squareform(pdist(cloud)), distance_matrix=True)["dgms"][1]


def _gudhi() -> Loops:
    from gudhi.sklearn.rips_persistence import RipsPersistence

    # Its quickest route: a simplex tree takes several times as long.
    fitted = RipsPersistence(1, homology_coeff_field=2).fit([])
    return lambda cloud: np.asarray(fitted.transform([cloud])[0])


# Quickest first. Each raises ModuleNotFoundError if absent, and all release the GIL.
RIVALS: dict[str, Callable[[], Loops]] = {
    "redzed-tda": _redzed,
    "GUDHI": _gudhi,
    "Ripser": _ripser,
}
