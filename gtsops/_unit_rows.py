"""Directions for the cosine metric. torch's norms would round differently on each device."""

from typing import Any

import torch
from torch import Tensor

from gtsops import _backend
from gtsops._library import define


def unit_rows(points: Tensor) -> Tensor:
    """`(..., D)` to `(..., D + 1)`. The last axis is the direction of the zero vector."""
    units: Tensor = _unit_rows(points)
    return units


def _save(ctx: Any, inputs: tuple[Tensor], output: Tensor) -> None:
    ctx.save_for_backward(*inputs, output)


def _backward(ctx: Any, grad: Tensor) -> Tensor:
    points, units = ctx.saved_tensors
    grad, units = grad[..., :-1], units[..., :-1]
    length = (points * units).sum(-1, keepdim=True)
    across = grad - units * (grad * units).sum(-1, keepdim=True)
    return torch.where(length > 0, across / length, 0)


_unit_rows = define(
    "_unit_rows(Tensor points) -> Tensor",
    lambda points: points.new_empty((*points.shape[:-1], points.shape[-1] + 1)),
    lambda out, points: _backend.launch("unit_rows", points.device, points.contiguous(), out),
    _save,
    _backward,
)
