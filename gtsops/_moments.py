"""Means and variances that combine without cancellation."""

from typing import NamedTuple

from torch import Tensor


class Moments(NamedTuple):
    """Channels come last. An empty set has a mean and a variance of zero."""

    size: Tensor  # It broadcasts against the others.
    mean: Tensor
    variance: Tensor  # Biased.

    def pooled(self, dim: int) -> "Moments":
        """Of the union of the sets along an axis."""
        sizes = self.size.expand(*self.mean.shape[: dim + 1], *self.size.shape[dim + 1 :])
        total = sizes.sum(dim, keepdim=True)
        share = sizes / total.clamp(min=1)
        mean = (share * self.mean).sum(dim, keepdim=True)
        variance = (share * (self.variance + (self.mean - mean).square())).sum(dim)
        return Moments(total.squeeze(dim), mean.squeeze(dim), variance)
