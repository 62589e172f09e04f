"""Neighbourhoods that follow a surface."""

import torch
from torch import Tensor

from gtsops import _backend
from gtsops._arguments import (
    Lengths,
    check_points,
    check_same_device,
    check_tensor,
    lengths_tensor,
    widen,
)
from gtsops._batches import clouds_of
from gtsops._library import define
from gtsops._rings import empty_rings, seed_tensor
from gtsops._surface import reconstruct_surface


def mesh_neighbors(
    points: Tensor,
    k: int,
    faces: Tensor | None = None,
    *,
    lengths: Lengths = None,
    seed: int | None = None,
) -> Tensor:
    """Finds `k` neighbours of each point along a mesh, and then by distance if the mesh runs out.

    A row starts as that of `ring_neighbors`, and ends with the nearest points that it does not hold
    yet. The point itself is left out. Faces that name a point that is not finite are ignored.

    Args:
        points: `(B, N, D)`, or packed `(N, D)`. Without `faces`, `D` is 3.
        k: Neighbours a point. Slots that its cloud cannot fill are -1.
        faces: `(B, F, 3)` padded with -1, or `(F, 3)` for packed points. By default, those of
            `reconstruct_surface`, which runs on the host; in training, compute them once.
        lengths: The number of points in each cloud.
        seed: As for `ring_neighbors`.

    Returns:
        Indices, `(..., N, k)`.
    """
    check_tensor("points", points)
    if faces is None:
        faces = reconstruct_surface(points, lengths=lengths)
    check_tensor("faces", faces)
    index: Tensor = _mesh_neighbors(
        widen(points.detach()), faces, lengths_tensor(lengths), seed_tensor(seed, points.device), k
    )
    return index


def _allocate(
    points: Tensor, faces: Tensor, lengths: Tensor | None, seed: Tensor, k: int
) -> Tensor:
    check_points("points", points)
    check_same_device("faces", faces, points)
    if faces.shape[:-2] != points.shape[:-2]:
        raise ValueError(
            f"faces must be batched as points is, {tuple(points.shape)}; got {tuple(faces.shape)}"
        )
    return empty_rings(faces, lengths, seed, points.shape[-2], k)


def _compute(
    index: Tensor, points: Tensor, faces: Tensor, lengths: Tensor | None, seed: Tensor, _: int
) -> None:
    clouds = clouds_of(points, lengths)
    faces = faces.long().contiguous()
    finite_faces = torch.empty_like(faces)
    _backend.launch("finite_faces", points.device, clouds, faces, finite_faces)
    _backend.launch("rings", points.device, finite_faces, clouds[1], seed, index)
    _backend.launch("fill_nearest", points.device, clouds, index)


_mesh_neighbors = define(
    "mesh_neighbors(Tensor points, Tensor faces, Tensor? lengths, Tensor seed, SymInt k) -> Tensor",
    _allocate,
    _compute,
)
