"""What the registered operators on packed clouds share.

Their sizes or errors depend on the data, so TorchScript and `torch.compile` must take each whole.
`clouds` divides the rows: as a batch vector if `layout` is "batch", or as boundaries if "ptr".
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

import gtsops
from gtsops._arguments import check_integers
from gtsops._library import register


def new_indices(like: Tensor, *shape: Any) -> Tensor:
    return like.new_empty(shape, dtype=torch.int64)


def some_rows(first: Tensor, *_: object) -> Tensor:
    return new_indices(first, torch.library.get_ctx().new_dynamic_size())


@register("_batch_to_ptr(Tensor batch, SymInt? size) -> Tensor", some_rows)
def batch_to_ptr(batch: Tensor, size: int | None) -> Tensor:
    return F.pad(gtsops.lengths_from_batch(batch, size).cumsum(0), (1, 0))


def cloud_lengths(name: str, clouds: Tensor | None, layout: str, rows: int) -> Tensor:
    if clouds is None:
        return torch.tensor([rows])
    check_integers(name, clouds)
    if layout == "batch":
        if clouds.shape != (rows,):
            raise ValueError(f"{name} must have shape ({rows},); got {tuple(clouds.shape)}")
        return gtsops.lengths_from_batch(clouds)
    bounds = clouds.tolist()
    if clouds.dim() != 1 or bounds[:1] + bounds[-1:] != [0, rows] or bounds != sorted(bounds):
        raise ValueError(f"{name} must rise from 0 to {rows}; got {clouds}")
    return clouds.diff().long()


def as_rows(points: Tensor) -> Tensor:
    rows = points[:, None] if points.dim() == 1 else points.flatten(1)
    return rows.detach() if rows.requires_grad else rows
