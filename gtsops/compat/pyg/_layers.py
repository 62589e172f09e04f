"""Reads an edge network, of torch's modules or PyG's, as the list that EdgeConv can fuse."""

from typing import Any

from torch import nn

# Each treats rows alike and apart, or is a BatchNorm. Subclasses may not, so types must match.
_TORCH_LAYERS = (
    nn.Linear,
    nn.BatchNorm1d,
    nn.SyncBatchNorm,
    nn.ELU,
    nn.GELU,
    nn.LeakyReLU,
    nn.ReLU,
    nn.ReLU6,
    nn.SiLU,
    nn.Sigmoid,
    nn.Tanh,
)


class _TorchLinear(nn.Linear):
    """Shares the parameters of PyG's `Linear`, which is not torch's."""

    def __init__(self, linear: Any) -> None:
        super(nn.Linear, self).__init__()  # Skips making parameters.
        self.out_features, self.in_features = linear.weight.shape
        self.weight, self.bias = linear.weight, linear.bias


def fusable_layers(network: object) -> list[nn.Module]:
    """The layers in order, or none if any is unknown or the first is not linear."""
    layers = _flatten(network)
    known = [layer for layer in layers if layer is not None]
    fusable = len(known) == len(layers) > 0 and isinstance(known[0], nn.Linear)
    return known if fusable else []


def _flatten(module: Any) -> list[nn.Module | None]:
    """None stands for a part that cannot be fused."""
    kind = type(module)
    # Fusing would skip hooks, and a lazy layer makes its weight in one.
    if not issubclass(kind, nn.Module) or module._forward_pre_hooks or module._forward_hooks:
        return [None]
    if kind in _TORCH_LAYERS:
        return [module]
    if kind is nn.Identity or (kind is nn.Dropout and not (module.training and module.p > 0)):
        return []
    if kind is nn.Sequential:
        return [layer for child in module for layer in _flatten(child)]
    name = kind.__name__ if kind.__module__.startswith("torch_geometric.") else None
    if name == "Linear":
        return [_TorchLinear(module)]
    if name == "BatchNorm" and not module.allow_single_element:
        return _flatten(module.module)
    if name == "MLP" and not (module.training and any(p > 0 for p in module.dropout)):
        return [layer for part in _mlp_parts(module) for layer in _flatten(part)]
    return [None]


def _mlp_parts(mlp: Any) -> list[Any]:
    parts = []
    for linear, norm in zip(mlp.lins, mlp.norms, strict=False):
        parts += [linear, mlp.act, norm] if mlp.act_first else [linear, norm, mlp.act]
    if mlp.plain_last:
        parts.append(mlp.lins[-1])
    return [part for part in parts if part is not None]
