"""Ring neighbourhoods on a triangle mesh."""

import operator

import torch
from torch import Tensor

from gtsops import _backend
from gtsops._arguments import (
    Lengths,
    check_integers,
    check_not_negative,
    check_tensor,
    lengths_tensor,
)
from gtsops._batches import batch_of, check_lengths
from gtsops._library import define


def ring_neighbors(
    faces: Tensor, num_points: int, k: int, *, lengths: Lengths = None, seed: int | None = None
) -> Tensor:
    """Finds `k` neighbours of each vertex along the edges of a mesh.

    Whole rings are taken while they fit, and then a uniformly random subset of the next. The vertex
    itself is left out.

    Args:
        faces: `(B, F, 3)` indices within each cloud, padded with -1, or `(F, 3)` rows of one cloud
            or of packed clouds.
        num_points: The `N` of the points that the faces index.
        k: Neighbours a vertex. Slots that its component cannot fill are -1.
        lengths: The number of vertices in each cloud.
        seed: Equal seeds give equal results on every device. By default it is drawn from torch's
            generator.

    Returns:
        Indices, `(..., N, k)`, ring by ring.
    """
    check_tensor("faces", faces)
    index: Tensor = _rings(
        faces, lengths_tensor(lengths), seed_tensor(seed, faces.device), num_points, k
    )
    return index


def seed_tensor(seed: int | None, device: torch.device) -> Tensor:
    """The seed as a tensor, so that a compiled or captured graph draws afresh on each run."""
    if seed is None:
        return torch.randint(2**62, (), device=device)
    if not isinstance(seed, (int, torch.SymInt)):
        if not hasattr(seed, "__index__"):
            raise TypeError(f"seed must be an integer or None; got {seed!r}")
        seed = operator.index(seed)
    # torch's own seeds are unsigned.
    if not -(2**63) <= seed < 2**64:
        raise ValueError(f"seed must fit in 64 bits; got {seed}")
    return torch.full((), seed - 2**64 if seed >= 2**63 else seed, dtype=torch.int64, device=device)


def empty_rings(
    faces: Tensor, lengths: Tensor | None, seed: Tensor, num_points: int, k: int
) -> Tensor:
    check_integers("faces", faces)
    if faces.dim() not in (2, 3) or faces.shape[-1] != 3:
        raise ValueError(f"faces must have shape (B, F, 3) or (F, 3); got {tuple(faces.shape)}")
    check_not_negative("num_points", num_points)
    check_not_negative("k", k)
    rows = (*faces.shape[:-2], num_points)
    check_lengths("lengths", lengths, rows, faces.device)
    return faces.new_empty((*rows, k), dtype=torch.int64)


def _compute(index: Tensor, faces: Tensor, lengths: Tensor | None, seed: Tensor, *_: int) -> None:
    vertices = batch_of(index.shape[:-1], lengths, faces.device)
    _backend.launch("rings", faces.device, faces.long().contiguous(), vertices, seed, index)


_rings = define(
    "ring_neighbors(Tensor faces, Tensor? lengths, Tensor seed, SymInt num_points, SymInt k) "
    "-> Tensor",
    empty_rings,
    _compute,
)
