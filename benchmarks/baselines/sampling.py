"""Radius search, sampling and aggregation on (B, N, ...) batches."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from gtsops.benchmarks.baselines.knn import nearest, tiles


def nearest_in_ball(points: Tensor, radius: float, k: int) -> Tensor:
    index = nearest(points, points, k, two_level=True)
    offsets = group(points, index).sub_(points[:, :, None])
    return index.masked_fill_(torch.linalg.vector_norm(offsets, dim=-1) >= radius, -1)


def lowest_in_ball(points: Tensor, radius: float, k: int) -> Tensor:
    """The j-th hit is where the running count reaches j, which avoids PointNet++'s sort."""
    count = points.shape[1]
    norms, columns = points.square().sum(-1), points.mT.contiguous()
    ranks = torch.arange(1, k + 1, dtype=torch.int32, device=points.device)
    index = points.new_empty((*points.shape[:2], k), dtype=torch.int64)
    for clouds, rows in tiles(points, count):
        scores = torch.baddbmm(norms[clouds, None], points[clouds, rows], columns[clouds], alpha=-2)
        hits = (scores < radius**2 - norms[clouds, rows, None]).cumsum(-1, dtype=torch.int32)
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


def max_by_bag(features: Tensor, index: Tensor) -> Tensor:
    reduced = F.embedding_bag(_rows(features, index), features.flatten(0, 1), mode="max")
    return reduced.view(*index.shape[:2], -1)


def max_by_group(features: Tensor, index: Tensor) -> Tensor:
    return group(features, index).max(2).values


def interpolate(features: Tensor, points: Tensor, query: Tensor, k: int) -> Tensor:
    index = nearest(points, query, k, two_level=True)
    distance = torch.linalg.vector_norm(group(points, index).sub_(query[:, :, None]), dim=-1)
    weights = F.normalize(distance.add_(1e-12).reciprocal_(), p=1, dim=-1).flatten(0, 1)
    rows, table = _rows(features, index), features.flatten(0, 1)
    mixed = F.embedding_bag(rows, table, mode="sum", per_sample_weights=weights)
    return mixed.view(*query.shape[:2], -1)
