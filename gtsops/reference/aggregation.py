"""Aggregation through the whole `(..., M, k, C)` tensor."""

import math

import torch
from torch import Tensor

from gtsops._arguments import Lengths, widen
from gtsops._batches import with_zero_row
from gtsops.reference.searches import knn


def group(
    features: Tensor, index: Tensor, *, lengths: Lengths = None, query_lengths: Lengths = None
) -> Tensor:
    rows = _real_slots(index, query_lengths).flatten(-2) + 1
    table = with_zero_row(widen(features))
    grouped = table.gather(-2, rows[..., None].expand(*rows.shape, table.shape[-1]))
    return grouped.view(*index.shape, table.shape[-1]).to(features.dtype)


def neighbor_reduce(
    features: Tensor,
    index: Tensor,
    reduce: str = "max",
    weights: Tensor | None = None,
    *,
    lengths: Lengths = None,
    query_lengths: Lengths = None,
) -> Tensor:
    index = _real_slots(index, query_lengths)
    terms, valid = group(widen(features), index), index[..., None] >= 0
    if weights is not None:
        terms = terms * widen(weights)[..., None].where(valid, 0)
    if reduce in ("max", "min") and index.shape[-1] > 0:
        score = (terms if reduce == "max" else -terms).where(valid, -math.inf)
        best = valid & ((score == score.amax(-2, keepdim=True)) | score.isnan())
        terms = terms.gather(-2, best.byte().argmax(-2, keepdim=True))
    total = terms.sum(-2)
    return (total / valid.sum(-2).clamp(min=1) if reduce == "mean" else total).to(features.dtype)


def interpolate(
    features: Tensor,
    points: Tensor,
    query: Tensor,
    k: int = 3,
    *,
    lengths: Lengths = None,
    query_lengths: Lengths = None,
    power: float = 1,
) -> Tensor:
    index, sq_distance = knn(points, k, query, lengths=lengths, query_lengths=query_lengths)
    nearest = sq_distance[..., :1].detach()
    # If the nearest distance is zero, or overflowed, those that equal it share the weight.
    ordinary = (nearest > 0) & (sq_distance < math.inf)
    ratio = sq_distance.where(ordinary, 1) / nearest.where(ordinary, 1)
    weights = torch.where(ordinary, ratio ** (-power / 2), (sq_distance == nearest) & (index >= 0))
    total = weights.sum(-1, keepdim=True)
    return neighbor_reduce(features, index, "sum", weights / total.where(total > 0, 1))


def _real_slots(index: Tensor, query_lengths: Lengths) -> Tensor:
    """The index, with -1 throughout its padding rows."""
    if query_lengths is None or index.dim() == 2:
        return index.long()
    sizes = torch.as_tensor(query_lengths, device=index.device)
    real = torch.arange(index.shape[1], device=index.device) < sizes[:, None]
    return index.long().where(real[..., None], -1)
