"""Pointcept's pointops: packed points, `offset` of cumulative ends, global int32 indices."""

import torch
from torch import Tensor

import gtsops
from gtsops._arguments import check_integers, widen
from gtsops.compat._packed_sampling import sample_counts
from gtsops.compat._pointnet import as_float, group_around, inverse_distance_weights
from gtsops.compat._shapes import check_layout, check_rows

__all__ = [
    "batch2offset",
    "farthest_point_sampling",
    "grouping",
    "interpolation",
    "knn_query",
    "knn_query_and_group",
    "offset2batch",
]

_MISSING_DISTANCE = 1e5


def knn_query(
    nsample: int,
    xyz: Tensor,
    offset: Tensor,
    new_xyz: Tensor | None = None,
    new_offset: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Indices and distances, `(M, nsample)`, self included. Spare slots hold -1 and 1e5."""
    index, sq_distance = _search(nsample, xyz, offset, new_xyz, new_offset)
    return index.int(), sq_distance.sqrt().masked_fill_(index < 0, _MISSING_DISTANCE)


def farthest_point_sampling(xyz: Tensor, offset: Tensor, new_offset: Tensor) -> Tensor:
    """The rows of as many farthest points as `new_offset` asks for, from each cloud's first."""
    check_layout("(N, 3)", xyz=xyz)
    lengths, counts = _lengths(offset), _lengths(new_offset, "new_offset")
    if lengths.shape != counts.shape:
        raise ValueError(f"new_offset must have {len(lengths)} clouds; got {len(counts)}")
    index: Tensor = sample_counts(xyz, lengths, counts)
    return index.int()


def grouping(
    idx: Tensor, feat: Tensor, xyz: Tensor, new_xyz: Tensor | None = None, with_xyz: bool = False
) -> Tensor:
    """`(M, nsample, C)`, zero at -1. `with_xyz` puts the offsets from `new_xyz` first."""
    check_layout("(N, C)", feat=feat)
    feat = widen(as_float(feat))
    if not with_xyz:
        return gtsops.group(feat, idx)
    return group_around(widen(xyz), xyz if new_xyz is None else new_xyz, feat, idx)


def knn_query_and_group(
    feat: Tensor,
    xyz: Tensor,
    offset: Tensor | None = None,
    new_xyz: Tensor | None = None,
    new_offset: Tensor | None = None,
    idx: Tensor | None = None,
    nsample: int | None = None,
    with_xyz: bool = False,
) -> tuple[Tensor, Tensor]:
    """`grouping`'s result and the indices, which are searched for unless `idx` is given."""
    if idx is not None:
        return grouping(idx, feat, xyz, new_xyz, with_xyz), idx
    if nsample is None or offset is None:
        raise ValueError("without idx, nsample and offset are required")
    index = _search(nsample, xyz, offset, new_xyz, new_offset).index
    return grouping(index, feat, xyz, new_xyz, with_xyz), index.int()


def interpolation(
    xyz: Tensor, new_xyz: Tensor, feat: Tensor, offset: Tensor, new_offset: Tensor, k: int = 3
) -> Tensor:
    """Features at `new_xyz`, by inverse distance from the `k` nearest of `xyz`."""
    index, sq_distance = _search(k, xyz, offset, new_xyz, new_offset)
    check_rows("feat", feat, xyz)
    feat = widen(as_float(feat))
    weights = inverse_distance_weights(sq_distance.sqrt()).to(feat.dtype)
    return gtsops.neighbor_reduce(feat, index, "sum", weights)


def offset2batch(offset: Tensor) -> Tensor:
    """The cloud of each point."""
    return torch.repeat_interleave(_lengths(offset))


def batch2offset(batch: Tensor) -> Tensor:
    """The end of each cloud in a sorted batch vector."""
    return gtsops.lengths_from_batch(batch).cumsum(0).int()


def _search(
    k: int, xyz: Tensor, offset: Tensor, new_xyz: Tensor | None, new_offset: Tensor | None
) -> gtsops.Neighbors:
    check_layout("(N, 3)", xyz=xyz, new_xyz=new_xyz)
    if new_xyz is None or (new_xyz is xyz and (new_offset is None or new_offset is offset)):
        return gtsops.knn(xyz.detach(), k, lengths=_lengths(offset))
    if new_offset is None:
        raise ValueError("new_xyz was given without new_offset")
    query_lengths = _lengths(new_offset, "new_offset")
    return gtsops.knn(
        xyz.detach(), k, new_xyz.detach(), lengths=_lengths(offset), query_lengths=query_lengths
    )


def _lengths(offset: Tensor, name: str = "offset") -> Tensor:
    check_layout("(B)", **{name: offset})
    check_integers(name, offset)
    return offset.diff(prepend=offset.new_zeros(1)).long()
