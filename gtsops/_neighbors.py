"""What every search returns, and the gradient of its distances."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from gtsops import _backend
from gtsops._batches import clouds_of
from gtsops._library import define, refuse_second_derivative


class Neighbors(NamedTuple):
    """Neighbours by distance, then index. A missing one has index -1 and infinite distance."""

    index: Tensor  # type: ignore[assignment]  # Shadows tuple.index.
    sq_distance: Tensor


def empty_neighbors(query: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """A registered search's outputs. Distances come first, or `torch.library.opcheck` fails."""
    shape = (*query.shape[:-1], k)
    return query.new_empty(shape), query.new_empty(shape, dtype=torch.int64)


def as_neighbors(outputs: tuple[Tensor, Tensor]) -> Neighbors:
    sq_distance, index = outputs
    return Neighbors(index, sq_distance)


def _allocate(points: Tensor, query: Tensor, *_: object) -> tuple[Tensor, Tensor]:
    return points.new_empty(points.shape), query.new_empty(query.shape)


def _compute(
    gradients: tuple[Tensor, Tensor],
    points: Tensor,
    query: Tensor,
    lengths: Tensor | None,
    query_lengths: Tensor | None,
    index: Tensor,
    grad_sq_distance: Tensor,
    manhattan: bool,
) -> None:
    _backend.launch(
        "distance_gradient",
        points.device,
        clouds_of(points, lengths),
        clouds_of(query, query_lengths),
        index.contiguous(),
        grad_sq_distance.contiguous(),
        *gradients,
        manhattan,
    )


_distance_gradient = define(
    "_distance_gradient(Tensor points, Tensor query, Tensor? lengths, Tensor? query_lengths, "
    "Tensor index, Tensor grad_sq_distance, bool manhattan) -> (Tensor, Tensor)",
    _allocate,
    _compute,
    backward=refuse_second_derivative,
)


def distance_backward(
    ctx: Any, grad_sq_distance: Tensor, manhattan: bool = False
) -> tuple[Tensor, Tensor | None]:
    """The gradients of points and query. `ctx` saved those, their lengths, and the index."""
    points, query, lengths, query_lengths, index = ctx.saved_tensors
    if query is None:
        as_neighbor, as_centre = _distance_gradient(
            points, points, lengths, lengths, index, grad_sq_distance, manhattan
        )
        return as_neighbor + as_centre, None
    grad_points, grad_query = _distance_gradient(
        points, query, lengths, query_lengths, index, grad_sq_distance, manhattan
    )
    return grad_points, grad_query
