"""Log-polar selection from a topk of candidates, deepened only for unfinished centres."""

import math

import torch
from torch import Tensor

from gtsops.benchmarks.baselines.knn import nearest, tile_pairs

# 3 k candidates finish over 90% of the centres on a surface.
_FIRST_DEPTH_PER_SLOT = 3
_DEEPENING = 4
# The walk keeps about this many values for each candidate, and they should share the cache.
_WALK_ARRAYS = 8


def log_polar_neighbors(points: Tensor, k: int, theta: float, lam: float) -> Tensor:
    """(B, N, D) points to (B, N, k) indices, with no limit on the depth of the walk."""
    batch, count, dims = points.shape
    coordinates = points.flatten(0, 1).T.contiguous()
    index = points.new_empty((batch * count, k), dtype=torch.int64)
    unfinished = points.new_ones((batch, count), dtype=torch.bool)
    depth = min(_FIRST_DEPTH_PER_SLOT * k + 1, count)
    while len(centres := unfinished.flatten().nonzero()[:, 0]):
        candidates = _candidates(points, unfinished, depth)
        step = max(tile_pairs(points.device) // (_WALK_ARRAYS * depth), 1)
        for rows, near in zip(centres.split(step), candidates.split(step), strict=True):
            near = near.T.contiguous()
            flat = (near + rows // count * count).view(1, -1).expand(dims, -1)
            offsets = coordinates.gather(1, flat).view(dims, depth, -1) - coordinates[:, None, rows]
            index[rows] = _walk(offsets, near, k, theta, lam).T
        if depth == count:
            break
        unfinished = index[:, -1].view(batch, count) < 0
        depth = min(depth * _DEEPENING, count)
    return index.view(batch, count, k)


def _candidates(points: Tensor, wanted: Tensor, depth: int) -> Tensor:
    """The nearest `depth` points of each wanted centre, as (centres, depth)."""
    step = _clouds_per_search(points)
    parts = []
    for clouds, mask in zip(points.split(step), wanted.split(step), strict=True):
        if width := int(mask.sum(1).max()):
            real, rows = mask.byte().sort(descending=True, stable=True)
            query = clouds.take_along_dim(rows[:, :width, None], 1)
            near = nearest(clouds, query, depth, two_level=True)
            parts.append(near[0] if step == 1 else near[real[:, :width].bool()])
    return torch.cat(parts)


def _clouds_per_search(points: Tensor) -> int:
    """Clouds searched together are padded to one number of centres, which only suits a GPU."""
    return 1 if points.device.type == "cpu" else len(points)


def _walk(offsets: Tensor, near: Tensor, k: int, theta: float, lam: float) -> Tensor:
    """Take k of the (D, depth, centres) offsets; each pick clears what it blocks in one step."""
    depth = len(near)
    length = offsets.square().sum(0).sqrt_()
    unit = offsets.div_(length).nan_to_num_()
    # Masks are floats, which torch vectorises. The nearest open candidate has the top priority.
    priority = length.sign() * torch.arange(depth, 0, -1, device=near.device)[:, None]
    aside, beyond = torch.empty_like(length), torch.empty_like(length)
    tops, places = [], []
    for slot in range(k):
        tops.append(priority.amax(0, keepdim=True))
        place = (depth - tops[-1]).long().clamp_(max=depth - 1)
        places.append(place)
        pick = unit.gather(1, place.expand(len(unit), 1, -1))
        rest = slice(slot, None)  # each slot has closed at least one candidate
        torch.mul(unit[0, rest], pick[0], out=aside[rest])
        for axis in range(1, len(unit)):
            aside[rest].addcmul_(unit[axis, rest], pick[axis])
        torch.ge(length[rest], lam * length.gather(0, place), out=beyond[rest])
        priority[rest].mul_(aside[rest].le_(math.cos(theta)).clamp_(min=beyond[rest]))
    return near.gather(0, torch.cat(places)).masked_fill_(torch.cat(tops) == 0, -1)
