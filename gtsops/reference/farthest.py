"""Farthest-point sampling that updates every distance at every step."""

import math

import torch
from torch import Tensor

from gtsops._arguments import Lengths, widen
from gtsops.reference.clouds import clouds_in, sq_length


def farthest_points(
    points: Tensor, count: int | Lengths, *, lengths: Lengths = None, start: int | Lengths = 0
) -> Tensor:
    clouds, flat = clouds_in(points.shape[:-1], lengths), widen(points).detach().flatten(0, -2)
    if start is None:
        start = torch.randint(2**62, (len(clouds),), device=points.device)
    counts = torch.as_tensor(count).expand(len(clouds)).tolist()
    starts = torch.as_tensor(start).expand(len(clouds)).tolist()
    width = count if isinstance(count, int) else max(counts, default=0)

    index = []
    for cloud, wanted, first in zip(clouds, counts, starts, strict=True):
        picks = [cloud.base + pick for pick in _sample(flat[cloud.rows], wanted, first)]
        index += picks + [-1] * ((width if points.dim() == 3 else wanted) - len(picks))
    result = torch.tensor(index, dtype=torch.int64, device=points.device)
    return result.view(len(clouds), width) if points.dim() == 3 else result


def _sample(points: Tensor, count: int, start: int) -> list[int]:
    left = points.isfinite().all(-1)
    sq_distance = torch.full_like(points[:, 0], math.inf)
    picks: list[int] = []
    while len(picks) < count and left.any():
        pick = start % len(points)
        if not left[pick]:
            pick = int(sq_distance.where(left, -1).argmax())
        picks.append(pick)
        left[pick] = False
        sq_distance = sq_distance.minimum(sq_length(points - points[pick]))
    return picks
