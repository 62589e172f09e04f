"""PI-Net: GTS-CNN's small convolutional network on a picture of a cloud's loops."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import gtsops
from gtsops._persistence_vectors import Diagrams
from gtsops.models.networks.blocks import MLP, RELU, Network, check_choice, initialize_he

_PAPER_SIZE = 50
# (channels, kernel), each with a stride of 2.
_CONVOLUTIONS = ((4, 4), (16, 3), (64, 3), (128, 3))


class _QuadrantMeans(nn.Module):
    """As `AdaptiveAvgPool2d(2)` of a square, whose gradient is not deterministic on a GPU."""

    def forward(self, image: Tensor) -> Tensor:
        side = image.shape[-1]
        return F.avg_pool2d(image, (side + 1) // 2, max(side // 2, 1)).expand(-1, -1, 2, 2)


class TopologyBranch(nn.Module):
    """From the Rips diagram of dimension 1 to `(B, widths[-1])`.

    Args:
        widths: Of the linear layers after the convolutions.
        vector: `"image"` for a persistence image, or `"grid"` for a B-spline grid.
        size: Its pixels a side.
        extent: The largest birth and persistence in it. The default suits shapes in the unit ball.
        sigma: As in `gtsops.persistence_image`.
    """

    def __init__(
        self,
        widths: Sequence[int],
        vector: str = "image",
        size: int = _PAPER_SIZE,
        extent: Sequence[float] = (0.5, 0.25),
        sigma: float | None = None,
    ) -> None:
        super().__init__()
        check_choice("vector", vector, ("image", "grid"))
        if size < 4:
            raise ValueError(f"size must be at least 4; got {size}")
        self.draw = (
            partial(gtsops.persistence_image, extent=tuple(extent), size=size, sigma=sigma)
            if vector == "image"
            else partial(gtsops.persistence_bspline_grid, extent=tuple(extent), size=size)
        )
        self.draw(torch.zeros(1, 0, 2, device="cpu"))  # checks the options before any training
        layers: list[nn.Module] = []
        channels, padding = 1, int(size != _PAPER_SIZE)
        for width, kernel in _CONVOLUTIONS:
            convolution = nn.Conv2d(channels, width, kernel, 2, padding, bias=False)
            layers += [convolution, nn.BatchNorm2d(width), RELU()]
            channels = width
        pool = _QuadrantMeans() if padding else nn.Identity()
        self.convolutions = nn.Sequential(*layers, pool, nn.Flatten())
        self.mlp = MLP(4 * channels, widths, "batch", RELU)

    def forward(self, points: Tensor | None, diagrams: Diagrams | None) -> Tensor:
        if diagrams is None:
            if points is None:
                raise ValueError("give points or diagrams")
            diagrams = gtsops.persistence_diagram(points.detach())
        pictures = self.draw(diagrams).to(next(self.parameters()).dtype)
        if pictures.dim() != 3:
            raise ValueError("expected a batch: (B, N, D) points, or a diagram for each cloud")
        features: Tensor = self.mlp(self.convolutions(pictures[:, None]))
        return features


class PINet(Network):
    """Classifies by topology alone, so points may have any dimension. See `TopologyBranch`."""

    def __init__(self, num_classes: int, **topology: Any) -> None:
        super().__init__()
        self.topology = TopologyBranch([256], **topology)
        self.to_logits = nn.Linear(256, num_classes)
        initialize_he(self)

    @property
    def inputs(self) -> tuple[str, ...]:
        return ("diagrams",)

    def forward(self, points: Tensor | None = None, diagrams: Diagrams | None = None) -> Tensor:
        logits: Tensor = self.to_logits(self.topology(points, diagrams))
        return logits
