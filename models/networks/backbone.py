"""The EdgeConv blocks of DGCNN, with the inputs and graphs of Srivastava and Sharma as options."""

import operator
from collections.abc import Sequence

import torch
from torch import Tensor, nn

import gtsops
from gtsops.models.networks.blocks import LEAKY_RELU, check_choice, check_switches
from gtsops.nn import EdgeConv, LocalGeometryEncoder

_DESCRIPTOR_K = 20


class Backbone(nn.Module):
    """Gives the outputs of all its blocks, joined: `(B, N, channels)`.

    Args:
        blocks: The widths of each block's edge MLP.
        feature_channels: Given for each point, and joined to the coordinates or the descriptor.
        k: Neighbours a point.
        graph: `"knn"` or `"log-polar"`, on the coordinates, for the first block.
        later_graphs: The same on each block's features, or `"fixed"` to keep the first.
        descriptor: Whether the 9-D descriptor replaces the coordinates.
        alpha_beta, shape_index: Whether those parts of it are kept, or else zero.
        encoder: Whether it goes through a `LocalGeometryEncoder`.
    """

    def __init__(
        self,
        blocks: Sequence[Sequence[int]],
        feature_channels: int = 0,
        k: int = 20,
        graph: str = "knn",
        later_graphs: str = "knn",
        descriptor: bool = False,
        alpha_beta: bool = True,
        shape_index: bool = True,
        encoder: bool = True,
    ) -> None:
        super().__init__()
        check_choice("graph", graph, ("knn", "log-polar"))
        check_choice("later_graphs", later_graphs, ("knn", "log-polar", "fixed"))
        check_switches(
            descriptor=descriptor, alpha_beta=alpha_beta, shape_index=shape_index, encoder=encoder
        )
        if operator.index(k) < 1:
            raise ValueError(f"k must be positive; got {k}")
        self.k, self.graph, self.later_graphs, self.descriptor = k, graph, later_graphs, descriptor
        self.kept: Tensor
        kept = torch.tensor([True] * 3 + [alpha_beta] * 2 + [shape_index], dtype=torch.bool)
        self.register_buffer("kept", kept, persistent=False)
        self.encoder = LocalGeometryEncoder() if descriptor and encoder else nn.Identity()

        inputs = [(9 if descriptor else 3) + feature_channels, *(widths[-1] for widths in blocks)]
        self.blocks = nn.ModuleList(
            EdgeConv(before, widths, activation=LEAKY_RELU)
            for before, widths in zip(inputs, blocks, strict=False)
        )
        self.channels = sum(inputs[1:])

    def forward(self, points: Tensor, features: Tensor | None = None) -> Tensor:
        index = self._search(self.graph, points)
        inputs = self.encoder(self._describe(points)) if self.descriptor else points
        outputs = [inputs if features is None else torch.cat((inputs, features), -1)]
        for number, block in enumerate(self.blocks):
            if number and self.later_graphs != "fixed":
                index = self._search(self.later_graphs, outputs[-1])
            outputs.append(block(outputs[-1], index))
        return torch.cat(outputs[1:], -1)

    def _search(self, kind: str, points: Tensor) -> Tensor:
        search = gtsops.knn if kind == "knn" else gtsops.log_polar_neighbors
        return search(points.detach(), self.k).index

    def _describe(self, points: Tensor) -> Tensor:
        descriptor = gtsops.local_geometry(points, gtsops.knn(points.detach(), _DESCRIPTOR_K).index)
        # On a nearly flat patch the shape index has a huge gradient, which could swamp a transform.
        shape = torch.cat((descriptor[..., 3:8], descriptor[..., 8:].detach()), -1)
        return torch.cat((points, shape * self.kept), -1)
