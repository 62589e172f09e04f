"""Single-scale PointNet++ (Qi et al. 2017), one network from each family of PyTorch ports.

`points` is the size of a cloud. The levels keep a half and an eighth of it, as the originals do.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Classifier(nn.Module):
    """On pointnet2_ops."""

    def __init__(self, library: Any, classes: int = 40, points: int = 1024) -> None:
        super().__init__()
        level = library.PointnetSAModule
        self.SA_modules = nn.ModuleList(
            [
                level([0, 64, 64, 128], points // 2, 0.2, 64),
                level([128, 128, 128, 256], points // 8, 0.4, 64),
                level([256, 256, 512, 1024]),
            ]
        )
        self.fc_layer = nn.Sequential()
        for inputs, outputs in ((1024, 512), (512, 256)):
            linear = nn.Linear(inputs, outputs, bias=False)
            self.fc_layer.extend([linear, nn.BatchNorm1d(outputs), nn.ReLU(inplace=True)])
        self.fc_layer.extend([nn.Dropout(0.5), nn.Linear(256, classes)])

    def forward(self, points: Tensor) -> Tensor:
        """`(B, N, 3)` points to `(B, classes)` logits."""
        features = None
        for level in self.SA_modules:
            points, features = level(points, features)
        assert features is not None
        logits: Tensor = self.fc_layer(features[..., 0])
        return logits


class PartSegmenter(nn.Module):
    """On yanx27's `pointnet2_utils`."""

    CATEGORIES = 16

    def __init__(self, library: Any, classes: int = 50, points: int = 1024) -> None:
        super().__init__()
        down, up = library.PointNetSetAbstraction, library.PointNetFeaturePropagation
        self.sa1 = down(points // 2, 0.2, 32, 3 + 3, [64, 64, 128], False)
        self.sa2 = down(points // 8, 0.4, 64, 128 + 3, [128, 128, 256], False)
        self.sa3 = down(None, None, None, 256 + 3, [256, 512, 1024], True)
        self.fp3 = up(1024 + 256, [256, 256])
        self.fp2 = up(256 + 128, [256, 128])
        self.fp1 = up(128 + self.CATEGORIES + 6, [128, 128, 128])
        self.conv1, self.bn1 = nn.Conv1d(128, 128, 1), nn.BatchNorm1d(128)
        self.conv2 = nn.Conv1d(128, classes, 1)

    def forward(self, points: Tensor) -> Tensor:
        """`(B, N, 3)` points to `(B, classes, N)` logits. Cloud b is of category b, modulo 16."""
        xyz0 = points.mT
        xyz1, features1 = self.sa1(xyz0, xyz0)
        xyz2, features2 = self.sa2(xyz1, features1)
        xyz3, features3 = self.sa3(xyz2, features2)
        features2 = self.fp3(xyz2, xyz3, features2, features3)
        features1 = self.fp2(xyz1, xyz2, features1, features2)
        numbers = torch.arange(len(points), device=points.device) % self.CATEGORIES
        category = F.one_hot(numbers, self.CATEGORIES)[..., None].expand(-1, -1, points.shape[1])
        features0 = self.fp1(xyz0, xyz1, torch.cat((category, xyz0, xyz0), 1), features1)
        hidden = F.dropout(self.bn1(self.conv1(features0)).relu(), 0.5, self.training)
        logits: Tensor = self.conv2(hidden)
        return logits
