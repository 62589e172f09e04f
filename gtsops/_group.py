"""Gathers each neighbour's features. It is linear, so it has derivatives of every order."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from gtsops import _backend
from gtsops._arguments import Lengths, check_tensor, lengths_tensor, refuse_tangent, widen
from gtsops._edges import EDGES, check_edges, edge_batches
from gtsops._library import define


def group(
    features: Tensor, index: Tensor, *, lengths: Lengths = None, query_lengths: Lengths = None
) -> Tensor:
    """Gathers the features that `index` lists, with zeros where it is -1.

    Args:
        features: `(B, N, C)`, or packed `(N, C)`.
        index: `(B, M, k)`, or packed `(M, k)`, as the searches return it.
        lengths: The number of real rows of `features` in each cloud.
        query_lengths: The same for `index`. By default all its rows count.

    Returns:
        `(..., M, k, C)`, differentiable in `features`.
    """
    refuse_tangent("features", features)
    check_tensor("index", index)
    grouped: Tensor = _group(
        features, index, lengths_tensor(lengths), lengths_tensor(query_lengths, "query_lengths")
    )
    return grouped


def _allocate(features: Tensor, index: Tensor, *lengths: Tensor | None) -> Tensor:
    check_edges(features, index, *lengths)
    return features.new_empty((*index.shape, features.shape[-1]))


def _compute(grouped: Tensor, features: Tensor, index: Tensor, *lengths: Tensor | None) -> None:
    clouds, queries = edge_batches(features.shape[:-1], index, *lengths)

    def copy(source: Tensor, target: Tensor) -> Tensor:
        fields = (source.contiguous(), clouds), queries, index.long().contiguous(), target
        _backend.launch("group", features.device, *fields)
        return target

    if features.element_size() > 2:
        copy(features, grouped)
    elif features.shape[-1] % 2 == 0 and features.numel() and grouped.numel():
        # The kernel only copies, so a pair of half numbers can pass as one float32.
        aligned = features.clone(memory_format=torch.contiguous_format).flatten()
        pairs = aligned.view(torch.float32).view(*features.shape[:-1], -1)
        copy(pairs, grouped.view(torch.float32))
    else:
        grouped.copy_(copy(features.float(), torch.empty_like(grouped, dtype=torch.float32)))


def _compute_transpose(sums: Tensor, grouped: Tensor, index: Tensor, *rest: Any) -> None:
    batches = edge_batches(sums.shape[:-1], index, *rest[:2])
    grouped = widen(grouped).contiguous()
    wide = sums if sums.dtype == grouped.dtype else torch.empty_like(sums, dtype=grouped.dtype)
    _backend.launch("ungroup", sums.device, *batches, index.long().contiguous(), grouped, wide)
    if wide is not sums:
        sums.copy_(wide)


def _save(ctx: Any, inputs: Sequence[Any], output: Tensor) -> None:
    ctx.shape = inputs[0].shape
    ctx.save_for_backward(*inputs[1:4])


_group = define(
    f"group({EDGES}) -> Tensor",
    _allocate,
    _compute,
    _save,
    lambda ctx, grad: (_ungroup(grad, *ctx.saved_tensors, ctx.shape), None, None, None),
)

_ungroup: Any = define(
    f"_ungroup({EDGES}, SymInt[] shape) -> Tensor",
    lambda grouped, *rest: grouped.new_empty(rest[-1]),
    _compute_transpose,
    _save,
    lambda ctx, grad: (_group(grad, *ctx.saved_tensors), None, None, None, None),
)
