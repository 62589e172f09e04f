"""A linear map that depends on a point's distance from the origin."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from gtsops._arguments import (
    Lengths,
    can_look_at,
    check_points,
    check_row_a_point,
    check_same_device,
    check_tensor,
    has_tangent,
    lengths_tensor,
    widen,
)
from gtsops._batches import real_rows
from gtsops._group import group
from gtsops._linear import linear

# Below this many multiplications a shell, sorting the rows costs more than it saves.
_LEAST_WORK_SORTED = 1 << 25
# A CPU compiles its product for each number of rows, so shells are padded to few such numbers.
_ROWS_A_STEP = 128


def shell_linear(
    features: Tensor,
    points: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    lengths: Lengths = None,
    boundaries: Sequence[float] = (0.5,),
) -> Tensor:
    """Applies to each point the linear map of the spherical shell that it lies in.

    Args:
        features: `(..., N, in)`.
        points: `(B, N, D)`, or packed `(N, D)`.
        weight: `(S, out, in)`, from the innermost shell outwards.
        bias: `(S, out)`, or `(out,)` for all the shells.
        lengths: The number of points in each cloud.
        boundaries: The `S - 1` increasing radii between shells. Each belongs to its outer side.

    Returns:
        `(..., N, out)`; zero for padding, and for points that are not finite.
    """
    _check(features, points, weight, bias, boundaries)
    member = _shell_members(widen(points.detach()), boundaries)
    real = real_rows(lengths_tensor(lengths), points.shape[:-1], points.device)
    if real is not None:
        member = member & real

    shells, work = len(weight), features.numel() * weight.shape[1]
    if can_look_at(features) and shells > 1 and work >= _LEAST_WORK_SORTED * shells:
        # The sorted route moves rows with `group`, which has no forward-mode derivative.
        operands = (features, weight) if bias is None else (features, weight, bias)
        if not any(map(has_tangent, operands)):
            return _shell_by_shell(features, member, weight, bias)

    # Each row goes into its own shell's block of a wider row. Shapes then do not depend on the
    # data, and one matrix product does all the shells.
    spread = torch.where(member[..., None], features[..., None, :], 0).flatten(-2)
    out = linear(spread, weight.transpose(0, 1).flatten(1))
    if bias is None:
        return out
    return out + linear(member.to(bias.dtype), bias.expand(weight.shape[:2]).T)


def _shell_by_shell(
    features: Tensor, member: Tensor, weight: Tensor, bias: Tensor | None
) -> Tensor:
    """Sorts the rows by shell, so that each is multiplied once."""
    shells = [own.nonzero() for own in member.flatten(0, -2).T]
    shells = [F.pad(rows, (0, 0, 0, -len(rows) % _ROWS_A_STEP), value=-1) for rows in shells]
    order = torch.cat(shells)
    parts = group(features.flatten(0, -2), order).squeeze(1).split([len(rows) for rows in shells])
    biases = [None] * len(weight) if bias is None else bias.expand(weight.shape[:2])
    out = torch.cat([linear(*each) for each in zip(parts, weight, biases, strict=True)])
    # The spare last place is where the padding, row -1, lands.
    places = order.new_full((member[..., 0].numel() + 1,), -1)
    places[order[:, 0]] = torch.arange(len(order), device=order.device)
    return group(out, places[:-1, None]).view(*features.shape[:-1], -1)


def check_boundaries(boundaries: Sequence[float]) -> None:
    radii = (0, *boundaries, math.inf)
    if not all(radii[i] < radii[i + 1] for i in range(len(radii) - 1)):
        raise ValueError(
            f"boundaries must be positive, finite and increasing; got {tuple(boundaries)}"
        )


def scaled_boundary(boundary: float, dtype: torch.dtype) -> tuple[float, float]:
    """A power of two that brings the boundary near 1, and the boundary in those units.

    The change is exact, and squares can then overflow or underflow only far from the boundary.
    """
    limits = torch.finfo(dtype)
    radius, exponent = math.frexp(min(max(boundary, limits.tiny), limits.max))
    return 2.0**-exponent, radius


def _shell_members(points: Tensor, boundaries: Sequence[float]) -> Tensor:
    """`(..., N, S)`, true for the one shell of each finite point."""
    outside = [points.isfinite().all(-1)]
    for boundary in boundaries:
        scale, radius = scaled_boundary(boundary, points.dtype)
        sq_distance = sum((points * scale).square().unbind(-1))
        outside.append(outside[0] & (sq_distance >= points.new_full((), radius).square()))
    inner = torch.stack(outside, -1)
    return inner & ~F.pad(inner[..., 1:], (0, 1))


def _check(
    features: Tensor,
    points: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    boundaries: Sequence[float],
) -> None:
    check_tensor("points", points)
    check_points("points", widen(points))
    check_boundaries(boundaries)
    tensors = {"features": features, "weight": weight}
    if bias is not None:
        tensors["bias"] = bias
    for name, tensor in tensors.items():
        check_tensor(name, tensor)
        check_same_device(name, tensor, points)
        mixed = tensor.dtype != features.dtype and not torch.is_autocast_enabled(points.device.type)
        if mixed or not tensor.is_floating_point():
            raise TypeError(
                f"features, weight and bias must share a floating-point dtype; {name} is "
                f"{tensor.dtype} and features is {features.dtype}"
            )
    check_row_a_point("features", features, points)
    shells, channels = len(boundaries) + 1, features.shape[-1]
    if weight.dim() != 3 or weight.shape[0] != shells or weight.shape[2] != channels:
        raise ValueError(
            f"weight must have shape ({shells}, out, {channels}) for these boundaries and "
            f"features; got {tuple(weight.shape)}"
        )
    if bias is not None and bias.shape != weight.shape[:2] and bias.shape != weight.shape[1:2]:
        raise ValueError(
            f"bias must have shape {tuple(weight.shape[:2])} or ({weight.shape[1]},); "
            f"got {tuple(bias.shape)}"
        )
