"""Farthest-point sampling."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from gtsops import _backend
from gtsops._arguments import (
    Lengths,
    check_integers,
    check_not_negative,
    check_points,
    check_tensor,
    lengths_tensor,
    widen,
)
from gtsops._batches import batch_of, check_lengths, clouds_of, count_clouds, move_small
from gtsops._library import define


def farthest_points(
    points: Tensor, count: int | Lengths, *, lengths: Lengths = None, start: int | Lengths = 0
) -> Tensor:
    """Picks `count` points of each cloud, each the farthest from all the earlier picks.

    The result is exact. Ties go to the lowest index, no point is picked twice, and points that are
    not finite are never picked.

    Args:
        points: `(B, N, D)`, or packed `(N, D)`.
        count: The number of picks, or one number a cloud. A tensor of them decides the shape of
            the result, so one on a GPU is waited for.
        lengths: The number of points in each cloud.
        start: The first pick, counted within the cloud, or one a cloud. `None` draws them from
            torch's generator.

    Returns:
        Indices in the order of picking, and -1 once a cloud runs out: `(B, largest count)`, or for
        packed input each cloud's `count` in turn, in one dimension.
    """
    check_tensor("points", points)
    check_points("points", widen(points))
    lengths = lengths_tensor(lengths)
    check_lengths("lengths", lengths, points.shape[:-1], points.device)
    clouds = count_clouds(points.shape[:-1], lengths)

    counts, width = _counts_and_width(count, points.dim() == 2)
    starts = _starts(start, clouds, points.device)
    index: Tensor = _farthest(widen(points.detach()), lengths, counts, starts, width, start is None)
    return index


def _is_integer(value: object) -> bool:
    return isinstance(value, (int, np.integer, torch.SymInt))


def _per_cloud(name: str, values: Any) -> Tensor:
    if not isinstance(values, Tensor) and not hasattr(values, "__len__"):
        raise TypeError(f"{name} must be an integer, or one a cloud; got {type(values).__name__}")
    tensor = lengths_tensor(values, name)
    assert tensor is not None
    check_integers(name, tensor)
    return tensor


def _starts(start: Any, clouds: int, device: torch.device) -> Tensor:
    if start is None:
        return torch.randint(2**62, (clouds,), device=device)
    if _is_integer(start):
        return torch.full((), start, dtype=torch.int64, device=device)
    return _per_cloud("start", start)


def _counts_and_width(count: Any, packed: bool) -> tuple[Tensor | None, Any]:
    """Counts for each cloud with the last size of the result, or else None with the one count."""
    if _is_integer(count):
        return None, count
    counts = _per_cloud("count", count)
    if not isinstance(count, (Tensor, np.ndarray)):
        return counts, sum(count) if packed else max([0, *count])
    if counts.dim() == 0:
        return None, counts.item()
    return counts, (counts.sum() if packed or len(counts) == 0 else counts.amax()).item()


def _allocate(
    points: Tensor,
    lengths: Tensor | None,
    counts: Tensor | None,
    starts: Tensor,
    width: int,
    _: bool,
) -> Tensor:
    clouds = count_clouds(points.shape[:-1], lengths)
    for name, values in (("count", counts), ("start", starts)):
        if values is None or values.dim() == 0:
            continue
        if values.shape != (clouds,):
            raise ValueError(
                f"{name} must be an integer or have shape ({clouds},); got {tuple(values.shape)}"
            )
        check_lengths(name, values, (clouds, 0), points.device)
    if isinstance(width, int):  # A symbol may stand for data that the compiler has not seen.
        check_not_negative("count", width)
    if points.dim() == 3:
        return points.new_empty((clouds, width), dtype=torch.int64)
    return points.new_empty(clouds * width if counts is None else width, dtype=torch.int64)


def _compute(
    index: Tensor,
    points: Tensor,
    lengths: Tensor | None,
    counts: Tensor | None,
    starts: Tensor,
    width: int,
    random: bool,
) -> None:
    device, clouds = points.device, clouds_of(points, lengths)
    if counts is not None and len(counts):
        check_not_negative("count", int(counts.min()))
    samples = batch_of((clouds[1].clouds, width) if counts is None else index.shape, counts, device)
    starts = move_small("starts", starts, device, torch.int64).contiguous()
    _backend.launch("farthest", device, clouds, samples, starts, random, index)


_farthest = define(
    "farthest_points(Tensor points, Tensor? lengths, Tensor? counts, Tensor starts, SymInt width, "
    "bool random) -> Tensor",
    _allocate,
    _compute,
)
