"""PyG's `DynamicEdgeConv` on the fused EdgeConv. It does not import PyG."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch import nn as torch_nn

import gtsops
from gtsops.compat._packed_searches import packed_knn
from gtsops.compat._shapes import check_layout
from gtsops.compat.pyg._layers import fusable_layers, linear_views
from gtsops.nn.edge_conv import edge_conv

_REDUCTIONS = {"max": "max", "min": "min", "mean": "mean", "sum": "sum", "add": "sum"}


class DynamicEdgeConv(torch_nn.Module):
    """Aggregates `nn([x_i, x_j - x_i])` over each point's `k` nearest in feature space.

    It is fused if `aggr` is "max" and `nn` is PyG's `MLP` or a `Sequential` of linear layers,
    BatchNorms and activations. Anything else runs on the list of edges.

    Args:
        nn: Maps `(E, 2 * C)` to `(E, C_out)`. As in PyG, its parameters are reset here.
        k: Neighbours a point, itself included.
        aggr: "max", "min", "mean", "sum" or "add".
        num_workers: Not needed.
    """

    def __init__(
        self, nn: Callable[[Tensor], Tensor], k: int, aggr: str = "max", num_workers: int = 1
    ) -> None:
        super().__init__()
        if not isinstance(aggr, str) or aggr not in _REDUCTIONS:
            raise ValueError(
                f"aggr must be one of {', '.join(_REDUCTIONS)}; got {aggr!r}. PyG's own layer "
                "takes any, after gtsops.compat.pyg.enable()"
            )
        self.nn, self.k, self.aggr = nn, k, aggr
        self._views = linear_views(nn)  # A plain list, which stays out of the state_dict.
        self.reset_parameters()

    def reset_parameters(self) -> None:
        _reset(self.nn)

    def forward(
        self,
        x: Tensor | tuple[Tensor, Tensor],
        batch: Tensor | tuple[Tensor | None, Tensor | None] | None = None,
    ) -> Tensor:
        """`x` is `(N, C)`, or a pair of sources and targets; `batch` likewise."""
        sources, targets = x if isinstance(x, tuple) else (x, x)
        batches = batch if isinstance(batch, tuple) else (batch, batch)
        check_layout("(N, C)", x=sources, targets=targets)
        k = min(self.k, sources.shape[0])
        index = packed_knn(sources, targets, *batches, "batch", k)
        layers = fusable_layers(self.nn, self._views)
        if layers and self.aggr == "max" and sources is targets:
            return edge_conv(sources, index, layers, centre_first=True)

        valid = index >= 0
        centres = targets[:, None].expand(-1, k, -1)
        edges = torch.cat((centres, gtsops.group(sources, index) - centres), -1)
        places = valid.flatten().cumsum(0).view_as(index) * valid - 1
        return gtsops.neighbor_reduce(self.nn(edges[valid]), places, _REDUCTIONS[self.aggr])

    def extra_repr(self) -> str:
        return f"k={self.k}, aggr={self.aggr!r}"


def _reset(module: Any) -> None:
    if hasattr(module, "reset_parameters"):
        module.reset_parameters()
    elif isinstance(module, torch_nn.Module):
        for child in module.children():
            _reset(child)
