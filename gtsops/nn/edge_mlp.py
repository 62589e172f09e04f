"""Runs a network's own modules on a graph's edges, storing as few of them as it can.

A norm needs only the edges' moments, and it and any rising activation after it commute with the
maximum. So the last norm, and what follows it, are applied to one edge a centre.
"""

from collections.abc import Sequence
from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gtsops._arguments import can_look_at, is_recording
from gtsops._batches import zero_padding
from gtsops._edge_extremes import fill_lanes
from gtsops._linear import linear
from gtsops.nn.affine import BATCH_NORMS, Affine, needs_moments
from gtsops.nn.edge_values import EdgeValues
from gtsops.nn.kinds import (
    ELEMENTWISE,
    is_linear,
    is_local,
    is_plain,
    is_rising,
    linear_parts,
    widest,
)
from gtsops.nn.norms import normalize

# Values on all the edges, at the widest layer. Up to 32 MiB, keeping each layer's for the backward
# pass is several times quicker than computing them again.
_MOST_VALUES_KEPT = 1 << 23


def _is_affine(layer: nn.Module, packed: Tensor | None, axes: int) -> bool:
    """A group norm is over each padded cloud, unless it is given rows, and so each edge alone."""
    over_clouds = packed is None and axes > 2 and is_plain(layer, [nn.GroupNorm])
    return over_clouds or is_plain(layer, BATCH_NORMS)


def max_over_edges(
    u: Tensor,
    v: Tensor | None,
    index: Tensor,
    layers: Sequence[nn.Module],
    dtype: torch.dtype,
    axes: int,
    lengths: Tensor | None = None,
) -> Tensor:
    """The maximum of `layers(u[index] + v)` for each centre, or zero if it has no edges.

    Args:
        u: `(B, N, C)`, or packed `(N, C)`.
        v: `(..., M, C)`.
        index: `(..., M, k)`, with -1 throughout its padding rows.
        layers: As `flatten_layers` gives them.
        dtype: Of what the layers are given, and of the result.
        axes: As `edge_axes` gives it.
        lengths: The number of centres in each cloud.
    """
    if index.dim() == 3:
        return _pool(EdgeValues(u, v, index, dtype), layers, None, axes)
    edges = EdgeValues(u[None], None if v is None else v[None], index[None], dtype)
    return _pool(edges, layers, lengths, axes).squeeze(0)


def _pool(
    edges: EdgeValues, layers: Sequence[nn.Module], packed: Tensor | None, axes: int
) -> Tensor:
    """`packed` is the lengths, if the one cloud of `edges` is really a packed batch."""
    body = len(layers)
    while body and is_rising(layers[body - 1]):
        body -= 1
    activations = layers[body:]
    norm = layers[body - 1] if body and _is_affine(layers[body - 1], packed, axes) else None
    inner, is_full = layers[: body - (norm is not None)], False
    if inner and not is_recording() and edges.u.requires_grad:
        keeps = 0 < edges.index.numel() * widest(edges.u.shape[-1], layers) <= _MOST_VALUES_KEPT
        is_full = keeps and can_look_at(edges.index) and int(edges.index.min()) >= 0
        edges = replace(edges, keeps=keeps)
    last = inner[-1] if inner and is_linear(inner[-1]) else None
    for layer in inner[: len(inner) - (last is not None)]:
        edges = _through(edges, layer, packed, axes, is_full)
    channels = None
    if last is not None:
        # The kernel takes whole vectors of channels. Padding the weight saves padding the edges.
        projection, bias = linear_parts(last)
        channels, bias = len(projection), None if bias is None else fill_lanes(bias)
        edges = _project(edges, fill_lanes(projection.T).T, bias)

    weight = None if norm is None else norm.weight
    signs = weight.detach().sign() if isinstance(weight, Tensor) else None
    extremes = edges.extremes(signs, norm is not None and needs_moments(norm))
    out, has_edges, moments = extremes.narrowed(channels)
    if norm is not None:
        out = Affine.of(norm, moments).apply(out)
    for activation in activations:
        out = activation(out)
    out = out.to(edges.dtype)
    if can_look_at(out) and has_edges.all():
        return out
    return zero_padding(out, has_edges)


def _project(edges: EdgeValues, weight: Tensor, bias: Tensor | None) -> EdgeValues:
    return edges.then(lambda values, _: linear(values, weight, bias), weight.shape[0])


def _call_norm(norm: nn.Module, edges: Tensor) -> Tensor:
    """On `(B, M, k, C)` edges that are all valid."""
    if isinstance(norm, nn.GroupNorm):
        return normalize(norm, edges.flatten(1, 2), None, None).view_as(edges)
    spare_axes = 2 * isinstance(norm, nn.BatchNorm2d) + 3 * isinstance(norm, nn.BatchNorm3d)
    normal: Tensor = norm(edges.reshape(-1, edges.shape[-1], *[1] * spare_axes))
    return normal.view_as(edges)


def _through(
    edges: EdgeValues, layer: nn.Module, packed: Tensor | None, axes: int, is_full: bool
) -> EdgeValues:
    """`is_full` says that every slot is known to hold an edge."""
    if is_linear(layer):
        return _project(edges, *linear_parts(layer))
    if _is_affine(layer, packed, axes):
        # torch's own refuses a lone row, and its SyncBatchNorm a CPU.
        is_usual = is_full and edges.index.numel() > 1 and not isinstance(layer, nn.SyncBatchNorm)
        if edges.is_kept and is_usual:
            return edges.then(lambda values, _: _call_norm(layer, values))
        moments = edges.extremes(None, True).moments if needs_moments(layer) else None
        return edges.mapped(Affine.of(layer, moments))
    if is_plain(layer, ELEMENTWISE):
        return edges.then(lambda values, _: layer(values))
    # A step runs again in the backward pass, when the module may hold other parameters.
    if isinstance(layer, nn.PReLU) and is_plain(layer, [nn.PReLU]):
        slopes = layer.weight
        return edges.then(lambda values, _: F.prelu(values.flatten(0, 2), slopes).view_as(values))
    if axes == 2 and isinstance(layer, nn.LayerNorm) and is_plain(layer, [nn.LayerNorm]):
        settings = layer.normalized_shape, layer.weight, layer.bias, layer.eps
        return edges.then(lambda values, _: F.layer_norm(values, *settings))
    return EdgeValues.stored(_call(layer, edges.whole(), edges.index, packed, axes), edges.index)


def _call(
    layer: nn.Module, edges: Tensor, index: Tensor, packed: Tensor | None, axes: int
) -> Tensor:
    """Gives any module all the `(B, M, k, C)` edges, laid out as its network would."""
    rows, valid = edges.flatten(1, 2), (index >= 0).flatten(1)[..., None]
    if axes > 2 and isinstance(layer, nn.GroupNorm) and is_plain(layer, [nn.GroupNorm]):
        assert packed is not None
        return normalize(layer, rows[0], packed * index.shape[-1], valid[0]).view_as(edges)
    if axes == 2 or isinstance(layer, BATCH_NORMS):
        # Only the valid edges, as PyG has them. Picking them out waits for the device.
        out: Tensor = layer(rows[valid[..., 0]][(..., *[None] * (axes - 2))]).flatten(1)
        spread: Tensor = out.new_zeros((*rows.shape[:2], out.shape[-1]))
        return spread.index_put((valid[..., 0],), out).view(*index.shape, out.shape[-1])
    if not is_local(layer):
        if packed is not None:
            raise ValueError(f"{type(layer).__name__} may mix edges, so it needs a padded batch")
        torch._assert_async(
            valid.all(), f"{type(layer).__name__} may mix edges, so index must have no padding"
        )
    result: Tensor = layer((edges if axes == 4 else rows).movedim(-1, 1)).movedim(1, -1)
    if result.shape[:-1] != (edges if axes == 4 else rows).shape[:-1]:
        raise ValueError(f"each module must give a value for every edge, but {layer} does not")
    return result if axes == 4 else result.unflatten(1, index.shape[1:])
