"""The searches and sampling of `pytorch3d.ops`. `p1` is the query, and `p2` is searched."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

import gtsops
from gtsops._arguments import can_look_at
from gtsops._batches import real_rows
from gtsops.compat._pointnet import gather_rows, group_any
from gtsops.compat._shapes import check_layout

__all__ = ["ball_query", "knn_gather", "knn_points", "sample_farthest_points"]


class KNN(NamedTuple):
    dists: Tensor
    idx: Tensor
    knn: Tensor | None


def knn_points(
    p1: Tensor,
    p2: Tensor,
    lengths1: Tensor | None = None,
    lengths2: Tensor | None = None,
    norm: int = 2,
    K: int = 1,
    version: int = -1,
    return_nn: bool = False,
    return_sorted: bool = True,
) -> KNN:
    """The `K` nearest, always sorted: squared distances, or with `norm=1` Manhattan ones.

    Padding is index 0 and distance 0. A slot lost to a point that is not finite has distance NaN.
    """
    check_layout("(N, P, D)", p1=p1, p2=p2)
    check_layout("(N)", lengths1=lengths1, lengths2=lengths2)
    if norm not in (1, 2):
        raise ValueError(f"norm must be 1 or 2; got {norm!r}")
    index, dists = gtsops.knn(
        p2,
        K,
        p1,
        lengths=lengths2,
        query_lengths=lengths1,
        metric="manhattan" if norm == 1 else "euclidean",
    )
    if not (can_look_at(index) and index.numel() and int(index.min()) >= 0):
        owed = _slots_in(p2, lengths2, K)
        if (real := real_rows(lengths1, p1.shape[:2], p1.device)) is not None:
            owed = owed & real
        dists = dists.where(index >= 0, torch.where(owed, math.nan, 0).to(dists.dtype))
        index = index.clamp(min=0)
    return KNN(dists, index, knn_gather(p2, index, lengths2) if return_nn else None)


def knn_gather(x: Tensor, idx: Tensor, lengths: Tensor | None = None) -> Tensor:
    """`(N, M, U)` at `(N, L, K)` indices, as `(N, L, K, U)`. Slots past a cloud's length are 0."""
    check_layout("(N, M, U)", x=x)
    check_layout("(N, L, K)", idx=idx)
    check_layout("(N)", lengths=lengths)
    if lengths is not None or idx.shape[2] > x.shape[1]:
        idx = idx.where(_slots_in(x, lengths, idx.shape[2]), -1)
    return group_any(x, idx)


def ball_query(
    p1: Tensor,
    p2: Tensor,
    lengths1: Tensor | None = None,
    lengths2: Tensor | None = None,
    K: int = 500,
    radius: float = 0.2,
    return_nn: bool = True,
    skip_points_outside_cube: bool = False,
) -> KNN:
    """The `K` lowest indices strictly within the radius, and their squared distances.

    Padding is index -1 and distance 0, or NaN for a query that is not finite.
    """
    check_layout("(N, P, D)", p1=p1, p2=p2)
    check_layout("(N)", lengths1=lengths1, lengths2=lengths2)
    index, sq_distance = gtsops.radius_neighbors(
        p2, radius, K, p1, lengths=lengths2, query_lengths=lengths1, order="index"
    )
    filler = torch.where(bad_rows(p1, lengths1), math.nan, 0).to(sq_distance.dtype)
    dists = sq_distance.where(index >= 0, filler)
    return KNN(dists, index, gtsops.group(p2, index) if return_nn else None)


def sample_farthest_points(
    points: Tensor,
    lengths: Tensor | None = None,
    K: int | Sequence[int] | Tensor = 50,
    random_start_point: bool = False,
) -> tuple[Tensor, Tensor]:
    """Farthest points and their indices, padded with 0 and -1. `K` may be per cloud."""
    check_layout("(N, P, D)", points=points)
    start = None if random_start_point else 0
    index = gtsops.farthest_points(points.detach(), K, lengths=lengths, start=start)
    return gather_rows(points, index), index


def bad_rows(points: Tensor, lengths: Tensor | None) -> Tensor:
    """An `(N, P, 1)` mask of the real points that are not finite."""
    bad = ~points.isfinite().all(-1, keepdim=True)
    real = real_rows(lengths, points.shape[:2], points.device)
    return bad if real is None else bad & real


def _slots_in(clouds: Tensor, lengths: Tensor | None, count: int) -> Tensor:
    """Which of `count` slots each cloud has points enough for; broadcasts to `(N, 1, count)`."""
    slots = torch.arange(count, device=clouds.device)
    return slots < (clouds.shape[1] if lengths is None else lengths.to(slots.device)[:, None, None])
