"""The Chamfer loss in plain PyTorch: a search with no gradient, then the matches' distances."""

import math

import torch
from torch import Tensor

from gtsops.benchmarks.baselines.knn import tiles

_GROUP = 32


def chamfer(x: Tensor, y: Tensor, *, two_level: bool) -> Tensor:
    """The mean squared distance to the nearest point of the other cloud, summed over both ways."""

    def matches(source: Tensor, target: Tensor) -> Tensor:
        index = source.new_empty((*source.shape[:2], 1), dtype=torch.int64)
        for clouds, rows in tiles(source, target.shape[1]):
            index[clouds, rows] = _nearest(source[clouds, rows], target[clouds], two_level)
        return index

    with torch.no_grad():
        found = matches(x, y), matches(y, x)
    return loss_of_matches(x, y, *found)


def loss_of_matches(x: Tensor, y: Tensor, for_x: Tensor, for_y: Tensor) -> Tensor:
    def one_way(source: Tensor, target: Tensor, index: Tensor) -> Tensor:
        return (source - target.gather(1, index.expand_as(source))).square().sum(-1).mean()

    return one_way(x, y, for_x) + one_way(y, x, for_y)


def _nearest(source: Tensor, target: Tensor, two_level: bool) -> Tensor:
    """`(B, N, 1)`. Two levels do most of the work in `amin`, which is faster than `min`."""
    scores = torch.baddbmm(target.square().sum(-1)[:, None], source, target.mT, alpha=-2)
    if not two_level:
        return scores.min(-1, keepdim=True).indices
    members = torch.unflatten(scores, -1, (math.gcd(_GROUP, scores.shape[-1]), -1))
    column = members.amin(-2, keepdim=True).min(-1, keepdim=True).indices
    row = members.take_along_dim(column, -1).min(-2).indices
    return row * members.shape[-1] + column[..., 0]
