"""Keeps bad rows that are on no edge out of the gradients."""

import torch
from torch import Tensor

from gtsops._arguments import can_look_at, is_recording
from gtsops._batches import zero_padding


def without_unused(features: Tensor, index: Tensor, *, are_centres: bool = False) -> Tensor:
    """Zeroes the rows that are on no edge. A NaN there would spoil a weight's gradient."""
    if not (torch.is_grad_enabled() or is_recording()) or is_finite(features):
        return features
    size = features.shape[-2]
    used = index.new_zeros((*features.shape[:-2], size + 1), dtype=torch.bool)
    # An index out of range is left for the kernels to report.
    used = used.scatter(-1, index.flatten(-2).long().clamp(-1, size - 1) + 1, 1)[..., 1:]
    return zero_padding(features, (used | (index >= 0).any(-1) if are_centres else used)[..., None])


def is_finite(features: Tensor) -> bool:
    """False too where it cannot be known cheaply."""
    return can_look_at(features) and bool(features.detach().sum().isfinite())
