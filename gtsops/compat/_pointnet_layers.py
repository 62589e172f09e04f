"""Set abstraction and feature propagation for the PointNet++ families, on channels-last input."""

from __future__ import annotations  # torch 2.4 cannot compile those of an inner function.

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import gtsops
from gtsops._arguments import result_type, widen
from gtsops._linear import linear
from gtsops._unused import without_unused
from gtsops.compat._pointnet import as_float, group_around, inverse_distance_weights
from gtsops.compat._shapes import check_rows
from gtsops.nn.edge_mlp import max_over_edges
from gtsops.nn.kinds import is_linear, linear_parts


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
    u, v = sum(parts[1:], parts[0]), centre_part.to(wide)
    return max_over_edges(u, v, index, layers[1:], result_type(weight), axes=4)


def pool_groups(layers: Sequence[nn.Module], grouped: Tensor) -> Tensor:
    """The max over each group of `layers` on `(B, M, k, C)`."""
    return _call(layers, grouped.permute(0, 3, 1, 2)).max(-1).values.mT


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
