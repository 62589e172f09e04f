"""Torch's norm modules as affine maps, given the moments of what they normalise."""

from typing import Any, NamedTuple

import torch
import torch.distributed as dist
from torch import Tensor, nn

from gtsops._arguments import widen
from gtsops._moments import Moments

BATCH_NORMS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d, nn.SyncBatchNorm)


def needs_moments(norm: nn.Module) -> bool:
    return isinstance(norm, nn.GroupNorm) or norm.training or norm.running_mean is None


class Affine(NamedTuple):
    """`(x - mean) * scale + shift`. Each is `(B, 1, C)` for a group norm, and otherwise `(C,)`."""

    mean: Tensor
    scale: Tensor
    shift: Tensor

    @staticmethod
    def of(norm: Any, moments: Moments | None) -> "Affine":
        """`moments` has a row a cloud. This counts as a call for the running statistics."""
        if moments is None or not needs_moments(norm):
            mean, variance = widen(norm.running_mean), widen(norm.running_var)
        elif isinstance(norm, nn.GroupNorm):
            _check_channels(norm.num_channels, moments)
            mean, variance = _group_statistics(norm.num_groups, moments)
        else:
            _check_channels(norm.num_features, moments)
            _, mean, variance = _batch_statistics(norm, moments.pooled(0))
        scale = torch.rsqrt(variance + norm.eps)
        if norm.weight is not None:
            scale = scale * norm.weight
        shift = torch.zeros_like(scale)
        return Affine(mean, scale, shift if norm.bias is None else shift + norm.bias)

    def apply(self, values: Tensor, clouds: slice | None = None) -> Tensor:
        """To `(B, ..., C)`, which holds these `clouds`, or else all."""
        if self.mean.dim() > 1 or values.numel() == 0:
            mean, scale, shift = (
                x[clouds] if clouds is not None and x.dim() > 1 else x for x in self
            )
            rows = values.flatten(1, -2)
            return torch.addcmul(shift, rows - mean, scale).view_as(values).to(values.dtype)
        # torch's frozen batch norm is one pass each way. Its mean takes no gradient, so that goes
        # through the shift. The variance and eps given add up to exactly 1.
        mean = self.mean.detach()
        shift = self.shift - (self.mean - mean) * self.scale
        rows, half = values.flatten(0, -2), torch.full_like(mean, 0.5)
        return nn.functional.batch_norm(rows, mean, half, self.scale, shift, eps=0.5).view_as(
            values
        )


def _check_channels(expected: int, moments: Moments) -> None:
    if moments.mean.shape[-1] != expected:
        raise ValueError(f"the norm has {expected} channels; got {moments.mean.shape[-1]}")


def _group_statistics(groups: int, moments: Moments) -> tuple[Tensor, Tensor]:
    size, mean, variance = moments
    grouped = (x.unflatten(-1, (groups, -1)) for x in (mean, variance))
    pooled = Moments(size[..., None], *grouped).pooled(2)
    width = mean.shape[-1] // groups
    mean, variance = (x.repeat_interleave(width, -1)[:, None] for x in pooled[1:])
    return mean, variance


def _batch_statistics(norm: Any, moments: Moments) -> Moments:
    if not norm.training:
        return moments
    if isinstance(norm, nn.SyncBatchNorm) and dist.is_available() and dist.is_initialized():
        size, mean, variance = moments
        own = torch.stack((size.expand_as(mean), mean, variance))
        every = _FromEveryProcess.apply(own, norm.process_group)
        moments = Moments(every[:, 0, :1], every[:, 1], every[:, 2]).pooled(0)
    if norm.track_running_stats and norm.running_mean is not None:
        _update_running_statistics(norm, *(x.detach() for x in moments))
    return moments


def _update_running_statistics(norm: Any, size: Tensor, mean: Tensor, variance: Tensor) -> None:
    norm.num_batches_tracked += 1
    momentum = 1 / norm.num_batches_tracked.double() if norm.momentum is None else norm.momentum
    unbiased = variance * (size / (size - 1).clamp(min=1))
    for running, seen in ((norm.running_mean, mean), (norm.running_var, unbiased)):
        # Fewer than two rows have no variance to learn from.
        running += torch.where(size > 1, momentum * (seen - running), 0)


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
