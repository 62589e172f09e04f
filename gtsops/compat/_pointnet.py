"""What the PointNet++ families and pointops share. Everything here is channels-last."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import gtsops
from gtsops._arguments import widen
from gtsops._linear import linear
from gtsops.compat._shapes import check_layout, check_rows
from gtsops.nn.edge_conv import result_type, without_unused
from gtsops.nn.edge_mlp import is_linear, linear_parts, max_over_edges
from gtsops.nn.edge_values import EdgeValues

# The originals add this to distances before inverting them, and trained weights have seen it.
_DISTANCE_FLOOR = 1e-8


def as_float(features: Tensor) -> Tensor:
    """Integers become float32, as they do when the originals join them to other values."""
    return features if features.is_floating_point() else features.float()


def first_finite(xyz: Tensor) -> Tensor:
    """`(B, 1)`: what stands in for a missing index. It is 0 if a cloud has no finite point."""
    finite = xyz.isfinite().all(-1).byte()
    return F.pad(finite, (0, 1)).argmax(1, keepdim=True)


def sample_centres(xyz: Tensor, npoint: int, start: Tensor | int = 0) -> Tensor:
    """Farthest points. A cloud that runs out repeats its first finite point."""
    check_layout("(B, N, 3)", xyz=xyz)
    if xyz.shape[1] == 0 and npoint > 0:
        raise ValueError(f"xyz has no points to sample; got shape {tuple(xyz.shape)}")
    index = gtsops.farthest_points(xyz.detach(), npoint, start=start)
    return index.where(index >= 0, first_finite(xyz))


def fill_balls(radius: float, nsample: int, xyz: Tensor, new_xyz: Tensor) -> Tensor:
    """The lowest indices in each ball. Spare slots repeat the first, or else `first_finite`."""
    check_layout("(B, N, 3)", xyz=xyz, new_xyz=new_xyz)
    index, _ = gtsops.radius_neighbors(
        xyz.detach(), radius, nsample, new_xyz.detach(), order="index"
    )
    # Rows ascend, and none starts before the first finite point, so maxima fill only the gaps.
    return torch.maximum(index, torch.maximum(index[..., :1], first_finite(xyz)[..., None]))


def group_any(features: Tensor, index: Tensor) -> Tensor:
    """`gtsops.group` that also takes labels and masks, and keeps their dtype."""
    if features.is_floating_point():
        return gtsops.group(features, index)
    # Grouping the rows' numbers, from 1, checks the index and turns -1 into a first row of zeros.
    rows = F.pad(features.flatten(0, -2), (0, 0, 1, 0))
    numbers = torch.arange(1, rows.shape[0], dtype=torch.float64, device=rows.device)
    return rows[gtsops.group(numbers.view(*features.shape[:-1], 1), index)[..., 0].long()]


def gather_rows(features: Tensor, index: Tensor) -> Tensor:
    """`(B, N, C)` at `(B, ...)` indices, as `(B, ..., C)`."""
    rows = group_any(features, index.flatten(1)[..., None])
    return rows.view(*index.shape, features.shape[-1])


def group_around(points: Tensor, centres: Tensor, features: Tensor | None, index: Tensor) -> Tensor:
    """`(..., M, k, D + C)`: each neighbour's offset from its centre, then its features."""
    check_rows("the features", features, points)
    check_rows("idx", index, centres)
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
    features = None if features is None else as_float(features)
    dims = 0 if points is None else points.shape[-1]
    channels = 0 if features is None else features.shape[-1]
    if not layers or not is_linear(layers[0]):  # Such as one with hooks, which must be called.
        parts = [] if points is None else [group_around(points, centres, None, index)]
        parts += [] if features is None else [gtsops.group(features, index)]
        return pool_groups(layers, torch.cat(parts[::-1] if features_first else parts, -1))

    weight, bias = linear_parts(layers[0])
    _check_width(weight, dims + channels)
    if features_first:
        feature_weight, point_weight = weight.split((channels, dims), 1)
    else:
        point_weight, feature_weight = weight.split((dims, channels), 1)

    # The two sides nearly cancel. So they need an origin inside the cloud, products in float64,
    # which neither TF32 nor autocast touches, and no rounding to a half type until they are added.
    wide, point_weight = widen(weight).dtype, point_weight.double()
    origin = centres[:, :1].detach().double()
    centre_part = F.linear(
        (origin - centres)[..., :dims], point_weight, None if bias is None else bias.double()
    )
    parts = []
    if points is not None:
        parts.append(F.linear(without_unused(points - origin, index), point_weight).to(wide))
    if features is not None:
        parts.append(linear(without_unused(features, index), feature_weight).to(wide))
    edges = EdgeValues(sum(parts[1:], parts[0]), centre_part.to(wide), index, result_type(weight))
    return max_over_edges(edges, layers[1:], None, axes=4)


def pool_groups(layers: Sequence[nn.Module], grouped: Tensor) -> Tensor:
    """The max over each group of `layers` on `(B, M, k, C)`."""
    return _call(layers, grouped.permute(0, 3, 1, 2)).max(-1).values.mT


def inverse_distance_weights(distance: Tensor) -> Tensor:
    """Each row sums to 1. A missing neighbour, at infinity, has weight 0."""
    weights = (distance + _DISTANCE_FLOOR).reciprocal()
    return weights / weights.sum(-1, keepdim=True)


def propagate(
    layers: Sequence[nn.Module],
    fine_xyz: Tensor,
    coarse_xyz: Tensor | None,
    skip: Tensor | None,
    coarse: Tensor,
    *,
    squared: bool,
    skip_first: bool,
) -> Tensor:
    """`layers` on `coarse` features spread to the fine points, beside `skip`. Gives `(B, C, N)`.

    Weights go by inverse distance, `squared` or not. Without `coarse_xyz`, one row serves all.
    Interpolation commutes with the first layer, which so runs on the coarse rows.
    """
    check_rows("the skip features", skip, fine_xyz)
    check_rows("the coarse features", coarse, fine_xyz[:, :1] if coarse_xyz is None else coarse_xyz)

    coarse, skip = as_float(coarse), None if skip is None else as_float(skip)

    def spread(weight: Tensor | None = None) -> Tensor:
        if coarse_xyz is None:
            rows = coarse if weight is None else linear(coarse, weight)
            return rows.expand(-1, fine_xyz.shape[1], -1)
        index, sq_distance = gtsops.knn(coarse_xyz, 3, fine_xyz)
        weights = inverse_distance_weights(sq_distance if squared else sq_distance.detach().sqrt())
        rows = coarse if weight is None else linear(without_unused(coarse, index), weight)
        return gtsops.neighbor_reduce(rows, index, "sum", weights)

    as_image = len(layers) > 0 and isinstance(layers[0], nn.Conv2d)
    order = slice(None, None, -1 if skip_first else 1)
    if layers and is_linear(layers[0]):
        weight, bias = linear_parts(layers[0])
        widths = [coarse.shape[-1], 0 if skip is None else skip.shape[-1]]
        _check_width(weight, sum(widths))
        coarse_weight, skip_weight = weight.split(widths[order], 1)[order]
        # The bias is not spread, because a point with no neighbours gets it too.
        hidden, layers = spread(coarse_weight), layers[1:]
        if skip is not None:
            hidden = hidden + linear(skip, skip_weight, bias)
        elif bias is not None:
            hidden = hidden + bias.to(hidden.dtype)
    else:
        hidden = spread() if skip is None else torch.cat([spread(), skip][order], -1)
    hidden = hidden.mT.contiguous()
    return _call(layers, hidden[..., None] if as_image else hidden).flatten(2)


def _call(layers: Sequence[nn.Module], hidden: Tensor) -> Tensor:
    for layer in layers:
        hidden = layer(hidden)
    return hidden


def _check_width(weight: Tensor, channels: int) -> None:
    if weight.shape[1] != channels:
        raise ValueError(
            f"the first layer takes {weight.shape[1]} channels, but its inputs have {channels}"
        )
