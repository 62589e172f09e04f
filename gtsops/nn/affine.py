"""Torch's norm modules as affine maps, given the moments of what they normalise."""

from typing import Any, NamedTuple

import torch
import torch.distributed as dist
from torch import Tensor, nn

from gtsops._arguments import widen
from gtsops._moments import Moments
from gtsops._norm_affine import norm_affine

BATCH_NORMS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d, nn.SyncBatchNorm)


def needs_moments(norm: nn.Module) -> bool:
    return isinstance(norm, nn.GroupNorm) or norm.training or norm.running_mean is None


class Affine(NamedTuple):
    """`(x - mean) * scale + shift`. Each is `(B, 1, C)` for a group norm, and otherwise `(C,)`.

    The mean is a constant, whose gradient the shift passes on.
    """

    mean: Tensor
    scale: Tensor
    shift: Tensor

    @staticmethod
    def of(norm: Any, moments: Moments | None) -> "Affine":
        """`moments` has a row a cloud. This counts as a call for the running statistics."""
        if moments is None or not needs_moments(norm):
            return _frozen(norm)
        groups = norm.num_groups if isinstance(norm, nn.GroupNorm) else 0
        is_learning = not groups and norm.training
        _check_channels(norm.num_channels if groups else norm.num_features, moments)
        if is_learning and isinstance(norm, nn.SyncBatchNorm):
            moments = _of_every_process(moments, norm.process_group)
        found = norm_affine(moments, norm.weight, norm.bias, groups, norm.eps)
        if is_learning and norm.track_running_stats and norm.running_mean is not None:
            _update_running_statistics(norm, found.seen, found.learns)
        return Affine(found.mean, found.scale, found.shift)

    def apply(self, values: Tensor, clouds: slice | None = None) -> Tensor:
        """To `(B, ..., C)`, which holds these `clouds`, or else all."""
        if self.mean.dim() > 1 or values.numel() == 0:
            mean, scale, shift = (
                x[clouds] if clouds is not None and x.dim() > 1 else x for x in self
            )
            rows = values.flatten(1, -2)
            return torch.addcmul(shift, rows - mean, scale).view_as(values).to(values.dtype)
        # torch's frozen batch norm is one pass each way. The variance and eps add up to exactly 1.
        rows, half = values.flatten(0, -2), torch.full_like(self.mean, 0.5)
        normal = nn.functional.batch_norm(rows, self.mean, half, self.scale, self.shift, eps=0.5)
        return normal.view_as(values)


def _frozen(norm: Any) -> Affine:
    scale = torch.rsqrt(widen(norm.running_var) + norm.eps)
    shift = torch.zeros_like(scale) if norm.bias is None else widen(norm.bias)
    return Affine(
        widen(norm.running_mean), scale if norm.weight is None else scale * norm.weight, shift
    )


def _check_channels(expected: int, moments: Moments) -> None:
    if moments.mean.shape[-1] != expected:
        raise ValueError(f"the norm has {expected} channels; got {moments.mean.shape[-1]}")


def _of_every_process(moments: Moments, group: Any) -> Moments:
    """A row a process, if there are several."""
    if not (dist.is_available() and dist.is_initialized()):
        return moments
    size, mean, variance = moments.pooled()
    every = _FromEveryProcess.apply(torch.stack((size.expand_as(mean), mean, variance)), group)
    return Moments(every[:, 0, :1], every[:, 1], every[:, 2])


def _update_running_statistics(norm: Any, seen: Tensor, learns: Tensor) -> None:
    norm.num_batches_tracked.add_(1)
    rate = learns / norm.num_batches_tracked if norm.momentum is None else learns * norm.momentum
    for running, target in zip((norm.running_mean, norm.running_var), seen.unbind(), strict=True):
        if running.dtype == target.dtype:
            running.lerp_(target, rate)
        else:  # A variance may be too large for float16, though the step towards it is not.
            running.copy_(running.to(target.dtype).lerp(target, rate))


class _FromEveryProcess(torch.autograd.Function):
    """Stacks each process's tensor. A sum does it, which every backend has for every device."""

    @staticmethod
    def forward(ctx: Any, own: Tensor, group: Any) -> Tensor:
        ctx.group = group
        every = own.new_zeros((dist.get_world_size(group), *own.shape))
        every[dist.get_rank(group)] = own
        dist.all_reduce(every, group=group)
        return every

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        total = grad.clone(memory_format=torch.contiguous_format)
        dist.all_reduce(total, group=ctx.group)
        return total[dist.get_rank(ctx.group)], None
