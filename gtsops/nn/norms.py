"""Runs torch's norm modules on channels-last clouds, leaving padding out of the statistics."""

import math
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
        if lengths is not None and features.dim() == 2:
            return _packed_group_norm(norm, features, lengths, real)
        return _group_norm(norm, features) if real is None else _masked_norm(norm, features, real)
    frozen = not norm.training and getattr(norm, "track_running_stats", True)
    if real is None or isinstance(norm, nn.Identity) or frozen:
        return zero_padding(norm(features.flatten(0, -2)).view_as(features), real)
    if isinstance(norm, BATCH_NORMS):
        return _masked_norm(norm, features, real)
    # Picking the rows out waits for the device.
    rows = real.squeeze(-1)
    return torch.zeros_like(features).index_put((rows,), norm(features[rows]).to(features.dtype))


def _group_norm(norm: nn.GroupNorm, features: Tensor) -> Tensor:
    if features.numel() == 0:  # torch's kernel would give the weight a NaN gradient.
        return _scale_and_shift(norm, features).to(features.dtype)
    # As a channels-last image, which torch's CPU kernel takes without a copy.
    clouds = features if features.dim() == 3 else features[None]
    image = clouds[:, None].permute(0, 3, 1, 2)
    normal = torch.group_norm(image, norm.num_groups, norm.weight, norm.bias, norm.eps)
    return normal.permute(0, 2, 3, 1).reshape(features.shape)


def _masked_norm(norm: nn.Module, features: Tensor, real: Tensor) -> Tensor:
    """A batch or group norm, of a padded batch or of one cloud."""
    values, counted = zero_padding(widen(features), real), real
    if features.dim() == 2:
        values, counted = values[None], counted[None]
    size = counted.sum(1).to(values.dtype)
    mean = values.sum(1) / size.clamp(min=1)
    variance = zero_padding(values - mean[:, None], counted).square().sum(1) / size.clamp(min=1)
    normal = Affine.of(norm, Moments(size, mean, variance)).apply(values).view_as(features)
    return zero_padding(normal, real).to(features.dtype)


def _packed_group_norm(
    norm: nn.GroupNorm, features: Tensor, lengths: Tensor, real: Tensor | None
) -> Tensor:
    """Sums by cloud are slow, so unlike `Moments` it takes them of groups and not of channels."""
    lengths = move_lengths(lengths, features.device)
    numbers = torch.arange(features.shape[0], device=lengths.device)
    cloud = torch.searchsorted(lengths.cumsum(0), numbers, right=True)

    def cloud_sum(terms: Tensor) -> Tensor:
        # index_add sums in sequence, which float32 is too coarse for on large clouds.
        sums = terms.new_zeros((lengths.shape[0], terms.shape[1]), dtype=torch.float64)
        return sums.index_add(0, cloud, terms.double())

    sizes = (lengths[:, None] if real is None else cloud_sum(real)).clamp(min=1)

    def cloud_mean(terms: Tensor) -> Tensor:
        means = cloud_sum(zero_padding(terms.mean(-1), real)) / sizes
        return means.to(terms.dtype).index_select(0, cloud)[..., None]

    values = zero_padding(widen(features), real).unflatten(-1, (norm.num_groups, -1))
    centred = values - cloud_mean(values)
    normal = centred * torch.rsqrt(cloud_mean(centred.square()) + norm.eps)
    return zero_padding(_scale_and_shift(norm, normal.flatten(-2)), real).to(features.dtype)


def _scale_and_shift(norm: nn.GroupNorm, normal: Tensor) -> Tensor:
    if not norm.affine:
        return normal
    return normal * norm.weight if norm.bias is None else norm.bias.addcmul(normal, norm.weight)
