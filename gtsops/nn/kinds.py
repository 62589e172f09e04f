"""Recognises torch's modules, to tell which of them a fused layer may stand in for."""

from collections.abc import Iterable, Sequence

from torch import Tensor, nn

from gtsops.nn.linear import LinearView, PointLinear

_LINEAR = (nn.Linear, PointLinear, LinearView, nn.Conv1d, nn.Conv2d)
_RISING = (nn.ReLU, nn.ReLU6, nn.Hardtanh, nn.Tanh, nn.Sigmoid, nn.SELU, nn.CELU, nn.Softsign)
ELEMENTWISE = (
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


def has_hooks(layer: nn.Module) -> bool:
    if layer._forward_hooks or layer._forward_pre_hooks:
        return True
    return len(layer._backward_hooks) + len(layer._backward_pre_hooks) > 0


def is_plain(layer: nn.Module, kinds: Sequence[type[nn.Module]]) -> bool:
    """Whether it does just what its kind does, so that it need not be called."""
    if not isinstance(layer, tuple(kinds)) or has_hooks(layer):
        return False
    return type(layer) in kinds or any(
        isinstance(layer, kind) and type(layer).forward is kind.forward for kind in kinds
    )


def is_linear(layer: nn.Module) -> bool:
    if isinstance(layer, (nn.Conv1d, nn.Conv2d)):
        pointwise = max(*layer.kernel_size, *layer.stride, layer.groups) == 1
        if not pointwise or (not isinstance(layer.padding, str) and any(layer.padding)):
            return False
    return is_plain(layer, _LINEAR)


def linear_parts(layer: nn.Module) -> tuple[Tensor, Tensor | None]:
    """The `(out, in)` weight and the bias of a linear layer or a 1 x 1 convolution."""
    if not isinstance(layer, _LINEAR) or not is_linear(layer):
        raise TypeError(f"expected a Linear or a 1 x 1 convolution, with no hooks; got {layer}")
    return layer.weight.flatten(1), layer.bias


def is_rising(layer: nn.Module) -> bool:
    if isinstance(layer, (nn.LeakyReLU, nn.ELU)):
        slope = layer.negative_slope if isinstance(layer, nn.LeakyReLU) else layer.alpha
        return slope >= 0 and is_plain(layer, ELEMENTWISE)
    return is_plain(layer, _RISING)


def is_local(layer: nn.Module) -> bool:
    """Whether each edge's result depends on that edge alone."""
    if isinstance(layer, (nn.Conv1d, nn.Conv2d)):
        return all(size == 1 for size in layer.kernel_size)
    return isinstance(layer, (*ELEMENTWISE, *_DROPOUTS, nn.PReLU))


def widest(channels: int, layers: Sequence[nn.Module]) -> int:
    """It reads no weight: a lazy one is not there yet, and a parametrised one runs code."""
    for layer in layers:
        if isinstance(layer, _LINEAR):
            width = layer.out_features if isinstance(layer, nn.Linear) else layer.out_channels
            channels = max(channels, width)
    return channels


def edge_axes(layers: Sequence[nn.Module]) -> int:
    """Of the edge tensor that these modules were written for: 4 for Conv2d, 3 for Conv1d, or 2."""
    for layer in layers:
        for module in layer.modules():
            if isinstance(module, (nn.Conv2d, nn.BatchNorm2d, nn.InstanceNorm2d)):
                return 4
            if isinstance(module, (nn.Conv1d, nn.InstanceNorm1d)):
                return 3
    kinds = {type(module) for layer in layers for module in layer.modules()}
    return 3 if nn.GroupNorm in kinds and not any(issubclass(k, nn.Linear) for k in kinds) else 2
