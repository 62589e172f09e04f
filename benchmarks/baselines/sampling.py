"""Radius search, sampling and aggregation on (B, N, ...) batches."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from gtsops.benchmarks.baselines.knn import nearest, tiles


def nearest_in_ball(points: Tensor, query: Tensor, radius: float, k: int) -> Tensor:
    index = nearest(points, query, k, two_level=True)
    offsets = group(points, index).sub_(query[:, :, None])
    return index.masked_fill_(torch.linalg.vector_norm(offsets, dim=-1) >= radius, -1)


def lowest_in_ball(points: Tensor, query: Tensor, radius: float, k: int) -> Tensor:
    """The j-th hit is where the running count reaches j, which avoids PointNet++'s sort."""
    count = points.shape[1]
    norms, columns = points.square().sum(-1), points.mT.contiguous()
    limits = radius**2 - query.square().sum(-1, keepdim=True)
    ranks = torch.arange(1, k + 1, dtype=torch.int32, device=points.device)
    index = points.new_empty((*query.shape[:2], k), dtype=torch.int64)
    for clouds, rows in tiles(query, count):
        scores = torch.baddbmm(norms[clouds, None], query[clouds, rows], columns[clouds], alpha=-2)
        hits = (scores < limits[clouds, rows]).cumsum(-1, dtype=torch.int32)
        index[clouds, rows] = torch.searchsorted(hits, ranks.repeat(*hits.shape[:2], 1))
    return index.masked_fill_(index == count, -1)


def farthest_points(points: Tensor, count: int) -> Tensor:
    columns = points.mT.contiguous()
    sq_distance = torch.full_like(columns[:, 0], math.inf)
    picks = [points.new_zeros((len(points), 1), dtype=torch.int64)]
    for _ in range(count - 1):
        offsets = columns - columns.take_along_dim(picks[-1][:, None], 2)
        torch.minimum(sq_distance, offsets.square_().sum(1), out=sq_distance)
        picks.append(sq_distance.max(1, keepdim=True).indices)
    return torch.cat(picks, 1)


def _rows(features: Tensor, index: Tensor) -> Tensor:
    """The index as rows of the flattened features, (B * M, k)."""
    starts = torch.arange(len(index), device=index.device) * features.shape[1]
    return (index + starts[:, None, None]).flatten(0, 1)


def group(features: Tensor, index: Tensor) -> Tensor:
    rows = _rows(features, index).flatten()
    return features.flatten(0, 1).index_select(0, rows).view(*index.shape, -1)


def by_bag(features: Tensor, index: Tensor, reduce: str) -> Tensor:
    reduced = F.embedding_bag(_rows(features, index), features.flatten(0, 1), mode=reduce)
    return reduced.view(*index.shape[:2], -1)


def by_group(features: Tensor, index: Tensor, reduce: str) -> Tensor:
    grouped = group(features, index)
    reduced: Tensor = grouped.max(2).values if reduce == "max" else getattr(grouped, reduce)(2)
    return reduced


def interpolate(features: Tensor, points: Tensor, query: Tensor, k: int) -> Tensor:
    index = nearest(points, query, k, two_level=True)
    distance = torch.linalg.vector_norm(group(points, index).sub_(query[:, :, None]), dim=-1)
    return weighted_sum(features, index, F.normalize(distance.add_(1e-12).reciprocal_(), 1, -1))


def weighted_sum(features: Tensor, index: Tensor, weights: Tensor) -> Tensor:
    rows, table = _rows(features, index), features.flatten(0, 1)
    mixed = F.embedding_bag(rows, table, mode="sum", per_sample_weights=weights.flatten(0, 1))
    return mixed.view(*index.shape[:2], -1)
