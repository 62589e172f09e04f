"""DGCNN's EdgeConv and GTS-CNN's ARPE, which seldom store a tensor with a row for each edge."""

from collections import OrderedDict
from collections.abc import Callable, Iterable, Sequence
from functools import partial

import torch
from torch import Tensor, nn

from gtsops._arguments import (
    Lengths,
    can_look_at,
    check_row_a_point,
    check_tensor,
    lengths_tensor,
    result_type,
    widen,
)
from gtsops._batches import move_lengths, real_rows, zero_padding
from gtsops._edges import check_edges
from gtsops._group import group
from gtsops._linear import linear
from gtsops._unused import is_finite, without_unused
from gtsops.nn.edge_mlp import max_over_edges
from gtsops.nn.edge_values import own_slots
from gtsops.nn.kinds import (
    edge_axes,
    flatten_layers,
    has_hooks,
    is_linear,
    is_plain,
    linear_parts,
    widest,
)
from gtsops.nn.norms import NormKind, make_norm

__all__ = ["ARPE", "EdgeConv", "edge_conv", "edge_max"]

_LEAKY_RELU = partial(nn.LeakyReLU, 0.2)
# With no more values than this on all the edges, the fewest calls win, and nothing is fused.
_MOST_VALUES_UNFUSED = 1 << 17
_USUAL_KINDS = (nn.BatchNorm2d, nn.GroupNorm, nn.ReLU, nn.LeakyReLU)


def edge_conv(
    features: Tensor,
    index: Tensor,
    layers: Iterable[nn.Module],
    *,
    lengths: Lengths = None,
    centre_first: bool = False,
) -> Tensor:
    """The maximum over each point's neighbours j of `layers([x_j - x_i, x_i])`.

    Args:
        features: `(B, N, C)`, or packed `(N, C)`.
        index: `(..., N, k)`, as the searches return it.
        layers: Modules in order, the first of which takes `2 C` channels.
        lengths: The number of points in each cloud.
        centre_first: Whether they take `[x_i, x_j - x_i]` instead, as in PyG.

    Returns:
        `(..., N, out)`, zero for padding and for a point with no neighbours.
    """
    lengths, layers = lengths_tensor(lengths), flatten_layers(layers)
    _check(features, index)
    check_row_a_point("index", index, features)
    if lengths is None and _is_tiny_and_usual(features, index, layers):
        return _unfused(features, index, layers, centre_first)
    real = real_rows(lengths, features.shape[:-1], features.device)
    if lengths is not None and real is not None:
        features, index = zero_padding(features, real), index.where(real, -1)
        within = index < move_lengths(lengths, index.device)[:, None, None]
        torch._assert_async(within.all(), "index must hold points of each row's own cloud, or -1")
    features = without_unused(features, index, are_centres=True)

    axes, dtype = edge_axes(layers), result_type(features)
    if not layers or not is_linear(layers[0]):
        edges = _edge_inputs(features, group(features, index), centre_first)
        rows = edges.flatten(-3, -2)
        return max_over_edges(rows, None, own_slots(index), layers, edges.dtype, axes, lengths)

    weight, bias = linear_parts(layers[0])
    _check_weight(weight, features)
    # In half precision, the difference of two products would lose the offset between neighbours.
    with torch.autocast(features.device.type, enabled=False):
        features, (for_offset, for_centre) = widen(features), widen(weight).chunk(2, 1)
        if centre_first:
            for_offset, for_centre = for_centre, for_offset
        u = linear(features, for_offset)
        v = linear(features, for_centre - for_offset, None if bias is None else widen(bias))
    return max_over_edges(u, v, index, layers[1:], dtype, axes, lengths)


def _edge_inputs(features: Tensor, neighbors: Tensor, centre_first: bool) -> Tensor:
    centres = features[..., None, :].expand_as(neighbors)
    halves = neighbors - centres, centres
    return torch.cat(halves[::-1] if centre_first else halves, -1)


def _is_tiny_and_usual(features: Tensor, index: Tensor, layers: list[nn.Module]) -> bool:
    """A full batch on the CPU, in full precision, and layers like DGCNN's that fit it."""
    if not can_look_at(features) or index.dim() != 3 or torch.is_autocast_enabled("cpu"):
        return False
    if index.numel() < 2 or not layers or not isinstance(first := layers[0], nn.Conv2d):
        return False
    if index.numel() * widest(2 * features.shape[-1], layers) > _MOST_VALUES_UNFUSED:
        return False
    if not all(map(_is_usual, layers)):
        return False
    _check_weight(weight := first.weight, features)
    lowest, highest = map(int, index.aminmax())
    is_full = lowest >= 0 and highest < features.shape[1]
    return is_full and weight.dtype == features.dtype == widen(features).dtype


def _is_usual(layer: nn.Module) -> bool:
    if type(layer) is nn.Conv2d:
        return is_linear(layer)
    return type(layer) in _USUAL_KINDS and not has_hooks(layer)


def _unfused(
    features: Tensor, index: Tensor, layers: list[nn.Module], centre_first: bool
) -> Tensor:
    rows = index.long().flatten(1)[..., None].expand(-1, -1, features.shape[-1])
    neighbors = features.gather(1, rows).view(*index.shape, -1)
    edges = _edge_inputs(features, neighbors, centre_first).permute(0, 3, 1, 2)
    for layer in layers:
        edges = layer(edges)
    return edges.permute(0, 2, 3, 1).max(2).values


def edge_max(
    neighbor_part: Tensor,
    centre_part: Tensor,
    index: Tensor,
    layers: Iterable[nn.Module],
    *,
    lengths: Lengths = None,
) -> Tensor:
    """The maximum over each centre's neighbours j of `layers(neighbor_part[j] + centre_part[i])`.

    This is `edge_conv` after its first linear map, for edges of other kinds.

    Args:
        neighbor_part: `(B, N, C)`, or packed `(N, C)`.
        centre_part: `(B, M, C)`, or packed `(M, C)`.
        index: `(..., M, k)`.
        layers: Modules in order.
        lengths: The number of centres in each cloud.
    """
    lengths, layers = lengths_tensor(lengths), flatten_layers(layers)
    _check(neighbor_part, index)
    check_tensor("centre_part", centre_part)
    shape = (*index.shape[:-1], neighbor_part.shape[-1])
    if centre_part.shape != shape:
        raise ValueError(f"centre_part must have shape {shape}; got {tuple(centre_part.shape)}")
    real = real_rows(lengths, index.shape[:-1], index.device)
    if real is not None:
        centre_part, index = zero_padding(centre_part, real), index.where(real, -1)
    u = widen(without_unused(neighbor_part, index))
    if not is_finite(centre_part):
        centre_part = zero_padding(centre_part, (index >= 0).any(-1, keepdim=True))
    v, dtype = centre_part.to(u), result_type(neighbor_part)
    return max_over_edges(u, v, index, layers, dtype, edge_axes(layers), lengths)


def _check(features: Tensor, index: Tensor) -> None:
    check_tensor("features", features)
    check_tensor("index", index)
    check_edges(features, index, None, None)


def _check_weight(weight: Tensor, features: Tensor) -> None:
    if weight.shape[1] != 2 * features.shape[-1]:
        raise ValueError(
            f"features must have {weight.shape[1] / 2:g} channels, which come last; "
            f"got shape {tuple(features.shape)}"
        )
    if widen(weight).dtype != widen(features[..., :0]).dtype:
        raise TypeError(f"features must be {weight.dtype}, as the layer is; got {features.dtype}")


class EdgeConv(nn.Module):
    """DGCNN's layer: `edge_conv` with modules of its own, called as `(features, index)`.

    Its keys are those of DGCNN's `Sequential(Conv2d, BatchNorm2d, LeakyReLU, ...)`.

    Args:
        in_channels: Features in.
        out_channels: Features out, or a list of widths for a deeper edge MLP.
        norm: `"batch"`, `"group"` or `None`.
        activation: Makes the module that follows each norm, or is `None`.
        bias: Whether the linear maps have one. By default, only if there is no batch norm.
    """

    centre_first = False

    def __init__(
        self,
        in_channels: int,
        out_channels: int | Sequence[int],
        norm: NormKind = "batch",
        activation: Callable[[], nn.Module] | None = _LEAKY_RELU,
        bias: bool | None = None,
    ) -> None:
        super().__init__()
        if isinstance(activation, nn.Module):
            raise TypeError(f"activation must make a module, as nn.ReLU does; got {activation}")
        widths = list(out_channels) if isinstance(out_channels, Iterable) else [out_channels]
        if min([in_channels, *widths]) < 1 or not widths:
            raise ValueError(f"channels must be positive; got {in_channels} and {out_channels}")
        bias = norm != "batch" if bias is None else bias
        layers: list[nn.Module] = []
        for before, after in zip([2 * in_channels, *widths], widths, strict=False):
            layers.append(nn.Conv2d(before, after, 1, bias=bias))
            if norm is not None:
                layers.append(nn.BatchNorm2d(after) if norm == "batch" else make_norm(norm, after))
            if activation is not None:
                layers.append(activation())
        for number, layer in enumerate(layers):
            self.add_module(str(number), layer)

    @classmethod
    def from_sequential(cls, block: nn.Sequential) -> "EdgeConv":
        """Wraps the very modules of `block`, under the same names, so checkpoints fit both."""
        if not isinstance(block, nn.Sequential):
            raise TypeError(f"block must be a torch.nn.Sequential; got {type(block).__name__}")
        if not is_plain(block, [nn.Sequential]):
            raise TypeError(
                "block has hooks or a forward of its own, which a fused layer would skip; "
                "nn.Sequential(block) is called whole, on all the edges"
            )
        layer = cls.__new__(cls)
        nn.Module.__init__(layer)
        layer._modules, layer.training = OrderedDict(block._modules), block.training
        return layer

    def forward(self, features: Tensor, index: Tensor, *, lengths: Lengths = None) -> Tensor:
        # children() would skip a module that is used twice.
        layers = [layer for layer in self._modules.values() if layer is not None]
        return edge_conv(features, index, layers, lengths=lengths, centre_first=self.centre_first)


class ARPE(EdgeConv):
    """GTS-CNN's absolute and relative position embedding: the maximum of MLP([x_i, x_j - x_i]).

    It is `EdgeConv` with the centre first, and by default with group norm and ReLU.
    """

    centre_first = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int | Sequence[int],
        norm: NormKind = "group",
        activation: Callable[[], nn.Module] | None = nn.ReLU,
        bias: bool | None = None,
    ) -> None:
        super().__init__(in_channels, out_channels, norm, activation, bias)
