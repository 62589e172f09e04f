"""Exact search within a radius."""

import math
from typing import Any

import torch
from torch import Tensor

from gtsops import _backend
from gtsops._arguments import Lengths, kernel_input, lengths_tensor
from gtsops._batches import clouds_of
from gtsops._knn import allocate_search
from gtsops._library import define
from gtsops._neighbors import Neighbors, as_neighbors, distance_backward


def radius_neighbors(
    points: Tensor,
    radius: float,
    k: int | None = None,
    query: Tensor | None = None,
    *,
    lengths: Lengths = None,
    query_lengths: Lengths = None,
    include_self: bool = True,
    order: str = "distance",
) -> Neighbors:
    """Finds the points strictly within `radius` of each query, exactly, in any dimension.

    Args:
        points: `(B, N, D)`, or packed `(N, D)`.
        radius: The size of the ball, from zero to infinity.
        k: The most neighbours to keep. By default all are kept, in as many slots as the fullest
            row needs; finding that number waits for the device.
        query: `(B, M, D)`, or packed `(M, D)`. By default, the points themselves.
        lengths: The number of points in each cloud.
        query_lengths: The number of queries in each cloud.
        include_self: Without `query`, whether a point is in its own row.
        order: `"distance"` keeps the nearest, as `knn` orders them. `"index"` keeps those of
            lowest index, in ascending order, as PointNet++ does.

    Returns:
        Indices and squared distances, `(..., M, k)`. The distances are differentiable.
    """
    if order not in ("distance", "index"):
        raise ValueError(f"order must be 'distance' or 'index'; got {order!r}")
    points = kernel_input("points", points)
    query = None if query is None else kernel_input("query", query)
    rest = (
        lengths_tensor(lengths),
        lengths_tensor(query_lengths, "query_lengths"),
        include_self,
        radius,
    )
    if k is None:
        k = _fullest_ball(points.detach(), None if query is None else query.detach(), *rest).item()
        torch._check(k >= 0)
    return as_neighbors(_radius(points, query, *rest, k, order == "index"))


def _allocate(*arguments: Any) -> tuple[Tensor, Tensor]:
    points, query, lengths, query_lengths, _, radius, k, _ = arguments
    if not radius >= 0:
        raise ValueError(f"radius must not be negative or NaN; got {radius}")
    return allocate_search(points, query, lengths, query_lengths, k)


def _launch(
    kernel: str,
    points: Tensor,
    query: Tensor | None,
    lengths: Tensor | None,
    query_lengths: Tensor | None,
    *fields: object,
) -> None:
    clouds = clouds_of(points, lengths)
    queries = clouds if query is None else clouds_of(query, query_lengths)
    _backend.launch(kernel, points.device, clouds, queries, query is None, *fields)


def _compute(outputs: tuple[Tensor, Tensor], *arguments: Any) -> None:
    *balls, radius, _, by_index = arguments
    neighbors = as_neighbors(outputs)
    if radius > 0:
        _launch("radius_search", *balls, radius, by_index, neighbors)
    else:
        neighbors.index.fill_(-1)
        neighbors.sq_distance.fill_(math.inf)


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.save_for_backward(*inputs[:4], as_neighbors(output).index)


def _backward(ctx: Any, grad_sq_distance: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
    return *distance_backward(ctx, grad_sq_distance), *(None,) * 6


def _allocate_width(*balls: Any) -> Tensor:
    _, index = _allocate(*balls, 0, False)
    return index.new_empty(())


def _compute_width(width: Tensor, *balls: Any) -> None:
    points, query, *_, radius = balls
    counts = width.new_empty((points if query is None else query).shape[:-1])
    if radius > 0 and counts.numel():
        _launch("radius_count", *balls, counts)
        width.copy_(counts.amax())
    else:
        width.zero_()


_BALLS = (
    "Tensor points, Tensor? query, Tensor? lengths, Tensor? query_lengths, bool include_self, "
    "float radius"
)

_radius = define(
    f"radius_neighbors({_BALLS}, SymInt k, bool by_index) -> (Tensor, Tensor)",
    _allocate,
    _compute,
    _save,
    _backward,
)

_fullest_ball = define(f"_fullest_ball({_BALLS}) -> Tensor", _allocate_width, _compute_width)
