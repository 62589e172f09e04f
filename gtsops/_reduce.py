"""Reductions over neighbours that never copy their features."""

from typing import Any

from torch import Tensor

from gtsops import _backend
from gtsops._arguments import Lengths, check_tensor, kernel_input, lengths_tensor
from gtsops._edges import EDGES, check_edges, check_on_device_of_features, edge_batches
from gtsops._library import define, refuse_second_derivative

# In the order of `Reduction` in csrc/reduce/op.h.
REDUCTIONS = ("max", "min", "sum", "mean")


def neighbor_reduce(
    features: Tensor,
    index: Tensor,
    reduce: str = "max",
    weights: Tensor | None = None,
    *,
    lengths: Lengths = None,
    query_lengths: Lengths = None,
) -> Tensor:
    """Reduces the features that each row of `index` lists, channel by channel.

    A row with no neighbours gives zero, and NaN propagates. The gradient of a tied maximum or
    minimum goes to the first of the tied slots.

    Args:
        features: `(B, N, C)`, or packed `(N, C)`.
        index: `(B, M, k)`, or packed `(M, k)`, as the searches return it.
        reduce: `"max"`, `"min"`, `"sum"` or `"mean"`, which divides by the number of neighbours.
        weights: Shaped as `index`. Each neighbour's features are first multiplied by its weight.
        lengths: The number of real rows of `features` in each cloud.
        query_lengths: The same for `index`. By default all its rows count.

    Returns:
        `(..., M, C)`, differentiable in `features` and `weights`.
    """
    check_tensor("index", index)
    reduced: Tensor = _reduce(
        kernel_input("features", features),
        index,
        lengths_tensor(lengths),
        lengths_tensor(query_lengths, "query_lengths"),
        None if weights is None else kernel_input("weights", weights),
        reduce,
    )
    return reduced.to(features.dtype)


def _allocate(
    features: Tensor,
    index: Tensor,
    lengths: Tensor | None,
    query_lengths: Tensor | None,
    weights: Tensor | None,
    reduce: str,
) -> Tensor:
    check_edges(features, index, lengths, query_lengths)
    if reduce not in REDUCTIONS:
        raise ValueError(f"reduce must be one of {', '.join(REDUCTIONS)}; got {reduce!r}")
    if weights is not None:
        if weights.dtype != features.dtype:
            raise TypeError(
                f"weights must have the precision of features, {features.dtype}; "
                f"got {weights.dtype} (half types count as float32)"
            )
        check_on_device_of_features("weights", weights, features)
        if weights.shape != index.shape:
            raise ValueError(
                f"weights must have the shape of index, {tuple(index.shape)}; "
                f"got {tuple(weights.shape)}"
            )
    return features.new_empty((*index.shape[:-1], features.shape[-1]))


def _launch(kernel: str, terms: tuple[Any, ...], *tensors: Tensor) -> None:
    features, index, lengths, query_lengths, weights, reduce = terms
    clouds, queries = edge_batches(features.shape[:-1], index, lengths, query_lengths)
    _backend.launch(
        kernel,
        features.device,
        (features.contiguous(), clouds),
        queries,
        index.long().contiguous(),
        features.new_empty(0) if weights is None else weights.contiguous(),
        REDUCTIONS.index(reduce),
        *tensors,
    )


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:5])
    ctx.reduce = inputs[5]


def _backward(ctx: Any, grad_out: Tensor) -> tuple[Tensor | None, ...]:
    wanted = ctx.needs_input_grad[0], ctx.needs_input_grad[4]
    grads = _reduce_gradient(*ctx.saved_tensors, ctx.reduce, grad_out, *wanted)
    grad_features, grad_weights = (g if w else None for g, w in zip(grads, wanted, strict=True))
    return grad_features, None, None, None, grad_weights, None


def _allocate_gradients(features: Tensor, index: Tensor, *rest: Any) -> tuple[Tensor, Tensor]:
    of_features, of_weights = rest[-2:]
    return (
        features.new_empty(features.shape if of_features else 0),
        features.new_empty(index.shape if of_weights else 0),
    )


_TERMS = f"{EDGES}, Tensor? weights, str reduce"

_reduce = define(
    f"neighbor_reduce({_TERMS}) -> Tensor",
    _allocate,
    lambda out, *terms: _launch("reduce", terms, out),
    _save,
    _backward,
)

_reduce_gradient = define(
    f"_reduce_gradient({_TERMS}, Tensor grad_out, bool of_features, bool of_weights) "
    "-> (Tensor, Tensor)",
    _allocate_gradients,
    lambda grads, *inputs: _launch("reduce_gradient", inputs[:6], inputs[6].contiguous(), *grads),
    backward=refuse_second_derivative,
)
