"""torch-scatter's `segment_csr`, which pools the points of each voxel in Point Transformer v2."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from gtsops._arguments import check_integers, widen

__all__ = ["segment_csr"]


def segment_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None = None, reduce: str = "sum"
) -> Tensor:
    """Reduces each range `indptr[..., i] : indptr[..., i + 1]` of `src`. An empty one gives 0.

    The ranges run along dimension `indptr.dim() - 1`. `reduce` is "sum" (or "add"), "mean", "min"
    or "max".
    """
    if reduce not in ("sum", "add", "mean", "min", "max"):
        raise ValueError(f"reduce must be 'sum', 'add', 'mean', 'min' or 'max'; got {reduce!r}")
    check_integers("indptr", indptr)
    axis = indptr.dim() - 1
    if not 0 <= axis < src.dim() or indptr.shape[-1] == 0:
        raise ValueError(
            f"indptr must hold a boundary, in 1 to {src.dim()} dimensions; "
            f"got shape {tuple(indptr.shape)}"
        )
    # Rows outside the ranges become a segment at each end, so that every row has one.
    bounds = F.pad(indptr.long().expand(*src.shape[:axis], -1), (1, 0))
    bounds = torch.cat((bounds, torch.full_like(bounds[..., :1], src.shape[axis])), -1)
    sizes = _along(bounds.diff(), src)
    torch._assert_async((sizes >= 0).all(), "indptr must be sorted, and within the size of src")

    values = widen(src) if src.is_floating_point() else src.double()
    if reduce in ("min", "max") and src.shape[axis] > 0:
        result = _extremes(values, bounds, reduce).where(sizes > 0, 0)
    else:
        result = _reduce(values, bounds, "sum")
        if reduce == "mean":
            result = result / sizes.clamp(min=1)
    result = result.narrow(axis, 1, indptr.shape[-1] - 1).to(src.dtype)
    return result.contiguous() if out is None else out.copy_(result)


def _extremes(values: Tensor, bounds: Tensor, reduce: str) -> Tensor:
    axis = bounds.dim() - 1
    best = _reduce(values.detach(), bounds, reduce)
    if not (values.requires_grad and torch.is_grad_enabled()):
        return best
    # segment_reduce's own gradient is wrong at ties: it gives a negative one to each in full.
    count = values.shape[axis]
    rows = torch.arange(count, device=values.device).expand(*bounds.shape[:-1], -1).contiguous()
    segment = _along(torch.searchsorted(bounds, rows, right=True) - 1, values).expand_as(values)
    wins = (values == best.gather(axis, segment)) | values.isnan()
    numbers = _along(rows, values).to(torch.float32 if count <= 2**24 else torch.float64)
    first = _reduce(numbers.where(wins, math.inf), bounds, "min")
    return values.gather(axis, first.nan_to_num(posinf=0).long())


def _reduce(values: Tensor, bounds: Tensor, reduce: str) -> Tensor:
    return torch.segment_reduce(values, reduce, offsets=bounds, axis=bounds.dim() - 1, unsafe=True)


def _along(leading: Tensor, like: Tensor) -> Tensor:
    """Adds trailing dimensions, to broadcast against `like`."""
    return leading[(..., *[None] * (like.dim() - leading.dim()))]
