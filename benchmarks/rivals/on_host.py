"""Searches that run on the CPU, whatever the device."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gtsops.benchmarks.rivals.search import RivalSearch
from gtsops.io.point_data import Array

# Within 3% of the best of 10 to 64 for each tree that leads, on small clouds and on sweeps.
_LEAF_SIZE = 24
# With fewer points and queries in all, waking a thread costs more than it saves.
_POINTS_WORTH_THREADS = 1024


def pykdtree_search(
    points: Tensor, query: Tensor, k: int, radius: float | None = None
) -> RivalSearch:
    from pykdtree.kdtree import KDTree
    from threadpoolctl import threadpool_limits

    # pykdtree has no argument for threads; it obeys the calling thread's OpenMP setting.
    threadpool_limits(torch.get_num_threads(), "openmp")

    def search(cloud: Array, queries: Array, _threads: int) -> Any:
        return KDTree(cloud, leafsize=_LEAF_SIZE).query(
            queries, k, distance_upper_bound=radius, sqr_dists=True
        )

    return _host_search(points, query, search, lambda: threadpool_limits(1, "openmp"))


def napf_search(points: Tensor, query: Tensor, k: int) -> RivalSearch:
    from napf import KDT

    if (points == points[:, :1]).all():
        raise ValueError("its threads crash on a cloud of one repeated point")

    def search(cloud: Array, queries: Array, threads: int) -> Any:
        return KDT(cloud, leaf_size=_LEAF_SIZE, nthread=threads).knn_search(queries, k, threads)

    return _host_search(points, query, search, releases_gil=False)


def napf_radius_search(points: Tensor, query: Tensor, k: int, radius: float) -> RivalSearch:
    """Whole balls. Its capped search is no quicker, and with threads leaves rows unwritten."""
    from napf import KDT

    def search(cloud: Array, queries: Array, threads: int) -> Any:
        tree = KDT(cloud, leaf_size=_LEAF_SIZE, nthread=threads)
        return tree.radius_search(queries, radius**2, False, threads)

    def to_index(results: list[Any]) -> Tensor:
        rows = [[*ball, *[-1] * k][:k] for balls, _ in results for ball in balls]
        return torch.tensor(rows).view(*query.shape[:2], k)

    return replace(_host_search(points, query, search, releases_gil=False), to_index=to_index)


def scipy_search(points: Tensor, query: Tensor, k: int, radius: float = math.inf) -> RivalSearch:
    from scipy.spatial import cKDTree

    def search(cloud: Array, queries: Array, threads: int) -> Any:
        tree = cKDTree(cloud, _LEAF_SIZE, compact_nodes=False, balanced_tree=False)
        return tree.query(queries, k, distance_upper_bound=radius, workers=threads)

    return _host_search(points, query, search)


def faiss_search(points: Tensor, query: Tensor, k: int) -> RivalSearch:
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
