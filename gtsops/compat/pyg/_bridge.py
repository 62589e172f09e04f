"""Supplies the point operators that PyG 2.8 takes from pyg-lib, with pyg-lib's signatures."""

import importlib

import torch
from torch import Tensor

from gtsops.compat import torch_cluster

# PyG turns batch vectors into boundaries in these, and never looks at their order.
_USERS_OF_INDEX2PTR = ("pool", "conv.edge_conv", "conv.gravnet_conv", "conv.x_conv")


def enable() -> None:
    """Runs PyG's point-cloud functions and layers on gtsops, with or without pyg-lib.

    That covers `knn`, `knn_graph`, `radius`, `radius_graph`, `fps`, `nearest`, `voxel_grid` and
    whatever calls them. Call it before building layers, in each process that uses them.
    """
    flags = importlib.import_module("torch_geometric.typing")
    if not hasattr(flags, "WITH_KNN"):
        raise RuntimeError(
            "this torch_geometric is older than 2.8 and calls torch-cluster: call "
            "gtsops.compat.install('torch_cluster') before importing it"
        )
    for operator in (knn, radius, fps, nearest, torch_cluster.grid_cluster):
        # An attribute of the namespace, not an entry in the dispatcher, where pyg-lib's would
        # collide with it.
        setattr(torch.ops.pyg, operator.__name__, operator)
        setattr(flags, f"WITH_{operator.__name__.upper()}", True)
    for name in _USERS_OF_INDEX2PTR:
        vars(importlib.import_module(f"torch_geometric.nn.{name}"))["index2ptr"] = index2ptr


def index2ptr(index: Tensor, size: int | None = None) -> Tensor:
    """As PyG's, but it refuses an unsorted batch vector."""
    ptr: Tensor = torch.ops.gtsops._batch_to_ptr(index, size)
    return ptr


def knn(
    x: Tensor,
    y: Tensor,
    ptr_x: Tensor | None = None,
    ptr_y: Tensor | None = None,
    k: int = 1,
    cosine: bool = False,
    num_workers: int = 1,
) -> Tensor:
    edges: Tensor = torch.ops.gtsops._knn_edges(x, y, ptr_x, ptr_y, "ptr", k, cosine, True, False)
    return edges


def radius(
    x: Tensor,
    y: Tensor,
    ptr_x: Tensor | None = None,
    ptr_y: Tensor | None = None,
    r: float = 1.0,
    max_num_neighbors: int = 32,
    num_workers: int = 1,
    ignore_same_index: bool = False,
) -> Tensor:
    edges: Tensor = torch.ops.gtsops._radius_edges(
        x, y, ptr_x, ptr_y, "ptr", r, max_num_neighbors, ignore_same_index, False
    )
    return edges


def fps(src: Tensor, ptr: Tensor | None, ratio: float = 0.5, random_start: bool = True) -> Tensor:
    return torch_cluster.fps(src, None, ratio, random_start, None, ptr)


def nearest(
    x: Tensor, y: Tensor, ptr_x: Tensor | None = None, ptr_y: Tensor | None = None
) -> Tensor:
    index: Tensor = torch.ops.gtsops._packed_nearest(x, y, ptr_x, ptr_y, "ptr")
    return index
