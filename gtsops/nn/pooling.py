"""Pools whole clouds."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from gtsops.nn.affine import BATCH_NORMS
from gtsops.nn.edge_conv import edge_max
from gtsops.nn.edge_mlp import flatten_layers, is_linear, is_plain, is_rising
from gtsops.nn.wide_max import first_maxima, wide_max

_POINTS_A_RUN = 16


def global_max(features: Tensor, layers: Iterable[nn.Module]) -> Tensor:
    """The maximum of `layers(features)` over each `(N, C)` cloud of a full batch.

    Runs of points are treated as neighbourhoods, so a last norm and activation are applied only to
    each run's extreme.
    """
    layers = flatten_layers(layers)
    if layers and isinstance(project := layers[0], nn.Linear) and is_linear(project):
        if _suits_wide_max(features, project, layers[1:]):
            pooled: Tensor = nn.Sequential(*layers[2:])(wide_max(features, project, layers[1]))
            return pooled
        features = layers.pop(0)(features)
    clouds, size, channels = features.shape
    runs = (size + _POINTS_A_RUN - 1) // _POINTS_A_RUN
    rows = torch.arange(runs * _POINTS_A_RUN, device=features.device).view(runs, _POINTS_A_RUN)
    index = rows.where(rows < size, -1).expand(clouds, -1, -1)
    return (
        edge_max(features, features.new_zeros(()).expand(clouds, runs, channels), index, layers)
        .max(1)
        .values
    )


def _suits_wide_max(features: Tensor, project: nn.Linear, rest: list[nn.Module]) -> bool:
    """It loops over clouds, and its covariance needs full precision."""
    return (
        features.is_cpu
        and features.dtype in (torch.float32, torch.float64)
        and not (torch.compiler.is_compiling() or torch.is_autocast_enabled("cpu"))
        and features.numel() > 0
        and project.out_features > project.in_features
        and len(rest) > 0
        and is_plain(rest[0], BATCH_NORMS)
        and all(map(is_rising, rest[1:]))
    )


class _MaxAndMean(torch.autograd.Function):
    """Autograd would make three tensors as large as the input, where one will do."""

    @staticmethod
    def forward(ctx: Any, features: Tensor) -> Tensor:
        ctx.shape = features.shape
        most, where = first_maxima(features)
        ctx.save_for_backward(where)
        return torch.cat((most, features.mean(1)), -1)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        for_max, for_mean = grad[:, None].chunk(2, -1)
        spread: Tensor = (for_mean / ctx.shape[1]).repeat(1, ctx.shape[1], 1)
        return spread.scatter_add_(1, ctx.saved_tensors[0][:, None], for_max)


def max_and_mean(features: Tensor) -> Tensor:
    """`(B, N, C)` to `(B, 2 C)`."""
    pooled: Tensor = _MaxAndMean.apply(features)
    return pooled
