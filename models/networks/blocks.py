"""What all the networks are made of."""

from collections.abc import Callable, Collection, Sequence
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gtsops._arguments import check_tensor
from gtsops._linear import linear
from gtsops.nn import ShellLinear
from gtsops.nn.linear import PointLinear
from gtsops.nn.norms import NormKind, make_norm, normalize
from gtsops.nn.pooling import global_max

Activation = Callable[[], nn.Module]
RELU: Activation = nn.ReLU
LEAKY_RELU: Activation = partial(nn.LeakyReLU, 0.2)


class Network(nn.Module):
    """Called as `(points, **inputs)`, with `(B, N, 3)` points. Gives logits, classes last."""

    @property
    def inputs(self) -> tuple[str, ...]:
        """The keywords that it uses."""
        return ()


class MLP(nn.Sequential):
    """Linear, norm and activation for each width, on `(B, N, C)`, or with batch norm `(B, C)`."""

    def __init__(
        self, channels: int, widths: Sequence[int], norm: NormKind, activation: Activation
    ) -> None:
        super().__init__()
        for before, after in zip([channels, *widths], widths, strict=False):
            self.append(PointLinear(before, after, bias=norm != "batch"))
            self.append(make_norm(norm, after))
            self.append(activation())

    def forward(self, features: Tensor, shared: Tensor | None = None) -> Tensor:
        """`shared` is `(B, S)`: the last channels of every point, multiplied only once."""
        return _run(list(self), features, shared)

    def pooled(self, features: Tensor) -> Tensor:
        """The maximum of its output over each cloud, `(B, C)`."""
        layers = list(self)
        return global_max(_run(layers[:-3], features), layers[-3:])


def _run(layers: list[nn.Module], features: Tensor, shared: Tensor | None = None) -> Tensor:
    for first in range(0, len(layers), 3):
        project, norm, activation = layers[first : first + 3]
        if first == 0 and shared is not None:
            assert isinstance(project, nn.Linear)
            own, common = project.weight.split([features.shape[-1], shared.shape[-1]], 1)
            features = linear(features, own) + F.linear(shared, common, project.bias)[:, None]
        else:
            features = project(features)
        features = activation(normalize(norm, features, None, None))
    return features


def initialize_he(network: nn.Module) -> None:
    for module in network.modules():
        if isinstance(module, nn.Linear | nn.Conv2d | ShellLinear):
            weight = module.weight
            inputs = weight.shape[-1] if isinstance(module, ShellLinear) else weight[0].numel()
            nn.init.normal_(weight, std=(2 / inputs) ** 0.5)
            if module.bias is not None:
                nn.init.zeros_(module.bias)


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}")


def check_switches(**switches: object) -> None:
    """Any text, a misspelt "off" included, would count as true."""
    for name, value in switches.items():
        check_choice(name, value, (True, False))


def check_clouds(points: Tensor) -> None:
    check_tensor("points", points)
    if points.dim() != 3 or points.shape[-1] != 3 or points.shape[1] == 0:
        raise ValueError(f"points must have shape (B, N, 3) with N > 0; got {tuple(points.shape)}")


def one_hot_categories(category: Tensor | None, count: int, points: Tensor) -> Tensor:
    """Zeros if the category is not known."""
    if category is None:
        return points.new_zeros((len(points), count))
    if category.shape != points.shape[:1]:
        raise ValueError(f"category must have shape ({len(points)},); got {tuple(category.shape)}")
    known = ((category >= 0) & (category < count)).all()
    torch._assert_async(known, f"category must be from 0 to {count - 1}")
    return (category[:, None] == torch.arange(count, device=points.device)).to(points.dtype)
