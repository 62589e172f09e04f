"""The Chamfer loss in plain PyTorch: a search with no gradient, then the matches' distances."""

import math

import torch
from torch import Tensor

from gtsops.benchmarks.baselines.knn import tile_pairs

_GROUP = 32


def chamfer(x: Tensor, y: Tensor, *, two_level: bool) -> Tensor:
    """The mean squared distance to the nearest point of the other cloud, summed over both ways."""

    def one_way(source: Tensor, target: Tensor) -> Tensor:
        clouds = max(tile_pairs(x.device) // (x.shape[1] * y.shape[1]), 1)
        tiles = zip(source.detach().split(clouds), target.detach().split(clouds), strict=True)
        index = torch.cat([_nearest(*tile, two_level) for tile in tiles])
        return (source - target.gather(1, index.expand_as(source))).square().sum(-1).mean()

    return one_way(x, y) + one_way(y, x)


def _nearest(source: Tensor, target: Tensor, two_level: bool) -> Tensor:
    """`(B, N, 1)`. Two levels do most of the work in `amin`, which is faster than `min`."""
    scores = torch.baddbmm(target.square().sum(-1)[:, None], source, target.mT, alpha=-2)
    if not two_level:
        return scores.min(-1, keepdim=True).indices
    members = torch.unflatten(scores, -1, (math.gcd(_GROUP, scores.shape[-1]), -1))
    column = members.amin(-2, keepdim=True).min(-1, keepdim=True).indices
    row = members.take_along_dim(column, -1).min(-2).indices
    return row * members.shape[-1] + column[..., 0]
