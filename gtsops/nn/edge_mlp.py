"""Runs a network's own modules on a graph's edges, storing as few of them as it can.

A norm needs only the edges' moments, and it and any rising activation after it commute with the
maximum. So the last norm, and what follows it, are applied to one edge a centre.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn

from gtsops._batches import zero_padding
from gtsops._linear import linear
from gtsops.nn.affine import BATCH_NORMS, Affine, needs_moments
from gtsops.nn.edge_values import EdgeValues
from gtsops.nn.linear import PointLinear
from gtsops.nn.norms import normalize

_LINEAR = (nn.Linear, PointLinear, nn.Conv1d, nn.Conv2d)
_RISING = (nn.ReLU, nn.ReLU6, nn.Hardtanh, nn.Tanh, nn.Sigmoid, nn.SELU, nn.CELU, nn.Softsign)
_ELEMENTWISE = (
    *_RISING,
    nn.LeakyReLU,
    nn.ELU,
    nn.Softplus,
    nn.GELU,
    nn.SiLU,
    nn.Mish,
    nn.Hardswish,
)
_DROPOUTS = (nn.Dropout, nn.Dropout1d, nn.Dropout2d)


def flatten_layers(layers: Iterable[nn.Module]) -> list[nn.Module]:
    """Opens Sequentials, and drops what does nothing."""
    flat = []
    for layer in layers:
        if isinstance(layer, nn.Sequential) and is_plain(layer, [nn.Sequential]):
            flat += flatten_layers(layer)
        elif not is_plain(layer, [nn.Identity]) and not (
            is_plain(layer, _DROPOUTS) and (layer.p == 0 or not layer.training)
        ):
            flat.append(layer)
    return flat


def is_plain(layer: nn.Module, kinds: Sequence[type[nn.Module]]) -> bool:
    """Whether it does just what its kind does, so that it need not be called."""
    hooked = layer._forward_hooks or layer._forward_pre_hooks or layer._backward_hooks
    return not hooked and any(
        isinstance(layer, kind) and type(layer).forward is kind.forward for kind in kinds
    )


def is_linear(layer: nn.Module) -> bool:
    if isinstance(layer, nn.Conv1d | nn.Conv2d):
        pointwise = all(size == 1 for size in (*layer.kernel_size, *layer.stride, layer.groups))
        if not pointwise or (not isinstance(layer.padding, str) and any(layer.padding)):
            return False
    return is_plain(layer, _LINEAR)


def linear_parts(layer: nn.Module) -> tuple[Tensor, Tensor | None]:
    """The `(out, in)` weight and the bias of a linear layer or a 1 x 1 convolution."""
    if not isinstance(layer, _LINEAR) or not is_linear(layer):
        raise TypeError(f"expected a Linear or a 1 x 1 convolution, with no hooks; got {layer}")
    return layer.weight.flatten(1), layer.bias


def is_rising(layer: nn.Module) -> bool:
    if isinstance(layer, nn.LeakyReLU | nn.ELU):
        slope = layer.negative_slope if isinstance(layer, nn.LeakyReLU) else layer.alpha
        return slope >= 0 and is_plain(layer, _ELEMENTWISE)
    return is_plain(layer, _RISING)


def _is_affine(layer: nn.Module, packed: Tensor | None) -> bool:
    """The kernel's moments are for each padded cloud, which a packed group norm cannot use."""
    return is_plain(layer, BATCH_NORMS) or (packed is None and is_plain(layer, [nn.GroupNorm]))


def max_over_edges(
    edges: EdgeValues, layers: Sequence[nn.Module], packed: Tensor | None, axes: int
) -> Tensor:
    """`(B, M, C)`, zero for a centre with no edges.

    Args:
        edges: What the first of `layers` is given.
        layers: As `flatten_layers` gives them.
        packed: The lengths, if the one cloud of `edges` is really a packed batch.
        axes: The number that the network's own edge tensor has: 4 for Conv2d, 3 for Conv1d, or 2.
    """
    body = len(layers)
    while body and is_rising(layers[body - 1]):
        body -= 1
    activations = layers[body:]
    norm = layers[body - 1] if body and _is_affine(layers[body - 1], packed) else None
    for layer in layers[: body - (norm is not None)]:
        edges = _through(edges, layer, packed, axes)

    weight = None if norm is None else norm.weight
    signs = weight.detach().sign() if isinstance(weight, Tensor) else None
    out, has_edges, moments = edges.extremes(signs, norm is not None and needs_moments(norm))
    if norm is not None:
        out = Affine.of(norm, moments).apply(out)
    for activation in activations:
        out = activation(out)
    out = out.to(edges.dtype)
    # Only the CPU can look without a wait or a graph break.
    if out.is_cpu and not torch.compiler.is_compiling() and has_edges.all():
        return out
    return zero_padding(out, has_edges)


def _through(edges: EdgeValues, layer: nn.Module, packed: Tensor | None, axes: int) -> EdgeValues:
    if is_linear(layer):
        weight, bias = linear_parts(layer)
        return edges.then(lambda values, _: linear(values, weight, bias), weight.shape[0])
    if _is_affine(layer, packed):
        moments = edges.extremes(None, True).moments if needs_moments(layer) else None
        affine = Affine.of(layer, moments)
        if edges.steps:
            return edges.then(affine.apply)
        # Still a sum of a neighbour's part and a centre's, so this is work for each point.
        if edges.v is None:
            return replace(edges, u=affine.apply(edges.u))
        return replace(edges, u=edges.u * affine.scale, v=affine.apply(edges.v))
    if is_plain(layer, _ELEMENTWISE):
        return edges.then(lambda values, _: layer(values))
    if is_plain(layer, [nn.PReLU]):
        return edges.then(lambda values, _: layer(values.flatten(0, 2)).view_as(values))
    if axes == 2 and is_plain(layer, [nn.LayerNorm]):
        return edges.then(lambda values, _: layer(values))
    return EdgeValues.stored(_call(layer, edges.whole(), edges.index, packed, axes), edges.index)


def _call(
    layer: nn.Module, edges: Tensor, index: Tensor, packed: Tensor | None, axes: int
) -> Tensor:
    """Gives any module all the `(B, M, k, C)` edges, laid out as its network would."""
    rows, valid = edges.flatten(1, 2), (index >= 0).flatten(1)[..., None]
    if is_plain(layer, [nn.GroupNorm]) and packed is not None:
        return normalize(layer, rows[0], packed * index.shape[-1], valid[0]).view_as(edges)
    if axes == 2:
        # Only the valid edges, as PyG has them. Picking them out waits for the device.
        out: Tensor = layer(rows[valid[..., 0]])
        spread: Tensor = out.new_zeros((*rows.shape[:2], out.shape[-1]))
        return spread.index_put((valid[..., 0],), out).unflatten(1, index.shape[1:])
    if not _is_local(layer):
        if packed is not None:
            raise ValueError(f"{type(layer).__name__} may mix edges, so it needs a padded batch")
        torch._assert_async(
            valid.all(), f"{type(layer).__name__} may mix edges, so index must have no padding"
        )
    result: Tensor = layer((edges if axes == 4 else rows).movedim(-1, 1)).movedim(1, -1)
    return result if axes == 4 else result.unflatten(1, index.shape[1:])


def _is_local(layer: nn.Module) -> bool:
    """Whether each edge's result depends on that edge alone."""
    if isinstance(layer, nn.Conv1d | nn.Conv2d):
        return all(size == 1 for size in layer.kernel_size)
    return isinstance(layer, (*_ELEMENTWISE, *_DROPOUTS, nn.PReLU))
