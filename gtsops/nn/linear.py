"""Kinds of `torch.nn.Linear` that the fused layers know."""

from typing import Any

from torch import Tensor, nn

from gtsops._linear import linear


class PointLinear(nn.Linear):
    """Quicker for many points."""

    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


class LinearView(nn.Linear):
    """PyG's `Linear` as torch's, which it is not. It has no parameters of its own."""

    def __init__(self, source: nn.Module) -> None:
        super(nn.Linear, self).__init__()
        self.source = source

    @property
    def out_features(self) -> Any:  # type: ignore[override]
        return self.source.out_channels

    @property
    def weight(self) -> Any:  # type: ignore[override]
        return self.source.weight

    @property
    def bias(self) -> Any:  # type: ignore[override]
        return self.source.bias
