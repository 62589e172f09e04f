"""The graph functions of DGCNN's `model.py`, on `(B, C, N)` features."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

import gtsops
from gtsops.compat._shapes import check_layout
from gtsops.nn.edge_conv import edge_conv as _fused_edge_conv

__all__ = ["edge_conv", "get_graph_feature", "knn"]


def knn(x: Tensor, k: int) -> Tensor:
    """`(B, N, k)`: each point, then its nearest. Slots with no neighbour repeat the point."""
    check_layout("(B, C, N)", x=x)
    index = gtsops.knn(x.detach().mT, k).index
    # Callers index with the result, so -1 would silently mean another point.
    return index.where(index >= 0, torch.arange(x.shape[2], device=x.device)[:, None])


def get_graph_feature(
    x: Tensor, k: int = 20, idx: Tensor | None = None, dim9: bool = False
) -> Tensor:
    """`(B, 2C, N, k)`: neighbour minus centre, then centre. Its memory is channels-last.

    `dim9` searches on channels 6 onward.
    """
    rows, index = _rows_and_index(x, k, idx, dim9)
    edges = gtsops.group(torch.cat((rows, torch.zeros_like(rows)), -1), index)
    return edges.add_(torch.cat((-rows, rows), -1)[:, :, None]).permute(0, 3, 1, 2)


def edge_conv(
    x: Tensor,
    block: nn.Module | Sequence[nn.Module],
    k: int = 20,
    idx: Tensor | None = None,
    dim9: bool = False,
) -> Tensor:
    """`block(get_graph_feature(x, k, idx, dim9)).max(-1)[0]`, fused. Its memory is channels-last.

    `block` is a `Sequential` of 1x1 convolutions, BatchNorms and activations, or a list of such.
    """
    blocks = [block] if isinstance(block, nn.Module) else block
    return _fused_edge_conv(*_rows_and_index(x, k, idx, dim9), blocks).mT


def _rows_and_index(x: Tensor, k: int, idx: Tensor | None, dim9: bool) -> tuple[Tensor, Tensor]:
    check_layout("(B, C, N)", x=x)
    rows = x.mT.contiguous()
    return rows, knn(rows.mT[:, 6 if dim9 else 0 :], k) if idx is None else idx
