"""DGCNN (Wang et al.). Further options are those of `Backbone`."""

from typing import Any

import torch
from torch import Tensor, nn

import gtsops
from gtsops.models.networks.backbone import Backbone
from gtsops.models.networks.blocks import (
    LEAKY_RELU,
    MLP,
    Network,
    check_clouds,
    check_switches,
    one_hot_categories,
)
from gtsops.nn import EdgeConv
from gtsops.nn.pooling import max_and_mean

_SEGMENTER_BLOCKS = ([64, 64], [64, 64], [64])


def _mlp(channels: int, *widths: int) -> MLP:
    return MLP(channels, widths, "batch", LEAKY_RELU)


class DGCNNClassifier(Network):
    """`(B, N, 3)` to `(B, num_classes)`."""

    def __init__(self, num_classes: int, dropout: float = 0.5, **options: Any) -> None:
        super().__init__()
        self.backbone = Backbone(([64], [64], [128], [256]), 0, **options)
        self.wide = _mlp(self.backbone.channels, 1024)
        self.head = nn.Sequential(
            _mlp(2048, 512),
            nn.Dropout(dropout),
            nn.Linear(512, 256),
            nn.BatchNorm1d(256),
            LEAKY_RELU(),
            nn.Dropout(dropout),
            nn.Linear(256, num_classes),
        )

    def forward(self, points: Tensor) -> Tensor:
        check_clouds(points)
        logits: Tensor = self.head(max_and_mean(self.wide(self.backbone(points))))
        return logits


class SpatialTransform(nn.Module):
    """Multiplies each cloud by a 3 x 3 matrix that is predicted from it, at first the identity."""

    def __init__(self, k: int) -> None:
        super().__init__()
        self.k = k
        self.edges = EdgeConv(3, [64, 128], activation=LEAKY_RELU)
        self.wide, self.narrow = _mlp(128, 1024), _mlp(1024, 512, 256)
        self.to_change = nn.Linear(256, 9)
        for parameter in self.to_change.parameters():
            nn.init.zeros_(parameter)

    def forward(self, points: Tensor) -> Tensor:
        features = self.edges(points, gtsops.knn(points.detach(), self.k).index)
        change = self.to_change(self.narrow(self.wide.pooled(features))).unflatten(-1, (3, 3))
        # As a sum, the coordinates keep their precision under autocast.
        moved: Tensor = points + points @ change
        return moved


class DGCNNPartSegmenter(Network):
    """`(B, N, 3)` and each cloud's `category` to `(B, N, num_parts)`."""

    def __init__(
        self,
        num_parts: int,
        num_categories: int,
        dropout: float = 0.5,
        transform: bool = True,
        **options: Any,
    ) -> None:
        super().__init__()
        check_switches(transform=transform)
        self.num_categories = num_categories
        self.backbone = Backbone(_SEGMENTER_BLOCKS, 0, **options)
        self.transform = SpatialTransform(self.backbone.k) if transform else nn.Identity()
        self.wide, self.category = _mlp(self.backbone.channels, 1024), _mlp(num_categories, 64)
        self.joined = _mlp(self.backbone.channels + 1024 + 64, 256)
        self.head = nn.Sequential(
            nn.Dropout(dropout),
            _mlp(256, 256),
            nn.Dropout(dropout),
            _mlp(256, 128),
            nn.Linear(128, num_parts, bias=False),
        )

    @property
    def inputs(self) -> tuple[str, ...]:
        return ("category",)

    def forward(self, points: Tensor, category: Tensor | None = None) -> Tensor:
        check_clouds(points)
        kind = self.category(one_hot_categories(category, self.num_categories, points))
        features = self.backbone(self.transform(points))
        shared = torch.cat((self.wide.pooled(features), kind), -1)
        logits: Tensor = self.head(self.joined(features, shared))
        return logits


class DGCNNSceneSegmenter(Network):
    """A block's `(B, N, 3)` points and `(B, N, feature_channels)` to `(B, N, num_classes)`."""

    def __init__(
        self, num_classes: int, feature_channels: int = 0, dropout: float = 0.5, **options: Any
    ) -> None:
        super().__init__()
        self.feature_channels = feature_channels
        self.backbone = Backbone(_SEGMENTER_BLOCKS, feature_channels, **options)
        self.wide = _mlp(self.backbone.channels, 1024)
        self.joined = _mlp(self.backbone.channels + 1024, 512, 256)
        self.head = nn.Sequential(nn.Dropout(dropout), nn.Linear(256, num_classes, bias=False))

    @property
    def inputs(self) -> tuple[str, ...]:
        return ("features",) if self.feature_channels else ()

    def forward(self, points: Tensor, features: Tensor | None = None) -> Tensor:
        check_clouds(points)
        expected = (*points.shape[:2], self.feature_channels)
        given = (*points.shape[:2], 0) if features is None else tuple(features.shape)
        if given != expected:
            got = "none" if features is None else given
            raise ValueError(f"features must have shape {expected}; got {got}")
        joined = self.backbone(points, features)
        logits: Tensor = self.head(self.joined(joined, self.wide.pooled(joined)))
        return logits
