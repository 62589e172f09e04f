"""Pools whole clouds."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from gtsops._arguments import can_look_at, result_type, widen
from gtsops.nn.affine import BATCH_NORMS
from gtsops.nn.edge_mlp import max_over_edges
from gtsops.nn.kinds import edge_axes, flatten_layers, has_hooks, is_linear, is_plain, is_rising
from gtsops.nn.wide_max import first_maxima, wide_max

_POINTS_A_RUN = 16


def global_max(features: Tensor, layers: Iterable[nn.Module]) -> Tensor:
    """The maximum of `layers(features)` over each `(N, C)` cloud of a full batch.

    Runs of points are treated as neighbourhoods, so a last norm and activation are applied only to
    each run's extreme.
    """
    layers = flatten_layers(layers)
    if layers and isinstance(project := layers[0], nn.Linear):
        if _suits_wide_max(features, project, layers[1:]):
            pooled: Tensor = nn.Sequential(*layers[2:])(wide_max(features, project, layers[1]))
            return pooled
        features = layers.pop(0)(features)
    clouds, size, _ = features.shape
    # A module with hooks is called on whole runs, which must then have no padding.
    run = size if any(map(has_hooks, layers)) else _POINTS_A_RUN
    runs = (size + run - 1) // run
    rows = torch.arange(runs * run, device=features.device).view(runs, run)
    index = rows.where(rows < size, -1).expand(clouds, -1, -1)
    dtype, axes = result_type(features), edge_axes(layers)
    return max_over_edges(widen(features), None, index, layers, dtype, axes).max(1).values


def _suits_wide_max(features: Tensor, project: nn.Linear, rest: list[nn.Module]) -> bool:
    """It loops over clouds, and its covariance needs full precision."""
    return (
        can_look_at(features)
        and features.dtype in (torch.float32, torch.float64)
        and not torch.is_autocast_enabled("cpu")
        and features.numel() > 0
        # The covariance is multiplied by the weight, which few rows do not repay.
        and features.shape[0] * features.shape[1] >= 2 * project.in_features
        and is_linear(project)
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
