"""Log-polar neighbourhoods (Srivastava and Sharma)."""

import math
from typing import Any

from torch import Tensor

from gtsops import _backend
from gtsops._arguments import (
    Lengths,
    check_not_negative,
    check_points,
    kernel_input,
    lengths_tensor,
)
from gtsops._batches import check_lengths, clouds_of
from gtsops._library import define
from gtsops._neighbors import Neighbors, as_neighbors, distance_backward, empty_neighbors


def log_polar_neighbors(
    points: Tensor,
    k: int,
    *,
    lengths: Lengths = None,
    theta: float = math.pi / 6,
    lam: float = 1.25,
    include_self: bool = False,
) -> Neighbors:
    """Finds `k` neighbours that are spread over directions and distances.

    Each centre walks the other points by distance, then index. It takes a point unless one already
    taken is within `theta` of its direction and the point is less than `lam` times as far. Points
    that coincide with the centre are skipped. The walk goes as deep as it must.

    Args:
        points: `(B, N, D)`, or packed `(N, D)`.
        k: Slots a centre. Those left when its cloud ends are padding.
        lengths: The number of points in each cloud.
        theta: The half-angle of the cone that a neighbour blocks, in radians.
        lam: How far the cone reaches, as a multiple of that neighbour's distance.
        include_self: Whether the centre takes the first slot.

    Returns:
        Indices and squared distances, `(..., N, k)`. The distances are differentiable.
    """
    points = kernel_input("points", points)
    return as_neighbors(_log_polar(points, lengths_tensor(lengths), k, theta, lam, include_self))


def _allocate(
    points: Tensor, lengths: Tensor | None, k: int, theta: float, lam: float, include_self: bool
) -> tuple[Tensor, Tensor]:
    check_points("points", points)
    check_lengths("lengths", lengths, points.shape[:-1], points.device)
    check_not_negative("k", k)
    if not 0 <= theta <= math.pi:
        raise ValueError(f"theta must be between 0 and pi radians; got {theta}")
    if not lam > 0:
        raise ValueError(f"lam must be positive; got {lam}")
    return empty_neighbors(points, k)


def _compute(
    outputs: tuple[Tensor, Tensor],
    points: Tensor,
    lengths: Tensor | None,
    k: int,
    theta: float,
    lam: float,
    include_self: bool,
) -> None:
    clouds = clouds_of(points, lengths)
    neighbors = as_neighbors(outputs)
    _backend.launch("log_polar", points.device, clouds, theta, lam, include_self, neighbors)


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    points, lengths = inputs[:2]
    ctx.save_for_backward(points, None, lengths, None, as_neighbors(output).index)


def _backward(ctx: Any, grad_sq_distance: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
    return distance_backward(ctx, grad_sq_distance)[0], None, None, None, None, None


_log_polar = define(
    "log_polar_neighbors(Tensor points, Tensor? lengths, SymInt k, float theta, float lam, "
    "bool include_self) -> (Tensor, Tensor)",
    _allocate,
    _compute,
    _save,
    _backward,
)
