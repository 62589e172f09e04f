"""Inverse-distance interpolation: a search, a weight for each neighbour, and a weighted sum."""

import math
from typing import Any

from torch import Tensor

from gtsops import _backend
from gtsops._arguments import (
    Lengths,
    check_like_points,
    check_points,
    check_row_a_point,
    check_tensor,
    kernel_input,
    lengths_tensor,
)
from gtsops._knn import knn
from gtsops._library import define, refuse_second_derivative
from gtsops._reduce import neighbor_reduce


def interpolate(
    features: Tensor,
    points: Tensor,
    query: Tensor,
    k: int = 3,
    *,
    lengths: Lengths = None,
    query_lengths: Lengths = None,
    power: float = 1,
) -> Tensor:
    """Averages the features of each query's `k` nearest points, weighted by 1 / distance^power.

    Those of the `k` that coincide with the query share all the weight equally. A query with no
    neighbours gives zero.

    Args:
        features: `(B, N, C)`, or packed `(N, C)`.
        points: Where the features are: `(B, N, D)`, or packed `(N, D)`.
        query: `(B, M, D)`, or packed `(M, D)`.
        k: Neighbours a query.
        lengths: The number of points in each cloud.
        query_lengths: The number of queries in each cloud.
        power: The positive exponent of the distance.

    Returns:
        `(..., M, C)`, differentiable in `features`, `points` and `query`.
    """
    wide, points = kernel_input("features", features), kernel_input("points", points)
    check_tensor("query", query)
    check_points("points", points)
    check_like_points("features", wide, points)
    check_row_a_point("features", features, points)
    lengths, query_lengths = lengths_tensor(lengths), lengths_tensor(query_lengths, "query_lengths")
    index, sq_distance = knn(points, k, query, lengths=lengths, query_lengths=query_lengths)
    weights = _weights(index, sq_distance, power)
    return neighbor_reduce(
        features, index, "sum", weights, lengths=lengths, query_lengths=query_lengths
    )


def _allocate(index: Tensor, sq_distance: Tensor, power: float) -> Tensor:
    if not 0 < power < math.inf:
        raise ValueError(f"power must be positive and finite; got {power}")
    return sq_distance.new_empty(sq_distance.shape)


def _launch(kernel: str, out: Tensor, *inputs: Any) -> None:
    *tensors, power = inputs
    _backend.launch(kernel, out.device, *(tensor.contiguous() for tensor in tensors), power, out)


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    _, sq_distance, ctx.power = inputs
    ctx.save_for_backward(sq_distance, output)


_weights = define(
    "interpolation_weights(Tensor index, Tensor sq_distance, float power) -> Tensor",
    _allocate,
    lambda *arguments: _launch("inverse_distance", *arguments),
    _save,
    lambda ctx, grad: (None, _weight_gradient(*ctx.saved_tensors, grad, ctx.power), None),
)

_weight_gradient: Any = define(
    "_interpolation_gradient(Tensor sq_distance, Tensor weights, Tensor grad_weights, float power) "
    "-> Tensor",
    lambda sq_distance, *_: sq_distance.new_empty(sq_distance.shape),
    lambda *arguments: _launch("inverse_distance_gradient", *arguments),
    backward=refuse_second_derivative,
)
