"""Adaptive neighbourhoods (Zhang, Wang and Zha)."""

import math

import torch
from torch import Tensor

from gtsops._arguments import Lengths, check_tensor, lengths_tensor, widen
from gtsops._knn import knn
from gtsops._library import define
from gtsops._patches import PATCHES, check_patches, launch_on_patches


def adaptive_neighbors(
    points: Tensor, k: int = 16, *, lengths: Lengths = None, min_k: int = 6, eta: float = 0.32
) -> Tensor:
    """Of each point's `k` nearest others, keeps those that lie near one plane.

    The farthest are dropped, down to `min_k`, until the rest are flat: their singular values have
    `s3 / sqrt(s1^2 + s2^2) < eta`. Failing that, the flattest set is kept. A dropped neighbour then
    returns if its distance from the plane is at most `eta` times its distance along it.

    Args:
        points: `(B, N, 3)`, or packed `(N, 3)`.
        k: The most neighbours a point.
        lengths: The number of points in each cloud.
        min_k: The fewest, where `k` and the cloud allow.
        eta: How far from flat a set may be.

    Returns:
        Indices, `(..., N, k)`, by distance and then index, with -1 in the slots left over.
    """
    check_tensor("points", points)
    points, lengths = widen(points.detach()), lengths_tensor(lengths)
    nearest = knn(points, k, lengths=lengths, include_self=False).index
    index: Tensor = _keep_flat(points, nearest, lengths, min_k, eta)
    return index


def _allocate(
    points: Tensor, index: Tensor, lengths: Tensor | None, min_k: int, eta: float
) -> Tensor:
    check_patches(points, index, lengths)
    if min_k < 1:
        raise ValueError(f"min_k must be positive; got {min_k}")
    if not 0 <= eta < math.inf:
        raise ValueError(f"eta must be finite and not negative; got {eta}")
    return index.new_empty(index.shape, dtype=torch.int64)


_keep_flat = define(
    f"adaptive_neighbors({PATCHES}, SymInt min_k, float eta) -> Tensor",
    _allocate,
    lambda out, *arguments: launch_on_patches("adaptive", arguments[:3], *arguments[3:], out),
)
