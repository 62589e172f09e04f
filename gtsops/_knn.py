"""Exact k nearest neighbours."""

from typing import Any, Literal

from torch import Tensor

from gtsops import _backend
from gtsops._arguments import (
    Lengths,
    check_like_points,
    check_not_negative,
    check_points,
    kernel_input,
    lengths_tensor,
)
from gtsops._batches import check_lengths, check_same_clouds, clouds_of, count_clouds
from gtsops._library import define
from gtsops._neighbors import Neighbors, as_neighbors, distance_backward, empty_neighbors
from gtsops._unit_rows import unit_rows

Metric = Literal["euclidean", "manhattan", "cosine"]


def knn(
    points: Tensor,
    k: int,
    query: Tensor | None = None,
    *,
    lengths: Lengths = None,
    query_lengths: Lengths = None,
    include_self: bool = True,
    metric: Metric = "euclidean",
) -> Neighbors:
    """Finds the `k` nearest of `points` for each query, exactly, in any dimension.

    Args:
        points: `(B, N, D)`, or packed `(N, D)`.
        k: Neighbours a query. Slots that its cloud cannot fill are padding.
        query: `(B, M, D)`, or packed `(M, D)`. By default, the points themselves.
        lengths: The number of points in each cloud.
        query_lengths: The number of queries in each cloud.
        include_self: Without `query`, whether a point comes first in its own row or is left out.
        metric: `"euclidean"`, `"manhattan"`, or `"cosine"`, for 1 less the cosine of the angle.

    Returns:
        Indices and distances, `(..., M, k)`. Only Euclidean ones are squared. All are
        differentiable.
    """
    if metric not in ("euclidean", "manhattan", "cosine"):
        raise ValueError(f"metric must be 'euclidean', 'manhattan' or 'cosine'; got {metric!r}")
    points = kernel_input("points", points)
    query = None if query is None else kernel_input("query", query)
    lengths, query_lengths = lengths_tensor(lengths), lengths_tensor(query_lengths, "query_lengths")
    if metric == "cosine":
        # Before the shapes change, so that an error names the caller's.
        allocate_search(points, query, lengths, query_lengths, 0)
        points, query = unit_rows(points), None if query is None else unit_rows(query)
    index, distance = as_neighbors(
        _knn(points, query, lengths, query_lengths, k, include_self, metric == "manhattan")
    )
    # Unlike 1 less a product, half the squared chord keeps small angles.
    return Neighbors(index, distance / 2 if metric == "cosine" else distance)


def allocate_search(
    points: Tensor,
    query: Tensor | None,
    lengths: Tensor | None,
    query_lengths: Tensor | None,
    k: int,
    *_: bool,
) -> tuple[Tensor, Tensor]:
    check_points("points", points)
    check_lengths("lengths", lengths, points.shape[:-1], points.device)
    check_not_negative("k", k)
    if query is None:
        if query_lengths is not None:
            raise ValueError("query_lengths was given without a query")
        return empty_neighbors(points, k)

    check_points("query", query, dims=points.shape[-1])
    check_like_points("query", query, points)
    if query.shape[:-2] != points.shape[:-2]:
        raise ValueError(
            f"query must be batched as points is, {tuple(points.shape)}; got {tuple(query.shape)}"
        )
    check_lengths("query_lengths", query_lengths, query.shape[:-1], points.device)
    check_same_clouds(
        count_clouds(points.shape[:-1], lengths), count_clouds(query.shape[:-1], query_lengths)
    )
    return empty_neighbors(query, k)


def _compute(
    outputs: tuple[Tensor, Tensor],
    points: Tensor,
    query: Tensor | None,
    lengths: Tensor | None,
    query_lengths: Tensor | None,
    k: int,
    include_self: bool,
    manhattan: bool,
) -> None:
    clouds = clouds_of(points, lengths)
    queries = clouds if query is None else clouds_of(query, query_lengths)
    neighbors = as_neighbors(outputs)
    _backend.launch(
        "knn", points.device, clouds, queries, query is None, include_self, neighbors, manhattan
    )


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.manhattan = inputs[-1]
    ctx.save_for_backward(*inputs[:4], as_neighbors(output).index)


def _backward(ctx: Any, grad_sq_distance: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
    return *distance_backward(ctx, grad_sq_distance, ctx.manhattan), *[None] * 5


_knn = define(
    "knn(Tensor points, Tensor? query, Tensor? lengths, Tensor? query_lengths, SymInt k, "
    "bool include_self, bool manhattan) -> (Tensor, Tensor)",
    allocate_search,
    _compute,
    _save,
    _backward,
)
