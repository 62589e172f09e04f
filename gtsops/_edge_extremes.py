"""Reduces the edge values `u[index] + v` without storing them. See csrc/edge_conv/op.h."""

import math
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from gtsops import _backend
from gtsops._arguments import kernel_input
from gtsops._batches import batch_of
from gtsops._library import define, refuse_second_derivative
from gtsops._moments import Moments, empty_moments, pool_into

_LANES = 16
# A thread sums the moments of a chunk of centres. A GPU takes a thread a channel of a chunk, and
# smaller chunks if it needs them to have this many threads.
_CENTRES_PER_CHUNK = {"cpu": 128, "cuda": 8}
_THREADS_TO_FILL_A_GPU = 1 << 17


class Extremes(NamedTuple):
    picked: Tensor  # (B, M, C)
    has_edges: Tensor  # (B, M, 1)
    moments: Moments  # (B, C), of all the valid edges of each cloud, if they were asked for.

    def narrowed(self, channels: int | None) -> "Extremes":
        if channels is None or channels == self.picked.shape[-1]:
            return self
        size, *rest = self.moments
        picked, mean, variance = (x[..., :channels] for x in (self.picked, *rest))
        return Extremes(picked, self.has_edges, Moments(size, mean, variance))


def fill_lanes(tensor: Tensor) -> Tensor:
    """Pads the channels, which come last, with zeros to a width that the kernels take."""
    spare = -tensor.shape[-1] % _LANES
    return F.pad(tensor, (0, spare)) if spare else tensor


def edge_extremes(
    u: Tensor, v: Tensor | None, index: Tensor, signs: Tensor | None, with_moments: bool
) -> Extremes:
    """Each channel picks its greatest edge, its least or its first, for a sign of 1, -1 or 0."""
    channels = u.shape[-1]
    u = fill_lanes(kernel_input("features", u))
    v = None if v is None else fill_lanes(kernel_input("features", v))
    signs = u.new_ones(u.shape[-1]) if signs is None else fill_lanes(signs).to(u.dtype)
    picked, mean, variance, size, slots, _ = _extremes(u, v, index, signs, with_moments)
    return Extremes(picked, slots[..., :1] >= 0, Moments(size, mean, variance)).narrowed(channels)


def _launch(
    kernel: str, u: Tensor, v: Tensor | None, index: Tensor, *fields: Tensor | None
) -> None:
    batches = (batch_of(tensor.shape[:-1], None, u.device) for tensor in (u, index))
    _backend.launch_with_optionals(kernel, u, *batches, index.long(), u, v, *fields)


def _allocate(
    u: Tensor, v: Tensor | None, index: Tensor, signs: Tensor, with_moments: bool
) -> tuple[Tensor, ...]:
    shape = (*index.shape[:2], u.shape[-1])
    clouds = u.shape[0] if with_moments else 0
    mean, variance, size = (u.new_empty((clouds, width)) for width in (shape[2], shape[2], 1))
    slots, centre_means = u.new_empty(shape, dtype=torch.int32), u.new_empty((clouds, *shape[1:]))
    return u.new_empty(shape), mean, variance, size, slots, centre_means


def _compute(
    outputs: tuple[Tensor, ...], u: Tensor, v: Tensor | None, index: Tensor, signs: Tensor, _: bool
) -> None:
    picked, mean, variance, size, slots, centre_means = outputs
    centres = _CENTRES_PER_CHUNK[u.device.type]
    if u.is_cuda:
        centres = min(centres, picked.numel() // _THREADS_TO_FILL_A_GPU + 1)
    chunks = (len(mean), math.ceil(index.shape[1] / centres))
    parts = empty_moments(u, *chunks)
    _launch("edge_extremes", u, v, index, signs, picked, slots, centre_means, *parts)
    if len(mean):
        pool_into(Moments(size, mean, variance), parts)


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    _, mean, _, size, slots, centre_means = output
    ctx.mark_non_differentiable(size, centre_means)
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(*inputs[:3], slots, centre_means, size, mean)


def _backward(ctx: Any, *grads: Tensor | None) -> tuple[Tensor | None, ...]:
    u, v, index, slots, centre_means, size, mean = ctx.saved_tensors
    grad_picked, grad_mean, grad_variance = (
        u.new_zeros(like.shape) if grad is None else grad
        for grad, like in zip(grads, (slots, mean, mean), strict=False)
    )
    size = size.clamp(min=1)
    level, slope = grad_mean / size, 2 * grad_variance / size
    grad_u, grad_v = _gradient(u, v, index, slots, grad_picked, centre_means, level, slope, mean)
    return grad_u, None if v is None else grad_v, None, None, None


_EDGES = "Tensor u, Tensor? v, Tensor index"

_extremes = define(
    f"_edge_extremes({_EDGES}, Tensor signs, bool with_moments) "
    "-> (Tensor, Tensor, Tensor, Tensor, Tensor, Tensor)",
    _allocate,
    _compute,
    _save,
    _backward,
)

_gradient = define(
    f"_edge_gradient({_EDGES}, Tensor slots, Tensor grad_picked, Tensor centre_means, "
    "Tensor level, Tensor slope, Tensor mean) -> (Tensor, Tensor)",
    lambda u, v, *_: (u.new_empty(u.shape), u.new_empty((0, 1) if v is None else v.shape)),
    lambda gradients, *inputs: _launch("edge_gradient", *inputs, *gradients),
    backward=refuse_second_derivative,
)
