"""Sampling, grouping and interpolation in plain PyTorch, on `(B, N, C)` batches."""

import math

import torch
from torch import Tensor

from gtsops.benchmarks.baselines.knn import nearest


def take(features: Tensor, index: Tensor) -> Tensor:
    """`(B, N, C)` at `(B, ...)` indices, as `(B, ..., C)`."""
    batch, count, channels = features.shape
    rows = index.flatten(1) + count * torch.arange(batch, device=index.device)[:, None]
    return features.reshape(-1, channels).index_select(0, rows.flatten()).view(*index.shape, -1)


@torch.no_grad()
def farthest(points: Tensor, count: int, start: Tensor | None = None) -> Tensor:
    axes = points.mT.contiguous()
    gaps = torch.full_like(axes[:, 0], math.inf)
    picks = [gaps.new_zeros(len(points), dtype=torch.int64) if start is None else start]
    for _ in range(count - 1):
        latest = axes.gather(2, picks[-1][:, None, None].expand(-1, axes.shape[1], 1))
        gaps = gaps.minimum((axes - latest).square_().sum(1))
        picks.append(gaps.argmax(1))
    return torch.stack(picks, 1)


@torch.no_grad()
def balls(points: Tensor, centres: Tensor, radius: float, count: int, inclusive: bool) -> Tensor:
    """The lowest indices in each ball, and then the first again. Each holds its centre."""
    distance = torch.cdist(centres, points)
    inside = distance <= radius if inclusive else distance < radius
    slots = torch.arange(1, count + 1, dtype=torch.int32, device=points.device)
    ranks = inside.cumsum(-1, dtype=torch.int32)
    index = torch.searchsorted(ranks, slots.expand(*centres.shape[:2], -1).contiguous())
    return index.where(index < points.shape[1], index[..., :1])


def knn(points: Tensor, query: Tensor, k: int) -> Tensor:
    return nearest(points.detach(), query.detach(), k, two_level=True)


def interpolate(features: Tensor, points: Tensor, query: Tensor, squared: bool) -> Tensor:
    """From the three nearest, by inverse distance. A plain distance has no gradient."""
    index = knn(points, query, 3)
    sq_distance = (take(points, index) - query[:, :, None]).square().sum(-1)
    weights = 1 / ((sq_distance if squared else sq_distance.detach().sqrt()) + 1e-8)
    return (take(features, index) * (weights / weights.sum(-1, keepdim=True))[..., None]).sum(2)
