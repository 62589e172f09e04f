"""Runs torch's norm modules on channels-last clouds, leaving padding out of the statistics."""

import math
from collections.abc import Callable
from functools import partial
from typing import Literal

import torch
from torch import Tensor, nn

from gtsops._arguments import can_look_at, widen
from gtsops._batches import move_lengths, real_rows, zero_padding
from gtsops._moments import Moments
from gtsops.nn.affine import BATCH_NORMS, Affine

NormKind = Literal["group", "batch"] | None
GROUPS = 8


def make_norm(kind: NormKind, channels: int) -> nn.Module:
    if kind == "group":
        return nn.GroupNorm(math.gcd(GROUPS, channels), channels)
    if kind == "batch":
        return nn.BatchNorm1d(channels)
    if kind is None:
        return nn.Identity()
    raise ValueError(f"norm must be 'group', 'batch' or None; got {kind!r}")


def finite_rows(points: Tensor, lengths: Tensor | None) -> Tensor | None:
    """A mask of the rows that are neither padding nor at a bad point, or None if all are."""
    real = real_rows(lengths, points.shape[:-1], points.device)
    finite = points.isfinite().all(-1, keepdim=True)
    if can_look_at(points) and finite.all():  # Masked norms are slower.
        return real
    return finite if real is None else finite & real


def normalize(
    norm: nn.Module, features: Tensor, lengths: Tensor | None, real: Tensor | None
) -> Tensor:
    """Normalises `(..., N, C)`. `real` masks the rows that count; the others give 0."""
    if isinstance(norm, nn.GroupNorm):
        if lengths is None and real is None:
            return _group_norm(norm, features)
        return _ragged_group_norm(norm, features, lengths, real)
    frozen = not norm.training and getattr(norm, "track_running_stats", True)
    if real is None or isinstance(norm, nn.Identity) or frozen:
        return zero_padding(norm(features.flatten(0, -2)).view_as(features), real)
    if isinstance(norm, BATCH_NORMS):
        return _masked_batch_norm(norm, features, real)
    # Picking the rows out waits for the device.
    rows = real.squeeze(-1)
    return torch.zeros_like(features).index_put((rows,), norm(features[rows]).to(features.dtype))


def _group_norm(norm: nn.GroupNorm, features: Tensor) -> Tensor:
    if features.numel() == 0:  # torch's kernel would give the weight a NaN gradient.
        return _scale_and_shift(norm, features, None).to(features.dtype)
    # As a channels-last image, which torch's CPU kernel takes without a copy.
    clouds = features if features.dim() == 3 else features[None]
    image = clouds[:, None].permute(0, 3, 1, 2)
    normal = torch.group_norm(image, norm.num_groups, norm.weight, norm.bias, norm.eps)
    return normal.permute(0, 2, 3, 1).reshape(features.shape)


def _ragged_group_norm(
    norm: nn.GroupNorm, features: Tensor, lengths: Tensor | None, real: Tensor | None
) -> Tensor:
    values = zero_padding(widen(features), real).unflatten(-1, (norm.num_groups, -1))
    cloud_sum: Callable[[Tensor], Tensor]
    if lengths is None or features.dim() == 3:
        cloud_sum = partial(torch.sum, dim=-2, keepdim=True)
    else:
        cloud_sum = _packed_sum(move_lengths(lengths, features.device), features.shape[0])
    counted = features.new_ones((features.shape[0], 1), dtype=torch.bool) if real is None else real
    sizes = cloud_sum(counted.to(values.dtype)).clamp(min=1)

    def cloud_mean(terms: Tensor) -> Tensor:
        return (cloud_sum(zero_padding(terms.mean(-1), real)) / sizes)[..., None]

    centred = values - cloud_mean(values)
    normal = centred * torch.rsqrt(cloud_mean(centred.square()) + norm.eps)
    return _scale_and_shift(norm, normal.flatten(-2), real).to(features.dtype)


def _packed_sum(lengths: Tensor, rows: int) -> Callable[[Tensor], Tensor]:
    """A function that gives each row of `(N, C)` the sum over its cloud."""
    numbers = torch.arange(rows, device=lengths.device)
    cloud = torch.searchsorted(lengths.cumsum(0), numbers, right=True)

    def cloud_sum(terms: Tensor) -> Tensor:
        # index_add sums in sequence, which float32 is too coarse for on large clouds.
        sums = terms.new_zeros((lengths.shape[0], terms.shape[1]), dtype=torch.float64)
        return sums.index_add(0, cloud, terms.double()).to(terms.dtype).index_select(0, cloud)

    return cloud_sum


def _masked_batch_norm(norm: nn.Module, features: Tensor, real: Tensor) -> Tensor:
    values, counted = zero_padding(widen(features), real).flatten(0, -2), real.flatten(0, -2)
    size = counted.sum(0, keepdim=True).to(values.dtype)
    mean = values.sum(0, keepdim=True) / size.clamp(min=1)
    variance = zero_padding(values - mean, counted).square().sum(0) / size.clamp(min=1)
    normal = Affine.of(norm, Moments(size, mean, variance)).apply(values[None]).view_as(features)
    return zero_padding(normal, real).to(features.dtype)


def _scale_and_shift(norm: nn.GroupNorm, normal: Tensor, real: Tensor | None) -> Tensor:
    return zero_padding(
        torch.addcmul(norm.bias, normal, norm.weight) if norm.affine else normal, real
    )
