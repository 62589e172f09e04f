"""A norm's affine map from the moments of each cloud, in one launch. See csrc/moments/op.h."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from gtsops import _backend
from gtsops._arguments import kernel_input, refuse_tangent
from gtsops._library import define, refuse_second_derivative
from gtsops._moments import Moments


class NormAffine(NamedTuple):
    mean: Tensor  # It has no gradient: that goes through the shift.
    scale: Tensor
    shift: Tensor
    seen: Tensor  # (2, C): what a batch norm's running mean and variance move towards.
    learns: Tensor  # (1,): whether they do, as a number.


def norm_affine(
    moments: Moments, weight: Tensor | None, bias: Tensor | None, groups: int, eps: float
) -> NormAffine:
    """`moments` is `(B, C)`. The map is `(B, 1, C)`, or `(C,)` for a batch norm, with 0 groups."""
    parameters = (
        None
        if tensor is None
        else kernel_input("a norm's parameter", tensor).to(moments.mean.dtype)
        for tensor in (weight, bias)
    )
    refuse_tangent("features", moments.mean)
    return NormAffine(*_affine(*moments, *parameters, groups, eps))


def _allocate(
    size: Tensor,
    mean: Tensor,
    variance: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    groups: int,
    eps: float,
) -> tuple[Tensor, ...]:
    clouds, channels = mean.shape
    if groups and channels % groups:
        raise ValueError(f"{channels} channels cannot make {groups} groups")
    for name, tensor in (("weight", weight), ("bias", bias)):
        if tensor is not None and (tensor.shape != (channels,) or tensor.device != mean.device):
            raise ValueError(
                f"the norm's {name} must have shape ({channels},) and be on {mean.device}; "
                f"got {tuple(tensor.shape)} on {tensor.device}"
            )
    shape, rows = ((clouds, 1, channels), 0) if groups else ((channels,), 1)
    return tuple(map(mean.new_empty, (shape, shape, shape, (2 * rows, channels), (rows,))))


def _compute(outputs: tuple[Tensor, ...], *inputs: Any) -> None:
    *moments, weight, bias, groups, eps = inputs
    fields = *moments, weight, groups, eps, bias, *outputs
    _backend.launch_with_optionals("norm_affine", outputs[0], *fields)


def _compute_gradient(gradients: tuple[Tensor, ...], *inputs: Any) -> None:
    _backend.launch_with_optionals("norm_gradient", gradients[0], *inputs, *gradients)


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    mean, _, _, seen, learns = output
    ctx.mark_non_differentiable(mean, seen, learns)
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(*inputs[:4])
    ctx.options = inputs[5:]


def _backward(ctx: Any, *grads: Tensor | None) -> tuple[Tensor | None, ...]:
    given = [grad for grad in grads[1:3] if grad is not None]
    if not given:
        return (None,) * 7
    grad_scale, grad_shift = (torch.zeros_like(given[0]) if g is None else g for g in grads[1:3])
    *for_moments, grad_weight = _gradient(*ctx.saved_tensors, *ctx.options, grad_scale, grad_shift)
    for_parameters = (
        grad.sum_to_size(grad.shape[-1]) if needed else None
        for grad, needed in zip((grad_weight, grad_shift), ctx.needs_input_grad[3:], strict=False)
    )
    return None, *for_moments, *for_parameters, None, None


_MOMENTS = "Tensor size, Tensor mean, Tensor variance, Tensor? weight"

_affine = define(
    f"_norm_affine({_MOMENTS}, Tensor? bias, int groups, float eps) "
    "-> (Tensor, Tensor, Tensor, Tensor, Tensor)",
    _allocate,
    _compute,
    _save,
    _backward,
)

_gradient = define(
    f"_norm_gradient({_MOMENTS}, int groups, float eps, Tensor grad_scale, Tensor grad_shift) "
    "-> (Tensor, Tensor, Tensor)",
    lambda _, mean, *rest: tuple(mean.new_empty(like.shape) for like in (mean, mean, rest[-1])),
    _compute_gradient,
    backward=refuse_second_derivative,
)
