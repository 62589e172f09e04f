"""`pytorch3d.loss.chamfer_distance`."""

from __future__ import annotations  # torch 2.4 cannot compile those of an inner function.

import math
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from gtsops._arguments import widen
from gtsops._batches import real_rows, zero_padding
from gtsops.compat._shapes import check_layout, check_rows
from gtsops.compat.pytorch3d.ops import bad_rows, knn_gather, knn_points

__all__ = ["chamfer_distance"]

Loss = Tensor | tuple[Tensor, ...]


class _Side(NamedTuple):
    points: Tensor
    lengths: Tensor | None
    normals: Tensor | None


def chamfer_distance(
    x: Any,
    y: Any,
    x_lengths: Tensor | None = None,
    y_lengths: Tensor | None = None,
    x_normals: Tensor | None = None,
    y_normals: Tensor | None = None,
    weights: Tensor | None = None,
    batch_reduction: str | None = "mean",
    point_reduction: str | None = "mean",
    norm: int = 2,
    single_directional: bool = False,
    abs_cosine: bool = True,
) -> tuple[Loss, Loss | None]:
    """The Chamfer loss, and that of the normals if both sides have them.

    Args:
        x: `(N, P1, D)`, or a `Pointclouds`. A point that is not finite makes the loss NaN.
        y: `(N, P2, D)`, likewise.
        weights: `(N,)`, not negative.
        batch_reduction: "mean", "sum" or None.
        point_reduction: "mean", "sum", "max" (the Hausdorff distance), or None for a term a
            point: a pair of tensors, unless `single_directional`.
        norm: 2 for squared Euclidean distances, or 1 for Manhattan ones.
        single_directional: Counts only the distances from `x` to `y`.
        abs_cosine: Whether opposite normals agree.
    """
    sides = _side("x", x, x_lengths, x_normals), _side("y", y, y_lengths, y_normals)
    _check_reductions(batch_reduction, point_reduction, sides)
    if weights is not None:
        if weights.shape != sides[0].points.shape[:1]:
            raise ValueError(f"weights must have shape (N,); got {tuple(weights.shape)}")
        torch._assert_async((weights >= 0).all(), "weights must not be negative")

    ways = [sides] if single_directional else [sides, sides[::-1]]
    distances, cosines = [], []
    for source, target in ways:
        nearest = knn_points(source.points, target.points, source.lengths, target.lengths, norm)
        distances.append(nearest.dists.squeeze(2))
        if source.normals is not None and target.normals is not None:
            cosines.append(_normal_terms(source, target, nearest.idx, abs_cosine))
    # A bad point shows in its own distance, but only if that is counted and has a point to reach.
    for way, (source, target) in enumerate(ways):
        if single_directional:
            spoilt = bad_rows(target.points, target.lengths).any(1)
            distances[way] = distances[way].masked_fill(spoilt, math.nan)
        if target.lengths is not None or target.points.shape[1] == 0:
            spoilt = bad_rows(source.points, source.lengths)[..., 0]
            distances[way] = distances[way].masked_fill(spoilt, math.nan)

    def reduce(directions: list[Tensor]) -> Loss:
        if weights is not None:
            directions = [terms * weights[:, None] for terms in directions]
        if point_reduction is None:
            return directions[0] if single_directional else tuple(directions)
        is_whole = all(side.lengths is None and side.points.numel() for side in sides)
        if is_whole and weights is None and point_reduction == batch_reduction == "mean":
            return sum((terms.mean() for terms in directions[1:]), directions[0].mean())
        losses = _reduce_points(directions, sides[: len(ways)], point_reduction)
        return _reduce_batch(losses, weights, batch_reduction)

    return reduce(distances), reduce(cosines) if cosines else None


def _side(name: str, points: Any, lengths: Tensor | None, normals: Tensor | None) -> _Side:
    if not isinstance(points, Tensor) and hasattr(points, "points_padded"):
        return _Side(points.points_padded(), points.num_points_per_cloud(), points.normals_padded())
    check_layout("(N, P, D)", **{name: points, f"{name}_normals": normals})
    check_rows(f"{name}_normals", normals, points)
    check_layout("(N)", **{f"{name}_lengths": lengths})
    return _Side(points, lengths, normals)


def _check_reductions(batch: str | None, point: str | None, sides: tuple[_Side, ...]) -> None:
    if batch not in ("mean", "sum", None):
        raise ValueError(f"batch_reduction must be 'mean', 'sum' or None; got {batch!r}")
    if point not in ("mean", "sum", "max", None):
        raise ValueError(f"point_reduction must be 'mean', 'sum', 'max' or None; got {point!r}")
    if point is None and batch is not None:
        raise ValueError(f"batch_reduction must be None if point_reduction is; got {batch!r}")
    if point == "max" and any(side.normals is not None for side in sides):
        raise ValueError("point_reduction='max' takes no normals")


def _normal_terms(source: _Side, target: _Side, index: Tensor, abs_cosine: bool) -> Tensor:
    assert source.normals is not None and target.normals is not None
    real = real_rows(source.lengths, source.points.shape[:2], index.device)
    matched = knn_gather(widen(target.normals), index, target.lengths)[:, :, 0]
    cosine = F.cosine_similarity(zero_padding(widen(source.normals), real), matched, -1, 1e-6)
    return zero_padding(1 - (cosine.abs() if abs_cosine else cosine)[..., None], real)[..., 0]


def _reduce_points(directions: list[Tensor], sources: tuple[_Side, ...], reduction: str) -> Tensor:
    if reduction == "max":
        # The extra zero is the maximum of no points.
        return F.pad(torch.cat(directions, 1), (0, 1)).max(1).values
    totals = []
    for terms, (_, lengths, _) in zip(directions, sources, strict=True):
        count = max(terms.shape[1], 1) if lengths is None else lengths.to(terms.device).clamp(min=1)
        totals.append(terms.sum(1) / count if reduction == "mean" else terms.sum(1))
    return sum(totals[1:], totals[0])


def _reduce_batch(losses: Tensor, weights: Tensor | None, reduction: str | None) -> Tensor:
    if reduction != "mean":
        return losses if reduction is None else losses.sum()
    if weights is None:
        return losses.sum() / max(losses.shape[0], 1)
    total = weights.sum()
    return losses.sum() / total.where(total > 0, 1)
