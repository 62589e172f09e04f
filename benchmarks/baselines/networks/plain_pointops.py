"""`gtsops.compat.pointops` in plain PyTorch, for clouds of equal size, which batch best."""

import torch
from torch import Tensor

from gtsops.benchmarks.baselines.networks.plain_grouping import farthest, interpolate, knn


def _batched(rows: Tensor, offset: Tensor) -> Tensor:
    return torch.unflatten(rows, 0, (len(offset), -1))


def _to_rows(index: Tensor, offset: Tensor) -> Tensor:
    starts = offset - offset[0]
    return (index + starts.view(-1, *[1] * (index.dim() - 1))).flatten(0, 1)


def farthest_point_sampling(xyz: Tensor, offset: Tensor, new_offset: Tensor) -> Tensor:
    return _to_rows(farthest(_batched(xyz, offset), int(new_offset[0])), offset)


def knn_query_and_group(
    feat: Tensor,
    xyz: Tensor,
    offset: Tensor,
    new_xyz: Tensor,
    new_offset: Tensor,
    idx: Tensor | None = None,
    nsample: int = 0,
    with_xyz: bool = False,
) -> tuple[Tensor, Tensor]:
    if idx is None:
        idx = _to_rows(knn(_batched(xyz, offset), _batched(new_xyz, new_offset), nsample), offset)
    grouped = feat.index_select(0, idx.flatten()).view(*idx.shape, -1)
    return torch.cat((xyz[idx] - new_xyz[:, None], grouped), -1) if with_xyz else grouped, idx


def interpolation(
    xyz: Tensor, new_xyz: Tensor, feat: Tensor, offset: Tensor, new_offset: Tensor
) -> Tensor:
    clouds = _batched(feat, offset), _batched(xyz, offset), _batched(new_xyz, new_offset)
    return interpolate(*clouds, squared=False).flatten(0, 1)
