"""A widening linear map, a batch norm and a maximum over each cloud, without storing the wide rows.

The norm's moments follow from the covariance of the narrow rows, and each maximum depends on one
point. So the backward pass has one narrow product in place of two wide ones.
"""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from gtsops._linear import gram, linear
from gtsops._moments import Moments
from gtsops.nn.affine import Affine, needs_moments

_TILE_VALUES = 1 << 21


def first_maxima(features: Tensor) -> tuple[Tensor, Tensor]:
    """As `features.max(1)`. On a CPU, pooling a channels-last image is many times faster."""
    if not features.is_cpu:
        most, where = features.max(1)
        return most, where
    image = features[:, :, None].permute(0, 3, 1, 2)
    most, where = F.adaptive_max_pool2d(image, 1, return_indices=True)
    return most.flatten(1), where.flatten(1)


class _Extremes(torch.autograd.Function):
    """Each cloud's extreme of each product, and the mean and covariance of all the features."""

    @staticmethod
    def forward(
        ctx: Any, features: Tensor, weight: Tensor, signs: Tensor, with_moments: bool
    ) -> tuple[Tensor, Tensor, Tensor]:
        _, size, channels = features.shape
        mean, covariance = features.mean((0, 1)), features.new_zeros((channels, channels))
        signed, maxima = weight * signs[:, None], []
        for tile in features.split(max(_TILE_VALUES // (size * len(weight)), 1)):
            maxima.append(first_maxima(linear(tile, signed)))
            if with_moments:
                covariance += gram(tile - mean)
        most, where = map(torch.cat, zip(*maxima, strict=True))
        ctx.save_for_backward(features, weight, where, mean)
        picked = torch.where(signs == 0, F.linear(features[:, 0], weight), most * signs)
        return picked, mean, covariance / (len(features) * size)

    @staticmethod
    @once_differentiable
    def backward(
        ctx: Any, grad_picked: Tensor, grad_mean: Tensor, grad_covariance: Tensor
    ) -> tuple[Tensor, Tensor, None, None]:
        features, weight, where, mean = ctx.saved_tensors
        rows = features.shape[0] * features.shape[1]
        slope = (grad_covariance + grad_covariance.T) / rows
        grad_features = linear(features, slope, grad_mean / rows - slope @ mean)
        grad_weight = torch.zeros_like(weight)
        for cloud, grad_cloud, points, grad in zip(
            features, grad_features, where, grad_picked[..., None], strict=True
        ):
            grad_cloud.index_add_(0, points, grad * weight)
            grad_weight.addcmul_(grad, cloud.index_select(0, points))
        return grad_features, grad_weight, None, None


def wide_max(features: Tensor, project: nn.Linear, norm: Any) -> Tensor:
    """The maximum of `norm(project(features))` over each `(N, C)` cloud."""
    weight, bias = project.weight, 0 if project.bias is None else project.bias
    signs = torch.ones_like(weight[:, 0]) if norm.weight is None else norm.weight.detach().sign()
    extremes: Callable[..., tuple[Tensor, Tensor, Tensor]] = _Extremes.apply
    picked, mean, covariance = extremes(features, weight, signs, needs_moments(norm))
    moments = None
    if needs_moments(norm):
        size = features.new_full((1, 1), features.shape[0] * features.shape[1])
        variance = (linear(weight, covariance) * weight).sum(1).clamp(min=0)
        moments = Moments(size, (weight @ mean + bias)[None], variance[None])
    return Affine.of(norm, moments).apply(picked + bias)
