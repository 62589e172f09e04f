"""`pointnet2_utils` of yanx27/Pointnet_Pointnet2_pytorch, with its `state_dict` keys.

Functions are channels-last and layers are `(B, C, N)`. Indices are int64. Balls are inclusive.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from gtsops.compat._pointnet import fill_balls, gather_rows, group_around, sample_centres
from gtsops.compat._pointnet_layers import pool_balls, pool_groups, propagate
from gtsops.compat._shapes import check_layout, check_rows

__all__ = [
    "PointNetFeaturePropagation",
    "PointNetSetAbstraction",
    "PointNetSetAbstractionMsg",
    "farthest_point_sample",
    "index_points",
    "query_ball_point",
    "sample_and_group",
    "sample_and_group_all",
]

_RELU = nn.ReLU(inplace=True)


def farthest_point_sample(xyz: Tensor, npoint: int) -> Tensor:
    """`(B, npoint)` indices, from a random start."""
    check_layout("(B, N, 3)", xyz=xyz)
    # Drawn as the original draws it, on the CPU, so that a seed picks the same points.
    return sample_centres(xyz, npoint, torch.randint(0, max(xyz.shape[1], 1), xyz.shape[:1]))


def query_ball_point(radius: float, nsample: int, xyz: Tensor, new_xyz: Tensor) -> Tensor:
    """`(B, S, nsample)`: the lowest indices in or on each ball, then the first again."""
    check_layout("(B, N, 3)", xyz=xyz)
    precision = torch.finfo(torch.promote_types(xyz.dtype, torch.float32))
    return fill_balls(radius * (1 + precision.eps) + precision.tiny, nsample, xyz, new_xyz)


def index_points(points: Tensor, idx: Tensor) -> Tensor:
    """`(B, N, C)` at `(B, ...)` indices, as `(B, ..., C)`."""
    check_layout("(B, N, C)", points=points)
    return gather_rows(points, idx)


def sample_and_group(
    npoint: int,
    radius: float,
    nsample: int,
    xyz: Tensor,
    points: Tensor | None,
    returnfps: bool = False,
) -> tuple[Tensor, ...]:
    """Centres, and their balls as `(B, npoint, nsample, 3 + C)`, offsets first.

    `returnfps` adds the balls' own coordinates and the centres' indices.
    """
    picks = farthest_point_sample(xyz, npoint)
    centres = gather_rows(xyz, picks)
    index = query_ball_point(radius, nsample, xyz, centres)
    grouped = group_around(xyz, centres, points, index)
    return (centres, grouped, gather_rows(xyz, index), picks) if returnfps else (centres, grouped)


def sample_and_group_all(xyz: Tensor, points: Tensor | None) -> tuple[Tensor, Tensor]:
    """The origin, and each whole cloud as `(B, 1, N, 3 + C)`."""
    grouped = xyz if points is None else torch.cat((xyz, points), -1)
    return xyz.new_zeros((xyz.shape[0], 1, xyz.shape[2])), grouped[:, None]


class PointNetSetAbstraction(nn.Module):
    """Set abstraction at one radius. `in_channel` counts the coordinates, which come first."""

    def __init__(
        self,
        npoint: int,
        radius: float,
        nsample: int,
        in_channel: int,
        mlp: Sequence[int],
        group_all: bool,
    ) -> None:
        super().__init__()
        self.npoint, self.radius, self.nsample, self.group_all = npoint, radius, nsample, group_all
        self.mlp_convs, self.mlp_bns = _build(nn.Conv2d, nn.BatchNorm2d, in_channel, mlp)

    def forward(self, xyz: Tensor, points: Tensor | None) -> tuple[Tensor, Tensor]:
        """The centres, `(B, 3, npoint)`, and their features, `(B, C, npoint)`."""
        layers = _in_order(self.mlp_convs, self.mlp_bns)
        xyz, points = _channels_last(xyz, points)
        if self.group_all:
            centres, grouped = sample_and_group_all(xyz, points)
            return centres.mT, pool_groups(layers, grouped).mT
        centres = gather_rows(xyz, farthest_point_sample(xyz, self.npoint))
        index = query_ball_point(self.radius, self.nsample, xyz, centres)
        return centres.mT, pool_balls(layers, xyz, centres, points, index).mT.contiguous()


class PointNetSetAbstractionMsg(nn.Module):
    """Set abstraction at several radii. `in_channel` counts only the features, which come first."""

    def __init__(
        self,
        npoint: int,
        radius_list: Sequence[float],
        nsample_list: Sequence[int],
        in_channel: int,
        mlp_list: Sequence[Sequence[int]],
    ) -> None:
        super().__init__()
        self.npoint, self.radius_list, self.nsample_list = npoint, radius_list, nsample_list
        blocks = [_build(nn.Conv2d, nn.BatchNorm2d, in_channel + 3, mlp) for mlp in mlp_list]
        self.conv_blocks = nn.ModuleList(convs for convs, _ in blocks)
        self.bn_blocks = nn.ModuleList(norms for _, norms in blocks)

    def forward(self, xyz: Tensor, points: Tensor | None) -> tuple[Tensor, Tensor]:
        """The centres, `(B, 3, npoint)`, and their features at all scales, `(B, C, npoint)`."""
        xyz, points = _channels_last(xyz, points)
        centres = gather_rows(xyz, farthest_point_sample(xyz, self.npoint))
        scales = []
        for scale, radius in enumerate(self.radius_list):
            layers = _in_order(self.conv_blocks[scale], self.bn_blocks[scale])
            index = query_ball_point(radius, self.nsample_list[scale], xyz, centres)
            scales.append(pool_balls(layers, xyz, centres, points, index, features_first=True).mT)
        return centres.mT, torch.cat(scales, 1).contiguous()


class PointNetFeaturePropagation(nn.Module):
    """An MLP on [skip features, features interpolated by inverse squared distance]."""

    def __init__(self, in_channel: int, mlp: Sequence[int]) -> None:
        super().__init__()
        self.mlp_convs, self.mlp_bns = _build(nn.Conv1d, nn.BatchNorm1d, in_channel, mlp)

    def forward(
        self, xyz1: Tensor, xyz2: Tensor, points1: Tensor | None, points2: Tensor
    ) -> Tensor:
        """`(B, C, N)` features at `xyz1`, from `points2` at `xyz2` and its own `points1`."""
        check_layout("(B, C, N)", xyz1=xyz1, xyz2=xyz2, points1=points1, points2=points2)
        layers = _in_order(self.mlp_convs, self.mlp_bns)
        coarse_xyz = None if xyz2.shape[2] == 1 else xyz2.mT
        skip = None if points1 is None else points1.mT
        return propagate(
            layers, xyz1.mT, coarse_xyz, skip, points2.mT, squared=True, skip_first=True
        )


def _build(
    conv: type[nn.Module], norm: type[nn.Module], in_channel: int, widths: Sequence[int]
) -> tuple[nn.ModuleList, nn.ModuleList]:
    convs = (conv(inputs, outputs, 1) for inputs, outputs in pairwise([in_channel, *widths]))
    return nn.ModuleList(convs), nn.ModuleList(map(norm, widths))


def _in_order(convs: nn.Module, norms: nn.Module) -> list[nn.Module]:
    pairs = zip(convs.children(), norms.children(), strict=True)
    return [layer for conv, norm in pairs for layer in (conv, norm, _RELU)]


def _channels_last(xyz: Tensor, points: Tensor | None) -> tuple[Tensor, Tensor | None]:
    check_layout("(B, C, N)", xyz=xyz, points=points)
    xyz, points = xyz.mT.contiguous(), None if points is None else points.mT
    check_rows("points", points, xyz)
    return xyz, points
