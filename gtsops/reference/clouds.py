"""Takes batches apart into clouds, and puts results together again."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from gtsops._arguments import Lengths

PAIRS_AT_ONCE = 2**19


class Cloud(NamedTuple):
    rows: slice  # Of the batch flattened to a matrix.
    base: int  # Added to an index within the cloud.


def clouds_in(rows: Sequence[int], lengths: Lengths) -> list[Cloud]:
    """`rows` is (B, N), or (N,) for packed input."""
    if lengths is None:
        lengths = [rows[-1]] * math.prod(rows[:-1])
    clouds, start = [], 0
    for size in map(int, lengths):
        clouds.append(Cloud(slice(start, start + size), start if len(rows) == 1 else 0))
        start += size if len(rows) == 1 else rows[-1]
    return clouds


def centre_chunks(
    centres: Cloud, candidates: Cloud, rows: Tensor | None, device: torch.device
) -> list[Tensor]:
    """The rows of `centres`, or the given ones, in chunks that keep memory bounded."""
    if rows is None:
        rows = torch.arange(centres.rows.start, centres.rows.stop, device=device)
    size = candidates.rows.stop - candidates.rows.start
    return list(rows.split(max(1, PAIRS_AT_ONCE // size))) if size and len(rows) else []


def sum_over_axes(terms: Tensor) -> Tensor:
    """In the order of the axes, as the kernels add; `Tensor.sum` has an order of its own."""
    return functools.reduce(torch.add, terms.unbind(-1))


def sq_length(offsets: Tensor) -> Tensor:
    return sum_over_axes(offsets * offsets)
