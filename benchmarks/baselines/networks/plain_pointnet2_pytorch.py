"""The layers of `gtsops.compat.pointnet2_pytorch` in plain PyTorch."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from gtsops.benchmarks.baselines.networks.plain_grouping import balls, farthest, interpolate, take


def _convs(kind: type[nn.Module], inputs: int, widths: Sequence[int]) -> nn.ModuleList:
    return nn.ModuleList(kind(a, b, 1) for a, b in zip([inputs, *widths], widths, strict=False))


def _run(convs: Any, norms: Any, hidden: Tensor) -> Tensor:
    for conv, norm in zip(convs, norms, strict=True):
        hidden = norm(conv(hidden)).relu_()
    return hidden


def _pool(convs: Any, norms: Any, parts: Sequence[Tensor | None]) -> Tensor:
    grouped = torch.cat([part for part in parts if part is not None], -1)
    return _run(convs, norms, grouped.permute(0, 3, 1, 2)).max(-1).values


def _centres(xyz: Tensor, count: int) -> Tensor:
    start = torch.randint(xyz.shape[1], (len(xyz),)).to(xyz.device)
    return take(xyz, farthest(xyz, count, start))


def _offsets_and_features(
    xyz: Tensor, centres: Tensor, points: Tensor | None, radius: float, nsample: int
) -> list[Tensor | None]:
    index = balls(xyz, centres, radius, nsample, inclusive=True)
    offsets = take(xyz, index) - centres[:, :, None]
    return [offsets, None if points is None else take(points.mT, index)]


class PointNetSetAbstraction(nn.Module):
    def __init__(
        self, npoint: int, radius: float, nsample: int, in_channel: int, mlp: Any, group_all: bool
    ) -> None:
        super().__init__()
        self.npoint, self.ball, self.group_all = npoint, (radius, nsample), group_all
        self.mlp_convs = _convs(nn.Conv2d, in_channel, mlp)
        self.mlp_bns = nn.ModuleList(nn.BatchNorm2d(width) for width in mlp)

    def forward(self, xyz: Tensor, points: Tensor | None) -> tuple[Tensor, Tensor]:
        if self.group_all:
            centres = torch.zeros_like(xyz.mT[:, :1])
            parts = [xyz.mT[:, None], None if points is None else points.mT[:, None]]
        else:
            centres = _centres(xyz.mT, self.npoint)
            parts = _offsets_and_features(xyz.mT, centres, points, *self.ball)
        return centres.mT, _pool(self.mlp_convs, self.mlp_bns, parts)


class PointNetSetAbstractionMsg(nn.Module):
    def __init__(self, npoint: int, radii: Any, nsamples: Any, in_channel: int, mlps: Any) -> None:
        super().__init__()
        self.npoint, self.balls = npoint, list(zip(radii, nsamples, strict=True))
        self.conv_blocks = nn.ModuleList(_convs(nn.Conv2d, in_channel + 3, mlp) for mlp in mlps)
        self.bn_blocks = nn.ModuleList(nn.ModuleList(map(nn.BatchNorm2d, mlp)) for mlp in mlps)

    def forward(self, xyz: Tensor, points: Tensor | None) -> tuple[Tensor, Tensor]:
        centres = _centres(xyz.mT, self.npoint)
        pooled = [
            _pool(convs, norms, _offsets_and_features(xyz.mT, centres, points, *ball)[::-1])
            for ball, convs, norms in zip(self.balls, self.conv_blocks, self.bn_blocks, strict=True)
        ]
        return centres.mT, torch.cat(pooled, 1)


class PointNetFeaturePropagation(nn.Module):
    def __init__(self, in_channel: int, mlp: Sequence[int]) -> None:
        super().__init__()
        self.mlp_convs = _convs(nn.Conv1d, in_channel, mlp)
        self.mlp_bns = nn.ModuleList(nn.BatchNorm1d(width) for width in mlp)

    def forward(
        self, fine: Tensor, coarse: Tensor, skip: Tensor | None, features: Tensor
    ) -> Tensor:
        if coarse.shape[2] == 1:
            spread = features.expand(-1, -1, fine.shape[2])
        else:
            spread = interpolate(features.mT, coarse.mT, fine.mT, squared=True).mT
        joined = spread if skip is None else torch.cat((skip, spread), 1)
        return _run(self.mlp_convs, self.mlp_bns, joined)
