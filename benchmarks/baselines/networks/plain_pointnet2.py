"""The layers of `gtsops.compat.pointnet2` in plain PyTorch."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from gtsops.benchmarks.baselines.networks.plain_grouping import balls, farthest, interpolate, take


def _mlp(widths: Sequence[int], bn: bool) -> nn.Sequential:
    layers: list[nn.Module] = []
    for place, width in enumerate(widths[1:]):
        norm = [nn.BatchNorm2d(width)] if bn else []
        layers += [nn.Conv2d(widths[place], width, 1, bias=not bn), *norm, nn.ReLU(inplace=True)]
    return nn.Sequential(*layers)


class PointnetSAModuleMSG(nn.Module):
    def __init__(
        self,
        npoint: Any,
        radii: Any,
        nsamples: Any,
        mlps: Any,
        bn: bool = True,
        use_xyz: Any = True,
    ) -> None:
        super().__init__()
        self.npoint, self.use_xyz = npoint, use_xyz
        self.scales = list(zip(radii, nsamples, strict=True))
        self.mlps = nn.ModuleList(_mlp([mlp[0] + 3 * use_xyz, *mlp[1:]], bn) for mlp in mlps)

    def forward(self, xyz: Tensor, features: Tensor | None) -> tuple[Tensor | None, Tensor]:
        centres = None if self.npoint is None else take(xyz, farthest(xyz, self.npoint))
        pooled = []
        for (radius, nsample), mlp in zip(self.scales, self.mlps, strict=True):
            if centres is None:
                parts = [xyz[:, None]] + ([] if features is None else [features.mT[:, None]])
            else:
                index = balls(xyz, centres, radius, nsample, inclusive=False)
                parts = [take(xyz, index) - centres[:, :, None]]
                parts += [] if features is None else [take(features.mT, index)]
            grouped = torch.cat(parts if self.use_xyz else parts[1:], -1)
            pooled.append(mlp(grouped.permute(0, 3, 1, 2)).max(-1).values)
        return centres, torch.cat(pooled, 1)


class PointnetSAModule(PointnetSAModuleMSG):
    def __init__(
        self, mlp: Any, npoint: Any = None, radius: Any = None, nsample: Any = None, **options: Any
    ) -> None:
        super().__init__(npoint, [radius], [nsample], [mlp], **options)


class PointnetFPModule(nn.Module):
    def __init__(self, mlp: Sequence[int], bn: bool = True) -> None:
        super().__init__()
        self.mlp = _mlp(mlp, bn)

    def forward(
        self, unknown: Tensor, known: Tensor | None, skip: Tensor | None, coarse: Tensor
    ) -> Tensor:
        if known is None:
            spread = coarse.expand(-1, -1, unknown.shape[1])
        else:
            spread = interpolate(coarse.mT, known, unknown, squared=False).mT
        joined = spread if skip is None else torch.cat((spread, skip), 1)
        output: Tensor = self.mlp(joined[..., None])
        return output[..., 0]
