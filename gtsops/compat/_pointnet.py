"""Sampling and grouping that several adapters share. Everything here is channels-last."""

import torch
import torch.nn.functional as F
from torch import Tensor

import gtsops
from gtsops._batches import with_zero_row
from gtsops.compat._shapes import check_layout, check_rows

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
    rows = with_zero_row(features.flatten(0, -2))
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
    if torch.compiler.is_compiling():  # torch 2.4 cannot write to a slice if M depends on the data.
        return (grouped - F.pad(offsets, (0, grouped.shape[-1] - offsets.shape[-1]))).to(grouped)
    # Subtracting a constant leaves the gradient alone, so autograd need not copy it.
    target = grouped if centres.requires_grad else grouped.detach()
    target[..., : points.shape[-1]] -= offsets
    return grouped


def inverse_distance_weights(distance: Tensor) -> Tensor:
    """Each row sums to 1. A missing neighbour, at infinity, has weight 0."""
    weights = (distance + _DISTANCE_FLOOR).reciprocal()
    return weights / weights.sum(-1, keepdim=True)
