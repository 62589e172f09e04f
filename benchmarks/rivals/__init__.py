"""Other libraries' searches, each used in its fastest way. Any of them may be absent."""

import functools
from collections.abc import Callable
from typing import TypeVar

from torch import Tensor

from gtsops._arguments import widen
from gtsops.benchmarks.pairs import MOST_AXES_FOR_TREES, can_score_all_pairs
from gtsops.benchmarks.rivals import on_device, on_host
from gtsops.benchmarks.rivals.on_device import edges_to_index, pack
from gtsops.benchmarks.rivals.search import RivalSearch

__all__ = ["RivalSearch", "edges_to_index", "pack"]

Rival = TypeVar("Rival")
Makers = dict[str, Callable[..., RivalSearch]]

_JZTREE_AXES = (2, 3)


def knn_searches(
    points: Tensor, k: int, query: Tensor | None = None
) -> tuple[dict[str, RivalSearch], list[str]]:
    """The searches that can run on `points`, by name, and notes on the others."""
    clouds, _, axes = points.shape
    makers: Makers = {"faiss": on_host.faiss_search}
    if axes <= MOST_AXES_FOR_TREES:
        makers = {
            "pykdtree": on_host.pykdtree_search,
            "napf": on_host.napf_search,
            "SciPy": on_host.scipy_search,
        }
    if points.is_cuda and can_score_all_pairs(points, query):
        makers["torch-cluster"] = on_device.torch_cluster_search
        makers["KeOps"] = on_device.keops_search
        makers["flashlib"] = on_device.flashlib_search
    if points.is_cuda and clouds == 1 and axes in _JZTREE_AXES:
        makers["jztree"] = on_device.jztree_search
    return _load_searches(makers, points, query, k)


def radius_searches(
    points: Tensor, k: int, radius: float, query: Tensor | None, *, whole_balls: bool
) -> tuple[dict[str, RivalSearch], list[str]]:
    """As `knn_searches`. Each marks a missing neighbour by some index that is out of range.

    `whole_balls` admits a search that lists all of each ball, which must then fit in memory.
    """
    makers: Makers = {"pykdtree": on_host.pykdtree_search, "SciPy": on_host.scipy_search}
    if points.is_cpu or can_score_all_pairs(points, query):
        makers["torch-cluster"] = on_device.torch_cluster_radius_search
    if whole_balls:
        makers["napf"] = on_host.napf_radius_search
    return _load_searches(makers, points, query, k, radius)


def _load_searches(
    makers: Makers,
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
