"""Other libraries' searches, each used in its fastest way. Any of them may be absent."""

import functools
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from gtsops.io.point_data import Array

Rival = TypeVar("Rival")

# Within 3% of the best of 10 to 64 for each tree that leads, on small clouds and on sweeps.
_LEAF_SIZE = 24
_MOST_AXES_FOR_TREES = 16


@dataclass(frozen=True)
class RivalSearch:
    """`run` returns the library's own output; `to_index` makes it (B, N, k), untimed."""

    run: Callable[[], Any]
    to_index: Callable[[Any], Tensor]
    on_host: bool


def knn_searches(points: Tensor, k: int) -> tuple[dict[str, RivalSearch], list[str]]:
    """The searches that can run on `points`, by name, and notes on the others."""
    trees = {"pykdtree": _pykdtree, "napf": _napf, "SciPy": _scipy}
    makers = trees if points.shape[-1] <= _MOST_AXES_FOR_TREES else {"faiss": _faiss}
    if points.is_cuda:
        makers |= {"torch-cluster": _torch_cluster, "KeOps": _keops}
    return load({name: functools.partial(make, points, k) for name, make in makers.items()})


def radius_searches(
    points: Tensor, k: int, radius: float
) -> tuple[dict[str, RivalSearch], list[str]]:
    """As `knn_searches`. Each marks a missing neighbour by some index that is out of range."""
    makers: dict[str, Callable[..., RivalSearch]] = {
        "pykdtree": _pykdtree,
        "napf": _napf_radius,
        "SciPy": _scipy,
        "torch-cluster": _torch_cluster_radius,
    }
    return load({name: functools.partial(make, points, k, radius) for name, make in makers.items()})


def load(makers: dict[str, Callable[[], Rival]]) -> tuple[dict[str, Rival], list[str]]:
    """What each maker returns, by name, and notes on those that fail."""
    absent: list[str] = []
    loaded, notes = {}, []
    for name, make in makers.items():
        try:
            loaded[name] = make()
        except ModuleNotFoundError as error:
            absent += {error.name or name} - set(absent)
        except Exception as error:  # an extension built for another torch, say
            notes.append(f"{name} does not load: {error}")
    if absent:
        notes.append(f"Not installed: {', '.join(absent)}.")
    return loaded, notes


def _pykdtree(points: Tensor, k: int, radius: float | None = None) -> RivalSearch:
    from pykdtree.kdtree import KDTree
    from threadpoolctl import threadpool_limits

    # pykdtree has no argument for threads; it obeys the calling thread's OpenMP setting.
    threadpool_limits(torch.get_num_threads(), "openmp")

    def search(cloud: Array, _threads: int) -> Any:
        return KDTree(cloud, leafsize=_LEAF_SIZE).query(
            cloud, k, distance_upper_bound=radius, sqr_dists=True
        )

    return _host_search(points, search, lambda: threadpool_limits(1, "openmp"))


def _napf(points: Tensor, k: int) -> RivalSearch:
    from napf import KDT

    def search(cloud: Array, threads: int) -> Any:
        return KDT(cloud, leaf_size=_LEAF_SIZE, nthread=threads).knn_search(cloud, k, threads)

    return _host_search(points, search, releases_gil=False)


def _napf_radius(points: Tensor, k: int, radius: float) -> RivalSearch:
    """Whole balls. Its capped search is no quicker, and with threads leaves rows unwritten."""
    from napf import KDT

    def search(cloud: Array, threads: int) -> Any:
        tree = KDT(cloud, leaf_size=_LEAF_SIZE, nthread=threads)
        return tree.radius_search(cloud, radius**2, False, threads)

    def to_index(results: list[Any]) -> Tensor:
        rows = [[*ball, *[-1] * k][:k] for balls, _ in results for ball in balls]
        return torch.tensor(rows).view(*points.shape[:2], k)

    return replace(_host_search(points, search, releases_gil=False), to_index=to_index)


def _scipy(points: Tensor, k: int, radius: float = math.inf) -> RivalSearch:
    from scipy.spatial import cKDTree

    def search(cloud: Array, threads: int) -> Any:
        tree = cKDTree(cloud, _LEAF_SIZE, compact_nodes=False, balanced_tree=False)
        return tree.query(cloud, k, distance_upper_bound=radius, workers=threads)

    return _host_search(points, search)


def _faiss(points: Tensor, k: int) -> RivalSearch:
    import faiss

    def search(cloud: Array, threads: int) -> Any:
        faiss.omp_set_num_threads(threads)
        return faiss.knn(cloud, cloud, k)

    return _host_search(points, search)


def _host_search(
    points: Tensor,
    search: Callable[[Array, int], Any],
    start_worker: Callable[[], object] | None = None,
    *,
    releases_gil: bool = True,
) -> RivalSearch:
    """A cloud a thread where that can work, since it builds the trees in parallel too."""
    clouds = points.cpu().numpy()
    threads = torch.get_num_threads()
    # Workers start on first use, and end when the pool is collected.
    pool = ThreadPoolExecutor(threads, initializer=start_worker)

    def run() -> list[Any]:
        if releases_gil and 1 < threads <= len(clouds):
            return list(pool.map(lambda cloud: search(cloud, 1), clouds))
        return [search(cloud, threads) for cloud in clouds]

    def to_index(results: list[Any]) -> Tensor:
        index = np.stack([index for _, index in results]).astype(np.int64)
        return torch.from_numpy(index).view(*points.shape[:2], -1)

    return RivalSearch(run, to_index, on_host=True)


def pack(points: Tensor) -> tuple[Tensor, Tensor]:
    """(B, N, D) as torch-cluster takes it: rows, and the cloud of each."""
    batch, count, _ = points.shape
    return points.flatten(0, 1), torch.arange(batch, device=points.device).repeat_interleave(count)


def _torch_cluster(points: Tensor, k: int) -> RivalSearch:
    from torch_cluster import knn

    batch, count, _ = points.shape
    packed, owner = pack(points)
    run = functools.partial(knn, packed, packed, k, owner, owner, batch_size=batch)
    return RivalSearch(run, lambda edges: edges[1].view(batch, count, k) % count, on_host=False)


def _torch_cluster_radius(points: Tensor, k: int, radius: float) -> RivalSearch:
    """It keeps any k of a fuller ball, which is less work than finding the nearest."""
    import torch_cluster

    batch, count, _ = points.shape
    packed, owner = pack(points)

    def run() -> Any:
        return torch_cluster.radius(packed, packed, radius, owner, owner, k, batch_size=batch)

    def to_index(edges: Tensor) -> Tensor:
        centres, neighbors = edges.cpu()
        slots = torch.arange(len(centres)) - torch.searchsorted(centres, centres)
        index = torch.full((batch * count, k), -1).index_put_((centres, slots), neighbors % count)
        return index.view(batch, count, k)

    return RivalSearch(run, to_index, on_host=False)


def _keops(points: Tensor, k: int) -> RivalSearch:
    from pykeops.torch import LazyTensor

    # KeOps has a faster kernel for input with no batch axis.
    clouds = points.squeeze(0)

    def run() -> Any:
        offsets = LazyTensor(clouds.unsqueeze(-2)) - LazyTensor(clouds.unsqueeze(-3))
        return (offsets**2).sum(-1).argKmin(k, dim=clouds.ndim - 1)

    return RivalSearch(run, lambda index: index.view(*points.shape[:2], k), on_host=False)
