"""One stage of Point Transformer (Zhao et al. 2021), with the modules' keys as in Pointcept."""

from typing import Any

import torch
from torch import Tensor, nn

_NEIGHBORS = 16
_SHARED = 8  # Channels that share an attention weight.
_STRIDE = 4


class _EdgeNorm(nn.BatchNorm1d):
    def forward(self, edges: Tensor) -> Tensor:
        return super().forward(edges.flatten(0, 1)).view_as(edges)


def _unit(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, outputs), nn.BatchNorm1d(outputs), nn.ReLU())


class Attention(nn.Module):
    def __init__(self, library: Any, width: int) -> None:
        super().__init__()
        self.group, heads = library.knn_query_and_group, width // _SHARED
        self.linear_q, self.linear_k, self.linear_v = (nn.Linear(width, width) for _ in range(3))
        self.linear_p = nn.Sequential(nn.Linear(3, 3), _EdgeNorm(3), nn.ReLU(), nn.Linear(3, width))
        self.linear_w = nn.Sequential(_EdgeNorm(width), nn.ReLU(), nn.Linear(width, heads))
        self.linear_w.extend([_EdgeNorm(heads), nn.ReLU(), nn.Linear(heads, heads)])

    def forward(self, xyz: Tensor, features: Tensor, offset: Tensor) -> Tensor:
        clouds = xyz, offset, xyz, offset
        keys, index = self.group(self.linear_k(features), *clouds, None, _NEIGHBORS, True)
        values, _ = self.group(self.linear_v(features), *clouds, index)
        offsets, keys = keys.split((3, features.shape[1]), -1)
        position = self.linear_p(offsets)
        weights = self.linear_w(keys - self.linear_q(features)[:, None] + position).softmax(1)
        terms: Tensor = (values + position).unflatten(-1, (_SHARED, -1)) * weights[:, :, None]
        return terms.sum(1).flatten(1)


class Bottleneck(nn.Module):
    def __init__(self, library: Any, width: int) -> None:
        super().__init__()
        self.transformer = Attention(library, width)
        self.linear1, self.linear3 = (nn.Linear(width, width, bias=False) for _ in range(2))
        self.bn1, self.bn2, self.bn3 = (nn.BatchNorm1d(width) for _ in range(3))

    def forward(self, xyz: Tensor, features: Tensor, offset: Tensor) -> Tensor:
        hidden = self.transformer(xyz, self.bn1(self.linear1(features)).relu(), offset)
        return torch.relu(features + self.bn3(self.linear3(self.bn2(hidden).relu())))


class TransitionDown(nn.Module):
    def __init__(self, library: Any, inputs: int, outputs: int) -> None:
        super().__init__()
        self.sample, self.group = library.farthest_point_sampling, library.knn_query_and_group
        self.linear, self.bn = nn.Linear(3 + inputs, outputs, bias=False), _EdgeNorm(outputs)

    def forward(self, xyz: Tensor, features: Tensor, offset: Tensor) -> tuple[Tensor, ...]:
        new_offset = (offset.diff(prepend=offset.new_zeros(1)) // _STRIDE).cumsum(0).int()
        centres = xyz[self.sample(xyz, offset, new_offset)]
        grouped, _ = self.group(features, xyz, offset, centres, new_offset, None, _NEIGHBORS, True)
        return centres, self.bn(self.linear(grouped)).relu().max(1).values, new_offset


class Stage(nn.Module):
    """A block, a transition down, a block, and a transition up to logits for each point."""

    def __init__(self, library: Any, classes: int = 13, width: int = 32) -> None:
        super().__init__()
        self.interpolation = library.interpolation
        self.embed = _unit(3, width)
        self.fine, self.coarse = Bottleneck(library, width), Bottleneck(library, 2 * width)
        self.down = TransitionDown(library, width, 2 * width)
        self.linear1, self.linear2 = _unit(width, width), _unit(2 * width, width)
        self.cls = nn.Linear(width, classes)

    def forward(self, points: Tensor) -> Tensor:
        """`(B, N, 3)` points to `(B, classes, N)` logits."""
        batch, count, _ = points.shape
        xyz = points.flatten(0, 1)
        offset = count * torch.arange(1, batch + 1, dtype=torch.int32, device=points.device)
        fine = self.fine(xyz, self.embed(xyz), offset)
        centres, coarse, new_offset = self.down(xyz, fine, offset)
        coarse = self.linear2(self.coarse(centres, coarse, new_offset))
        joined = self.linear1(fine) + self.interpolation(centres, xyz, coarse, new_offset, offset)
        logits: Tensor = self.cls(joined)
        return logits.view(batch, count, -1).mT
