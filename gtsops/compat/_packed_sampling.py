"""Farthest points of packed clouds. See `_packed`."""

import math

import numpy as np
from torch import Tensor

import gtsops
from gtsops._library import register
from gtsops.compat._packed import as_rows, cloud_lengths, some_rows


@register(
    "_sample_share(Tensor src, Tensor? clouds, str layout, Tensor ratio, bool random_start) "
    "-> Tensor",
    some_rows,
)
def sample_share(
    src: Tensor, clouds: Tensor | None, layout: str, ratio: Tensor, random_start: bool
) -> Tensor:
    """Farthest points: a share of each cloud, rounded up."""
    lengths = cloud_lengths(layout, clouds, layout, len(src))
    # In NumPy, whose calls on a few numbers are far quicker.
    shares, sizes = np.array(ratio.tolist(), np.float32).ravel(), lengths.cpu().numpy()
    if len(shares) != 1 and len(shares) < len(sizes):
        raise ValueError(f"ratio must be one number or {len(sizes)}; got {len(shares)}")
    if not all(0 <= share < math.inf for share in shares.tolist()):
        raise ValueError(f"ratio must be finite and not negative; got {shares.tolist()}")
    # Further ratios are for empty clouds at the end, which a batch vector does not show.
    counts = np.ceil(sizes.astype(np.float32) * shares[: len(sizes)]).astype(np.int64)
    return _sample(src, lengths, counts.tolist(), random_start)


@register("_sample_counts(Tensor points, Tensor lengths, Tensor counts) -> Tensor", some_rows)
def sample_counts(points: Tensor, lengths: Tensor, counts: Tensor) -> Tensor:
    """Farthest points: a given number from each cloud, starting at its first point."""
    return _sample(points, lengths, counts.tolist(), random_start=False)


def _sample(points: Tensor, lengths: Tensor, wanted: list[int], random_start: bool) -> Tensor:
    """A cloud that runs out repeats its first finite point, or its first if none is finite."""
    points, start = as_rows(points), None if random_start else 0
    count = wanted[0] if len(set(wanted)) == 1 else wanted
    index = gtsops.farthest_points(points, count, lengths=lengths, start=start)
    if len(index) == 0 or int(index.min()) >= 0:
        return index
    lengths, counts = lengths.to(index.device), index.new_tensor(wanted)
    if len(empty := ((lengths == 0) & (counts > 0)).nonzero()):
        raise ValueError(f"cloud {int(empty[0])} has no points to sample")
    first = gtsops.farthest_points(points, 1, lengths=lengths)
    first = first.where(first >= 0, lengths.cumsum(0) - lengths)
    return index.where(index >= 0, first.repeat_interleave(counts))
