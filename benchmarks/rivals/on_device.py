"""Searches that run on the points' device."""

import functools
import os
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils.dlpack import from_dlpack

from gtsops.benchmarks.rivals.search import RivalSearch


def pack(points: Tensor) -> tuple[Tensor, Tensor]:
    """(B, N, D) as torch-cluster takes it: rows, and the cloud of each."""
    batch, count, _ = points.shape
    return points.flatten(0, 1), torch.arange(batch, device=points.device).repeat_interleave(count)


def edges_to_index(edges: Tensor, points: Tensor, query: Tensor, k: int) -> Tensor:
    """Packed edges, centres first and grouped by centre, as (B, M, k) padded with -1."""
    centres, neighbors = edges
    slots = torch.arange(len(centres), device=edges.device) - torch.searchsorted(centres, centres)
    index = edges.new_full((query.shape[0] * query.shape[1], k), -1)
    return index.index_put_((centres, slots), neighbors % points.shape[1]).view(len(query), -1, k)


def _cluster_search(
    points: Tensor, query: Tensor, k: int, search: Callable[..., Tensor]
) -> RivalSearch:
    (x, batch_x), (y, batch_y) = pack(points), pack(query)
    run = functools.partial(search, x, y, batch_x=batch_x, batch_y=batch_y, batch_size=len(points))
    return RivalSearch(run, lambda edges: edges_to_index(edges, points, query, k))


def torch_cluster_search(points: Tensor, query: Tensor, k: int) -> RivalSearch:
    from torch_cluster import knn

    return _cluster_search(points, query, k, functools.partial(knn, k=k))


def torch_cluster_radius_search(
    points: Tensor, query: Tensor, k: int, radius: float
) -> RivalSearch:
    """It keeps any k of a fuller ball, which is less work than finding the nearest."""
    import torch_cluster

    search = functools.partial(torch_cluster.radius, r=radius, max_num_neighbors=k)
    return _cluster_search(points, query, k, search)


def keops_search(points: Tensor, query: Tensor, k: int) -> RivalSearch:
    from pykeops import config
    from pykeops.torch import LazyTensor

    if points.is_cuda and not config.gpu_available:  # It would read the GPU's memory from the CPU.
        raise RuntimeError("it did not find the CUDA driver and NVRTC")

    # KeOps has a faster kernel for input with no batch axis.
    clouds, queries = points.squeeze(0), query.squeeze(0)

    def run() -> Any:
        offsets = LazyTensor(queries.unsqueeze(-2)) - LazyTensor(clouds.unsqueeze(-3))
        return (offsets**2).sum(-1).argKmin(k, dim=clouds.ndim - 1)

    return RivalSearch(run, lambda index: index.view(*query.shape[:2], k), hides_memory=True)


def flashlib_search(points: Tensor, query: Tensor, k: int) -> RivalSearch:
    """Triton multiplies float32 in TF32."""
    from flashlib import flash_knn

    run = functools.partial(flash_knn, query, points, k, return_distances=False)
    return RivalSearch(run, Tensor.long, approximate=True)


def jztree_search(points: Tensor, query: Tensor, k: int) -> RivalSearch:
    """For one cloud. It has a stream of its own, so each call waits for its result."""
    # JAX would otherwise take most of the card from the other contenders.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    import jztree
    from jax import dlpack

    cloud = dlpack.from_dlpack(points[0])
    queries = None if query is points else dlpack.from_dlpack(query[0])

    def search(config: Any) -> Any:
        found = jztree.knn.knn.jit(cloud, k, part_query=queries, result="globalidx", cfg=config)
        return found.block_until_ready()

    # Its buffers have fixed sizes, which an uneven cloud can outgrow.
    _, config = jztree.run_with_fixes(search, jztree.config.KNNConfig(), verbose=False)
    run = functools.partial(search, config)
    return RivalSearch(run, lambda index: from_dlpack(index)[None].long(), hides_memory=True)
