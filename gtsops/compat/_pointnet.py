"""What the PointNet++ families and pointops share. Everything here is channels-last."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import gtsops
from gtsops._arguments import widen
from gtsops.compat._shapes import check_layout
from gtsops.nn.edge_conv import edge_max, linear_parts

# The originals add this to distances before inverting them, and trained weights have seen it.
_DISTANCE_FLOOR = 1e-8


def sample_centres(xyz: Tensor, npoint: int, start: Tensor | int = 0) -> Tensor:
    """Farthest points. A cloud that runs out repeats its first point."""
    check_layout("(B, N, 3)", xyz=xyz)
    if xyz.shape[1] == 0 and npoint > 0:
        raise ValueError(f"xyz has no points to sample; got shape {tuple(xyz.shape)}")
    return gtsops.farthest_points(xyz.detach(), npoint, start=start).clamp(min=0)


def fill_balls(radius: float, nsample: int, xyz: Tensor, new_xyz: Tensor) -> Tensor:
    """The lowest indices in each ball. Spare slots repeat the first, and an empty ball is all 0."""
    check_layout("(B, N, 3)", xyz=xyz, new_xyz=new_xyz)
    index, _ = gtsops.radius_neighbors(
        xyz.detach(), radius, nsample, new_xyz.detach(), order="index"
    )
    # Rows ascend, so the first index is the least of the valid ones.
    return torch.maximum(index, index[..., :1].clamp(min=0))


def gather_rows(features: Tensor, index: Tensor) -> Tensor:
    """`(B, N, C)` at `(B, ...)` indices, as `(B, ..., C)`."""
    rows = gtsops.group(features, index.flatten(1)[..., None])
    return rows.view(*index.shape, features.shape[-1])


def group_around(points: Tensor, centres: Tensor, features: Tensor | None, index: Tensor) -> Tensor:
    """`(..., M, k, D + C)`: each neighbour's offset from its centre, then its features."""
    grouped = gtsops.group(points if features is None else torch.cat((points, features), -1), index)
    offsets = centres[..., None, :].where(index[..., None] >= 0, 0)
    # Subtracting a constant leaves the gradient alone, so autograd need not copy it.
    target = grouped if centres.requires_grad else grouped.detach()
    target[..., : points.shape[-1]] -= offsets
    return grouped


def pool_balls(
    layers: Sequence[nn.Module],
    points: Tensor | None,
    centres: Tensor,
    features: Tensor | None,
    index: Tensor,
    *,
    features_first: bool = False,
) -> Tensor:
    """The max over each ball of `layers` on [offset, features], with no grouped input.

    The first layer is linear, so it runs on the points and on the centres, not on every pair.
    Without `points` there are no offsets.
    """
    weight, bias = linear_parts(layers[0])
    dims = 0 if points is None else points.shape[-1]
    channels = 0 if features is None else features.shape[-1]
    _check_width(weight, dims + channels)
    if features_first:
        feature_weight, point_weight = weight.split((channels, dims), 1)
    else:
        point_weight, feature_weight = weight.split((dims, channels), 1)

    # The two sides nearly cancel, so they need full precision and an origin inside the cloud.
    with torch.autocast(centres.device.type, enabled=False):
        centres, point_weight = widen(centres), widen(point_weight)
        origin = centres[:, :1].detach()
        centre_part = F.linear(
            (origin - centres)[..., :dims], point_weight, None if bias is None else widen(bias)
        )
        parts = [] if points is None else [F.linear(widen(points) - origin, point_weight)]
    if features is not None:
        parts.append(widen(F.linear(features, feature_weight)))
    pooled = edge_max(sum(parts[1:], parts[0]), centre_part, index, layers[1:])
    return pooled.to(_output_dtype(weight))


def inverse_distance_weights(distance: Tensor) -> Tensor:
    """Each row sums to 1. A missing neighbour, at infinity, has weight 0."""
    weights = (distance + _DISTANCE_FLOOR).reciprocal()
    return weights / weights.sum(-1, keepdim=True)


def propagate(
    layers: Sequence[nn.Module],
    coarse: Tensor,
    nearest: tuple[Tensor, Tensor] | None,
    skip: Tensor | None,
    count: int,
    *,
    skip_first: bool,
) -> Tensor:
    """`layers` on coarse features spread to `count` points, beside `skip`. Gives `(B, C, count)`.

    `nearest` holds each point's coarse neighbours and its distances from them; with None, one
    coarse row serves all. Interpolation commutes with the first layer, which so runs on few rows.
    """
    weight, bias = linear_parts(layers[0])
    widths = coarse.shape[-1], 0 if skip is None else skip.shape[-1]
    _check_width(weight, sum(widths))
    if skip_first:
        skip_weight, coarse_weight = weight.split(widths[::-1], 1)
    else:
        coarse_weight, skip_weight = weight.split(widths, 1)

    hidden = F.linear(coarse, coarse_weight, bias)
    if nearest is None:
        hidden = hidden.expand(-1, count, -1)
    else:
        index, distance = nearest
        hidden = gtsops.neighbor_reduce(hidden, index, "sum", inverse_distance_weights(distance))
    hidden = hidden.contiguous() if skip is None else hidden + F.linear(skip, skip_weight)

    hidden = hidden.mT[..., None] if isinstance(layers[0], nn.Conv2d) else hidden.mT.contiguous()
    for layer in layers[1:]:
        hidden = layer(hidden)
    return hidden.flatten(2).contiguous()


def _check_width(weight: Tensor, channels: int) -> None:
    if weight.shape[1] != channels:
        raise ValueError(
            f"the first layer takes {weight.shape[1]} channels, but its inputs have {channels}"
        )


def _output_dtype(weight: Tensor) -> torch.dtype:
    """What the layers would give if they were called in turn."""
    kind = weight.device.type
    lowered = torch.is_autocast_enabled(kind) and weight.dtype != torch.float64
    return torch.get_autocast_dtype(kind) if lowered else weight.dtype
