"""DGCNN's classifier (Wang et al. 2019)."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_EDGE_WIDTHS = ((3, 64), (64, 64), (64, 128), (128, 256))
_SLOPE = 0.2


class DGCNN(nn.Module):
    def __init__(self, library: Any, classes: int = 40, k: int = 20, embedding: int = 1024) -> None:
        super().__init__()
        self.edge_conv, self.k = library.edge_conv, k
        for number, (inputs, outputs) in enumerate(_EDGE_WIDTHS, 1):
            self._add(
                number, nn.Conv2d(2 * inputs, outputs, 1, bias=False), nn.BatchNorm2d(outputs)
            )
        self._add(5, nn.Conv1d(512, embedding, 1, bias=False), nn.BatchNorm1d(embedding))
        self.linear1, self.bn6 = nn.Linear(2 * embedding, 512, bias=False), nn.BatchNorm1d(512)
        self.linear2, self.bn7 = nn.Linear(512, 256), nn.BatchNorm1d(256)
        self.linear3 = nn.Linear(256, classes)

    def _add(self, number: int, conv: nn.Module, norm: nn.Module) -> None:
        # The original's checkpoints hold each norm under both names.
        self.add_module(f"bn{number}", norm)
        self.add_module(f"conv{number}", nn.Sequential(conv, norm, nn.LeakyReLU(_SLOPE)))

    def forward(self, points: Tensor) -> Tensor:
        """`(B, N, 3)` points to `(B, classes)` logits."""
        stages = [points.mT]
        for number in range(1, 5):
            stages.append(self.edge_conv(stages[-1], self.get_submodule(f"conv{number}"), self.k))
        embedded = self.get_submodule("conv5")(torch.cat(stages[1:], 1))
        hidden = torch.cat((embedded.max(-1).values, embedded.mean(-1)), 1)
        for linear, norm in ((self.linear1, self.bn6), (self.linear2, self.bn7)):
            hidden = F.dropout(F.leaky_relu(norm(linear(hidden)), _SLOPE), 0.5, self.training)
        logits: Tensor = self.linear3(hidden)
        return logits
