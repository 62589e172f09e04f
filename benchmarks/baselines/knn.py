"""Nearest neighbours by a matrix product and topk."""

import math
from collections.abc import Callable, Iterator

import torch
from torch import Tensor

Search = Callable[[Tensor, Tensor, int], Tensor]

# Pairs scored at a time: a CPU wants them in cache, and a GPU wants few launches.
_CPU_TILE_PAIRS = 1 << 22
_GPU_TILE_PAIRS = 1 << 28


def tile_pairs(device: torch.device) -> int:
    return _CPU_TILE_PAIRS if device.type == "cpu" else _GPU_TILE_PAIRS


def knn(points: Tensor, k: int, *, two_level: bool) -> Tensor:
    """(B, N, D) points to (B, N, k) indices."""
    return nearest(points, points, k, two_level=two_level)


def nearest(points: Tensor, query: Tensor, k: int, *, two_level: bool) -> Tensor:
    """The k points nearest to each query, in order, up to the product's rounding.

    With `two_level`, topk first runs on the minima of groups of points, and then on the members
    of the k best groups, which must hold the k nearest. That is far less work for topk.
    """
    count = points.shape[1]
    group = max(round(math.sqrt(count / k)), 1) if two_level else 1
    padding = -count % group
    # |q|^2 is the same along a row, so it cannot change the order.
    norms = torch.nn.functional.pad(points.square().sum(-1), (0, padding), value=math.inf)
    columns = torch.nn.functional.pad(points, (0, 0, 0, padding)).mT.contiguous()
    index = points.new_empty((*query.shape[:2], k), dtype=torch.int64)
    for clouds, rows in tiles(query, count):
        scores = torch.baddbmm(norms[clouds, None], query[clouds, rows], columns[clouds], alpha=-2)
        index[clouds, rows] = _smallest(scores, k, group)
    return index


def nearest_by_cdist(points: Tensor, query: Tensor, k: int) -> Tensor:
    """The usual form, whose two calls are the quickest on a small job."""
    return torch.cdist(query, points).topk(k, largest=False).indices


def in_tf32(search: Search, points: Tensor, query: Tensor, k: int) -> Tensor:
    """On tensor cores, which keep 10 bits of each coordinate."""
    allowed, torch.backends.cuda.matmul.allow_tf32 = torch.backends.cuda.matmul.allow_tf32, True
    try:
        return search(points, query, k)
    finally:
        torch.backends.cuda.matmul.allow_tf32 = allowed


def tiles(query: Tensor, count: int) -> Iterator[tuple[slice, slice]]:
    batch, queries, _ = query.shape
    row_step = max(tile_pairs(query.device) // count, 1)
    cloud_step = max(row_step // queries, 1)
    for cloud in range(0, batch, cloud_step):
        for row in range(0, queries, row_step):
            yield slice(cloud, cloud + cloud_step), slice(row, row + row_step)


def _smallest(scores: Tensor, k: int, group: int) -> Tensor:
    if group == 1:
        return scores.topk(k, largest=False).indices
    members: Tensor = scores.unflatten(-1, (group, -1))
    best = members.amin(-2).topk(k, largest=False, sorted=False).indices
    shortlist = members.gather(-1, best.unsqueeze(-2).expand(-1, -1, group, -1))
    place = shortlist.flatten(-2).topk(k, largest=False).indices
    return best.gather(-1, place % k).add_(place // k, alpha=members.shape[-1])
