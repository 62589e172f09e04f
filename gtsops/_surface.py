"""Triangle meshes through the points of clouds."""

from itertools import accumulate
from typing import Literal

import torch
from torch import Tensor

from gtsops._arguments import Lengths, check_tensor
from gtsops._ball_pivoting import ball_pivoting
from gtsops._host import HostKernels, map_clouds, split_clouds


def reconstruct_surface(
    points: Tensor,
    *,
    lengths: Lengths = None,
    method: Literal["advancing_front", "ball_pivoting"] = "advancing_front",
) -> Tensor:
    """Joins the points of each cloud into a triangle mesh, on host threads.

    Points that are not finite are left out, as are all but the first of equal points.

    Args:
        points: `(B, N, 3)`, or packed `(N, 3)`.
        lengths: The number of points in each cloud.
        method: `"advancing_front"` (Cohen-Steiner and Da) gives an oriented manifold with boundary,
            whose closed parts face outward. `"ball_pivoting"` needs Open3D.

    Returns:
        Faces on the device of `points`: `(B, F, 3)` indices within each cloud, padded with -1, or
        `(F, 3)` rows of packed points.
    """
    methods = {"advancing_front": _advancing_front, "ball_pivoting": ball_pivoting}
    if method not in methods:
        raise ValueError(f"method must be {' or '.join(map(repr, methods))}; got {method!r}")
    check_tensor("points", points)
    clouds = split_clouds(points.detach().cpu(), lengths, dims=3)
    meshes = map_clouds(methods[method], clouds)
    faces = _padded(meshes) if points.dim() == 3 else _packed(meshes, clouds)
    return faces.to(points.device)


def _advancing_front(kernels: HostKernels, cloud: Tensor) -> Tensor:
    return kernels("advancing_front", cloud)


def _padded(meshes: list[Tensor]) -> Tensor:
    faces = torch.full((len(meshes), max([0, *map(len, meshes)]), 3), -1, device="cpu")
    for rows, mesh in zip(faces, meshes, strict=True):
        rows[: len(mesh)] = mesh
    return faces


def _packed(meshes: list[Tensor], clouds: list[Tensor]) -> Tensor:
    starts = accumulate(map(len, clouds), initial=0)
    none = torch.empty((0, 3), dtype=torch.int64, device="cpu")
    return torch.cat([none, *(mesh + start for mesh, start in zip(meshes, starts, strict=False))])
