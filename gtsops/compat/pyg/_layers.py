"""Reads an edge network, of torch's modules or PyG's, as the list that EdgeConv can fuse."""

from collections.abc import Sequence
from typing import Any

from torch import nn

from gtsops.nn.kinds import has_hooks
from gtsops.nn.linear import LinearView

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


def linear_views(network: object) -> list[LinearView]:
    """Made ahead, because `torch.compile` cannot follow a module that is built during the call."""
    modules = network.modules() if isinstance(network, nn.Module) else ()
    return [LinearView(module) for module in modules if _pyg_name(module) == "Linear"]


def fusable_layers(network: object, views: Sequence[LinearView] = ()) -> list[nn.Module]:
    """The layers in order, or none if any is unknown or the first is not linear."""
    layers = _flatten(network, views)
    known = [layer for layer in layers if layer is not None]
    fusable = len(known) == len(layers) > 0 and isinstance(known[0], nn.Linear)
    return known if fusable else []


def _flatten(module: Any, views: Sequence[LinearView]) -> list[nn.Module | None]:
    """None stands for a part that cannot be fused."""
    kind, name = type(module), _pyg_name(module)
    # Fusing would skip hooks, and a lazy layer makes its weight in one.
    if not issubclass(kind, nn.Module) or has_hooks(module):
        return [None]
    if kind in _TORCH_LAYERS:
        return [module]
    if kind is nn.Identity or (kind is nn.Dropout and not (module.training and module.p > 0)):
        return []
    if name == "Linear":
        # A replica for another GPU, or a layer swapped in, has no view yet.
        return [view for view in views if view.source is module] or [LinearView(module)]
    if kind is nn.Sequential:
        parts = list(module)
    elif name == "BatchNorm" and not module.allow_single_element:
        parts = [module.module]
    elif name == "MLP" and not (module.training and any(p > 0 for p in module.dropout)):
        parts = _mlp_parts(module)
    else:
        return [None]
    return [layer for part in parts for layer in _flatten(part, views)]


def _pyg_name(module: object) -> str | None:
    kind = type(module)
    return kind.__name__ if kind.__module__.startswith("torch_geometric.") else None


def _mlp_parts(mlp: Any) -> list[Any]:
    parts = []
    for number, norm in enumerate(mlp.norms):
        linear = mlp.lins[number]
        parts += [linear, mlp.act, norm] if mlp.act_first else [linear, norm, mlp.act]
    if mlp.plain_last:
        parts.append(mlp.lins[-1])
    return [part for part in parts if part is not None]
