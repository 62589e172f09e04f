"""Means and variances that combine without cancellation."""

import math
from typing import NamedTuple

from torch import Tensor

from gtsops import _backend

_MOST_ROWS_A_THREAD = 256


class Moments(NamedTuple):
    """Channels come last. An empty set has a mean and a variance of zero."""

    size: Tensor  # With one channel.
    mean: Tensor
    variance: Tensor  # Biased.

    def pooled(self) -> "Moments":
        """Of the union of the sets along the first axis."""
        total = self.size.sum(0)
        share = self.size / total.clamp(min=1)
        mean = (share * self.mean).sum(0)
        variance = (share * (self.variance + (self.mean - mean).square())).sum(0)
        return Moments(total, mean, variance)


def empty_moments(like: Tensor, clouds: int, rows: int) -> Moments:
    """`(B, n, C)`, with the channels of `like`."""
    channels = like.shape[-1]
    return Moments(*(like.new_empty((clouds, rows, width)) for width in (1, channels, channels)))


def pool_into(out: Moments, parts: Moments) -> None:
    """Pools `(B, n, C)` into `(B, C)`, for use inside an operator: it has no gradient."""
    clouds, rows, _ = parts.mean.shape
    if rows <= _MOST_ROWS_A_THREAD:
        return _backend.launch("pool_moments", out.mean.device, *parts, clouds, *out)
    fewer = empty_moments(out.mean, clouds, math.ceil(rows / _MOST_ROWS_A_THREAD))
    _backend.launch("pool_moments", out.mean.device, *parts, clouds, *fewer)
    return pool_into(out, fewer)
