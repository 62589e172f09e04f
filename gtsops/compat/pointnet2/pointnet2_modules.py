"""The layers of pointnet2_ops, with its `state_dict` keys, on the fused operators."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from gtsops.compat._pointnet import gather_rows, sample_centres
from gtsops.compat._pointnet_layers import pool_balls, propagate
from gtsops.compat._shapes import check_layout, check_rows
from gtsops.compat.pointnet2.pointnet2_utils import GroupAll, QueryAndGroup
from gtsops.nn.kinds import flatten_layers


def build_shared_mlp(mlp_spec: Sequence[int], bn: bool = True) -> nn.Sequential:
    """A 1x1 convolution, BatchNorm if `bn`, and ReLU between each two widths."""
    mlp = nn.Sequential()
    for inputs, outputs in pairwise(mlp_spec):
        mlp.append(nn.Conv2d(inputs, outputs, 1, bias=not bn))
        if bn:
            mlp.append(nn.BatchNorm2d(outputs))
        mlp.append(nn.ReLU(inplace=True))
    return mlp


class PointnetSAModuleMSG(nn.Module):
    """Set abstraction at several radii. With `npoint=None`, each cloud is one group."""

    def __init__(
        self,
        npoint: int | None,
        radii: Sequence[Any],
        nsamples: Sequence[Any],
        mlps: Sequence[Sequence[int]],
        bn: bool = True,
        use_xyz: bool = True,
    ) -> None:
        super().__init__()
        if not len(radii) == len(nsamples) == len(mlps):
            raise ValueError(
                "radii, nsamples and mlps must have an entry a scale; "
                f"got {len(radii)}, {len(nsamples)} and {len(mlps)}"
            )
        self.npoint = npoint
        self.groupers = nn.ModuleList(
            GroupAll(use_xyz) if npoint is None else QueryAndGroup(radius, nsample, use_xyz)
            for radius, nsample in zip(radii, nsamples, strict=True)
        )
        self.mlps = nn.ModuleList(
            build_shared_mlp([first + 3 * use_xyz, *rest], bn) for first, *rest in mlps
        )

    def forward(self, xyz: Tensor, features: Tensor | None = None) -> tuple[Tensor | None, Tensor]:
        """The centres, `(B, npoint, 3)` or None, and their features, `(B, C, npoint)`."""
        check_layout("(B, N, 3)", xyz=xyz)
        check_layout("(B, C, N)", features=features)
        check_rows("features", None if features is None else features.mT, xyz)
        centres = None
        if self.npoint is not None:
            centres = gather_rows(xyz, sample_centres(xyz, self.npoint))
        scales = [
            _pool(grouper, mlp, xyz, centres, features)
            for grouper, mlp in zip(self.groupers, self.mlps, strict=True)
        ]
        return centres, torch.cat(scales, 1).contiguous()


def _pool(
    grouper: nn.Module, mlp: nn.Module, xyz: Tensor, centres: Tensor | None, features: Tensor | None
) -> Tensor:
    if centres is not None and type(grouper) is QueryAndGroup and (layers := _plain_layers(mlp)):
        index = grouper.balls(xyz, centres, features)
        rows = None if features is None else features.mT
        return pool_balls(layers, xyz if grouper.use_xyz else None, centres, rows, index).mT
    # One group a cloud, or parts that a subclass has replaced.
    pooled: Tensor = mlp(grouper(xyz, centres, features)).max(-1).values
    return pooled


def _plain_layers(mlp: nn.Module) -> list[nn.Module]:
    """The layers, or none unless all are of the kinds that build_shared_mlp uses."""
    layers = flatten_layers([mlp])
    kinds = (nn.Conv2d, nn.BatchNorm2d, nn.SyncBatchNorm, nn.ReLU)
    return layers if all(type(layer) in kinds for layer in layers) else []


class PointnetSAModule(PointnetSAModuleMSG):
    """Set abstraction at one radius."""

    def __init__(
        self,
        mlp: Sequence[int],
        npoint: int | None = None,
        radius: float | None = None,
        nsample: int | None = None,
        bn: bool = True,
        use_xyz: bool = True,
    ) -> None:
        super().__init__(npoint, [radius], [nsample], [mlp], bn, use_xyz)


class PointnetFPModule(nn.Module):
    """Feature propagation: an MLP on [interpolated features, skip features]."""

    def __init__(self, mlp: Sequence[int], bn: bool = True) -> None:
        super().__init__()
        self.mlp = build_shared_mlp(mlp, bn)

    def forward(
        self,
        unknown: Tensor,
        known: Tensor | None,
        unknow_feats: Tensor | None,
        known_feats: Tensor,
    ) -> Tensor:
        """`(B, C, N)` features at `unknown`. Without `known`, `known_feats` has one column."""
        check_layout("(B, N, 3)", unknown=unknown, known=known)
        check_layout("(B, C, N)", unknow_feats=unknow_feats, known_feats=known_feats)
        skip = None if unknow_feats is None else unknow_feats.mT
        return propagate(
            list(self.mlp), unknown, known, skip, known_feats.mT, squared=False, skip_first=False
        )
