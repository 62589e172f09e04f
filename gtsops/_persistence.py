"""Persistence diagrams of point clouds."""

import functools
from typing import Literal, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from gtsops import _backend, _persistence_gudhi
from gtsops._arguments import Lengths, check_not_negative, kernel_input
from gtsops._host import HostKernels, map_clouds, split_clouds

Filtration = Literal["rips", "alpha"]

# By dimension. The work grows as N^2 in dimension 0; the graph of dimension 1 takes N^2 / 8 bytes;
# above that, GUDHI stores every edge.
MOST_RIPS_POINTS = (2**17, 2**15, 2**11)

# Clouds are scaled to a width of 2 to this power. For Rips, that leaves the most room below before
# a squared length underflows; the alpha filtration takes higher powers of the coordinates.
_WIDTH_EXPONENT = {"rips": 480, "alpha": 0}


class _Bars(NamedTuple):
    values: Tensor  # (n, 2)
    edges: Tensor | None  # (n, 2, 2): rows of the cloud, for the finite bars of our own kernel.


def persistence_diagram(
    points: Tensor,
    dimension: int = 1,
    *,
    lengths: Lengths = None,
    filtration: Filtration = "rips",
) -> Tensor | list[Tensor]:
    """Finds the scales at which components (dimension 0), loops (1) or voids appear and vanish.

    Rips diagrams of dimensions 0 and 1 are exact and differentiable. The others need GUDHI.

    Args:
        points: `(B, N, D)`, or packed `(N, D)`. Points that are not finite are left out.
        dimension: Of the homology, which is taken over Z/2.
        lengths: The number of points in each cloud.
        filtration: `"rips"`, whose values are edge lengths, or `"alpha"`, whose are diameters.

    Returns:
        `(n, 2)` births and deaths, sorted by birth and then death, with no bar of zero length. For
        a batch, which is `(B, N, D)` or anything with `lengths`, a list of them.
    """
    # Not as a decorator, which would load the compiler on import.
    run = torch.compiler.disable(_diagrams) if torch.compiler.is_compiling() else _diagrams
    diagrams: list[Tensor] = run(points, dimension, lengths, filtration)
    return diagrams[0] if points.dim() == 2 and lengths is None else diagrams


def _diagrams(
    points: Tensor, dimension: int, lengths: Lengths, filtration: Filtration
) -> list[Tensor]:
    clouds = split_clouds(kernel_input("points", points), lengths)
    _check_request(clouds, dimension, filtration)
    find = functools.partial(_find_bars, dimension=dimension, filtration=filtration)
    found = map_clouds(find, [cloud.detach().cpu() for cloud in clouds])
    return [_attach(bars, cloud) for bars, cloud in zip(found, clouds, strict=True)]


def _is_ours(dimension: int, filtration: Filtration) -> bool:
    return filtration == "rips" and dimension <= 1


def _check_request(clouds: list[Tensor], dimension: int, filtration: Filtration) -> None:
    if not isinstance(dimension, (int, np.integer)):
        raise TypeError(f"dimension must be an integer; got {type(dimension).__name__}")
    check_not_negative("dimension", dimension)
    if filtration not in _WIDTH_EXPONENT:
        raise ValueError(f'filtration must be "rips" or "alpha"; got {filtration!r}')
    if filtration == "rips":
        most = MOST_RIPS_POINTS[min(dimension, 2)]
        for cloud in clouds:
            if len(cloud) > most and (size := int(cloud.isfinite().all(-1).sum())) > most:
                raise ValueError(
                    f"points may have {most} points a cloud for a Rips diagram of dimension "
                    f'{dimension}; got {size}. Subsample the cloud, or use filtration="alpha"'
                )
    if not _is_ours(dimension, filtration):
        _persistence_gudhi.load()
        if torch.is_grad_enabled() and any(cloud.requires_grad for cloud in clouds):
            raise NotImplementedError(
                "points requires a gradient, but only Rips diagrams of dimensions 0 and 1 have "
                "one; pass points.detach()"
            )


def _find_bars(
    kernels: HostKernels, cloud: Tensor, dimension: int, filtration: Filtration
) -> _Bars:
    """In NumPy, whose calls on small arrays are quicker than torch's and start no threads."""
    given = cloud.numpy()
    rows = np.flatnonzero(np.isfinite(given).all(-1))
    if given.dtype == np.float32 and filtration == "rips":  # Its squares all fit in float64.
        scaled, exponent = given[rows].astype(np.float64), 0
    else:
        scaled, exponent = _rescale(given[rows], _WIDTH_EXPONENT[filtration])
    edges = None
    if _is_ours(dimension, filtration):
        found = kernels("rips_bars", torch.from_numpy(scaled), dimension, _backend.CPU_LEVEL)
        edges = found.numpy().reshape(-1, 2, 2)
        values = np.linalg.norm(scaled[edges[..., 0]] - scaled[edges[..., 1]], axis=-1)
    elif filtration == "rips":
        values = _persistence_gudhi.rips_bars(scaled, dimension)
    else:
        values = _persistence_gudhi.alpha_bars(scaled, dimension)

    with np.errstate(over="ignore", under="ignore"):
        values = np.ldexp(values, -exponent).astype(given.dtype)
        # Rounding must not close a bar, or the count would depend on the type.
        np.maximum(values[:, 1], np.nextafter(values[:, 0], np.inf), out=values[:, 1])
    order = np.lexsort(values.T[::-1])
    values = values[order]
    if dimension == 0 and len(rows):
        values = np.concatenate((values, np.array([[0, np.inf]], values.dtype)))
    return _Bars(
        torch.from_numpy(values), None if edges is None else torch.from_numpy(rows[edges[order]])
    )


def _rescale(points: NDArray[np.floating], width_exponent: int) -> tuple[NDArray[np.float64], int]:
    """The points in float64 times 2^exponent, which changes no rounding, and that exponent."""
    axes = np.array(points.T, dtype=np.float64, order="C")
    if not len(points):
        return axes.T, 0
    low, high = axes.min(1), axes.max(1)
    axes[low == high] = 0  # Only a constant axis can have an offset that dwarfs the width.
    with np.errstate(over="ignore", under="ignore"):
        width = min((high - low).max(), np.finfo(np.float64).max)
        exponent = width_exponent - int(np.frexp(width)[1])
        return np.ascontiguousarray(np.ldexp(axes, exponent).T), exponent


def _attach(bars: _Bars, cloud: Tensor) -> Tensor:
    """The values on the cloud's device, with the derivatives of their edges' lengths."""
    values = bars.values.to(cloud.device)
    if bars.edges is None or not (torch.is_grad_enabled() and cloud.requires_grad):
        return values
    # Unlike indexing, index_select adds up its gradient in an order that threads do not change.
    ends = cloud.index_select(0, bars.edges.flatten().to(cloud.device))
    ends = ends.double().unflatten(0, bars.edges.shape)
    offsets = ends[..., 0, :] - ends[..., 1, :]
    unit = offsets.detach().abs().amax(-1, keepdim=True)  # So that no square overflows.
    # A component is born with a point, where a length has no derivative.
    relative = torch.where(unit > 0, offsets / torch.where(unit > 0, unit, 1), 1)
    edge_lengths = torch.linalg.vector_norm(relative, dim=-1) * unit[..., 0]
    zeros = (edge_lengths - edge_lengths.detach()).to(values.dtype)
    return values + torch.nn.functional.pad(zeros, (0, 0, 0, len(values) - len(zeros)))
