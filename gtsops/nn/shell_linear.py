"""A linear layer with its own weights for each spherical shell."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from gtsops._arguments import Lengths
from gtsops._shells import check_boundaries, shell_linear


class ShellLinear(nn.Module):
    """`gtsops.shell_linear` with learned weights, called as `(features, points)`."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        boundaries: Sequence[float] = (0.5,),
        bias: bool = True,
    ) -> None:
        super().__init__()
        check_boundaries(boundaries)
        self.boundaries = tuple(float(boundary) for boundary in boundaries)
        shells = len(self.boundaries) + 1
        self.weight = nn.Parameter(torch.empty(shells, out_channels, in_channels))
        self.bias = nn.Parameter(torch.empty(shells, out_channels)) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draws each shell's weights as `torch.nn.Linear` does."""
        bound = self.weight.shape[-1] ** -0.5
        for parameter in self.parameters():
            nn.init.uniform_(parameter, -bound, bound)

    def forward(self, features: Tensor, points: Tensor, *, lengths: Lengths = None) -> Tensor:
        return shell_linear(
            features, points, self.weight, self.bias, lengths=lengths, boundaries=self.boundaries
        )

    def extra_repr(self) -> str:
        _, out_channels, in_channels = self.weight.shape
        return f"{in_channels}, {out_channels}, boundaries={self.boundaries}"
