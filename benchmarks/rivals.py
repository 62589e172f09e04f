"""Other libraries' searches, each used in its fastest way. Any of them may be absent."""

import functools
import math
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from gtsops._arguments import widen
from gtsops.io.point_data import Array

Rival = TypeVar("Rival")

# Within 3% of the best of 10 to 64 for each tree that leads, on small clouds and on sweeps.
_LEAF_SIZE = 24
MOST_AXES_FOR_TREES = 16
# With fewer points and queries in all, waking a thread costs more than it saves.
_POINTS_WORTH_THREADS = 1024


@dataclass(frozen=True)
class RivalSearch:
    """`run` returns the library's own output; `to_index` makes it (B, N, k), untimed."""

    run: Callable[[], Any]
    to_index: Callable[[Any], Tensor]
    on_host: bool


def knn_searches(
    points: Tensor, k: int, query: Tensor | None = None
) -> tuple[dict[str, RivalSearch], list[str]]:
    """The searches that can run on `points`, by name, and notes on the others."""
    trees = {"pykdtree": _pykdtree, "napf": _napf, "SciPy": _scipy}
    makers = trees if points.shape[-1] <= MOST_AXES_FOR_TREES else {"faiss": _faiss}
    if points.is_cuda:
        makers |= {"torch-cluster": _torch_cluster, "KeOps": _keops}
    return _load_searches(makers, points, query, k)


def radius_searches(
    points: Tensor, k: int, radius: float, query: Tensor | None, *, whole_balls: bool
) -> tuple[dict[str, RivalSearch], list[str]]:
    """As `knn_searches`. Each marks a missing neighbour by some index that is out of range.

    `whole_balls` admits a search that lists all of each ball, which must then fit in memory.
    """
    makers: dict[str, Callable[..., RivalSearch]] = {
        "pykdtree": _pykdtree,
        "SciPy": _scipy,
        "torch-cluster": _torch_cluster_radius,
    }
    if whole_balls:
        makers["napf"] = _napf_radius
    return _load_searches(makers, points, query, k, radius)


def _load_searches(
    makers: Mapping[str, Callable[..., RivalSearch]],
    points: Tensor,
    query: Tensor | None,
    *options: float,
) -> tuple[dict[str, RivalSearch], list[str]]:
    """No rival takes half types, so they get float32, untimed."""
    points = widen(points)
    arguments = points, points if query is None else widen(query), *options
    return load({name: functools.partial(make, *arguments) for name, make in makers.items()})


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


def _pykdtree(points: Tensor, query: Tensor, k: int, radius: float | None = None) -> RivalSearch:
    from pykdtree.kdtree import KDTree
    from threadpoolctl import threadpool_limits

    # pykdtree has no argument for threads; it obeys the calling thread's OpenMP setting.
    threadpool_limits(torch.get_num_threads(), "openmp")

    def search(cloud: Array, queries: Array, _threads: int) -> Any:
        return KDTree(cloud, leafsize=_LEAF_SIZE).query(
            queries, k, distance_upper_bound=radius, sqr_dists=True
        )

    return _host_search(points, query, search, lambda: threadpool_limits(1, "openmp"))


def _napf(points: Tensor, query: Tensor, k: int) -> RivalSearch:
    from napf import KDT

    if (points == points[:, :1]).all():
        raise ValueError("its threads crash on a cloud of one repeated point")

    def search(cloud: Array, queries: Array, threads: int) -> Any:
        return KDT(cloud, leaf_size=_LEAF_SIZE, nthread=threads).knn_search(queries, k, threads)

    return _host_search(points, query, search, releases_gil=False)


def _napf_radius(points: Tensor, query: Tensor, k: int, radius: float) -> RivalSearch:
    """Whole balls. Its capped search is no quicker, and with threads leaves rows unwritten."""
    from napf import KDT

    def search(cloud: Array, queries: Array, threads: int) -> Any:
        tree = KDT(cloud, leaf_size=_LEAF_SIZE, nthread=threads)
        return tree.radius_search(queries, radius**2, False, threads)

    def to_index(results: list[Any]) -> Tensor:
        rows = [[*ball, *[-1] * k][:k] for balls, _ in results for ball in balls]
        return torch.tensor(rows).view(*query.shape[:2], k)

    return replace(_host_search(points, query, search, releases_gil=False), to_index=to_index)


def _scipy(points: Tensor, query: Tensor, k: int, radius: float = math.inf) -> RivalSearch:
    from scipy.spatial import cKDTree

    def search(cloud: Array, queries: Array, threads: int) -> Any:
        tree = cKDTree(cloud, _LEAF_SIZE, compact_nodes=False, balanced_tree=False)
        return tree.query(queries, k, distance_upper_bound=radius, workers=threads)

    return _host_search(points, query, search)


def _faiss(points: Tensor, query: Tensor, k: int) -> RivalSearch:
    import faiss

    def search(cloud: Array, queries: Array, threads: int) -> Any:
        # faiss may share torch's OpenMP, and so this setting.
        before = faiss.omp_get_max_threads()
        faiss.omp_set_num_threads(threads)
        found = faiss.knn(queries, cloud, k)
        faiss.omp_set_num_threads(before)
        return found

    return _host_search(points, query, search)


def _host_search(
    points: Tensor,
    query: Tensor,
    search: Callable[[Array, Array, int], Any],
    start_worker: Callable[[], object] | None = None,
    *,
    releases_gil: bool = True,
) -> RivalSearch:
    """A share of the clouds a thread where that can work, since it builds trees in parallel too."""
    pairs = list(zip(points.cpu().numpy(), query.cpu().numpy(), strict=True))
    size, threads = points.shape[1] + query.shape[1], torch.get_num_threads()
    pooled = releases_gil and 1 < threads <= len(pairs)
    pooled &= size * len(pairs) >= _POINTS_WORTH_THREADS
    each = threads if size >= _POINTS_WORTH_THREADS and not pooled else 1
    shares = [
        pairs[len(pairs) * i // threads : len(pairs) * (i + 1) // threads] for i in range(threads)
    ]
    # Workers start on first use, and end when the pool is collected.
    pool = ThreadPoolExecutor(threads, initializer=start_worker)

    def search_all(share: list[tuple[Array, Array]]) -> list[Any]:
        return [search(*pair, each) for pair in share]

    def run() -> list[Any]:
        return list(chain(*pool.map(search_all, shares))) if pooled else search_all(pairs)

    def to_index(results: list[Any]) -> Tensor:
        index = np.stack([index for _, index in results]).astype(np.int64)
        return torch.from_numpy(index).view(*query.shape[:2], -1)

    return RivalSearch(run, to_index, on_host=True)


def pack(points: Tensor) -> tuple[Tensor, Tensor]:
    """(B, N, D) as torch-cluster takes it: rows, and the cloud of each."""
    batch, count, _ = points.shape
    return points.flatten(0, 1), torch.arange(batch, device=points.device).repeat_interleave(count)


def edges_to_index(edges: Tensor, points: Tensor, query: Tensor, k: int) -> Tensor:
    """Packed edges, centres first and grouped by centre, as (B, M, k) padded with -1."""
    centres, neighbors = edges.cpu()
    slots = torch.arange(len(centres)) - torch.searchsorted(centres, centres)
    index = torch.full((query.shape[0] * query.shape[1], k), -1)
    return index.index_put_((centres, slots), neighbors % points.shape[1]).view(len(query), -1, k)


def _cluster_search(
    points: Tensor, query: Tensor, k: int, search: Callable[..., Tensor]
) -> RivalSearch:
    (x, batch_x), (y, batch_y) = pack(points), pack(query)
    run = functools.partial(search, x, y, batch_x=batch_x, batch_y=batch_y, batch_size=len(points))
    return RivalSearch(run, lambda edges: edges_to_index(edges, points, query, k), on_host=False)


def _torch_cluster(points: Tensor, query: Tensor, k: int) -> RivalSearch:
    from torch_cluster import knn

    return _cluster_search(points, query, k, functools.partial(knn, k=k))


def _torch_cluster_radius(points: Tensor, query: Tensor, k: int, radius: float) -> RivalSearch:
    """It keeps any k of a fuller ball, which is less work than finding the nearest."""
    import torch_cluster

    search = functools.partial(torch_cluster.radius, r=radius, max_num_neighbors=k)
    return _cluster_search(points, query, k, search)


def _keops(points: Tensor, query: Tensor, k: int) -> RivalSearch:
    from pykeops.torch import LazyTensor

    # KeOps has a faster kernel for input with no batch axis.
    clouds, queries = points.squeeze(0), query.squeeze(0)

    def run() -> Any:
        offsets = LazyTensor(queries.unsqueeze(-2)) - LazyTensor(clouds.unsqueeze(-3))
        return (offsets**2).sum(-1).argKmin(k, dim=clouds.ndim - 1)

    return RivalSearch(run, lambda index: index.view(*query.shape[:2], k), on_host=False)
