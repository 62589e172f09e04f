"""Mesh neighbourhoods as rings followed by nearest points, without repeats."""

import torch
import torch.nn.functional as F
from torch import Tensor

from gtsops._arguments import Lengths
from gtsops._surface import reconstruct_surface
from gtsops.reference.rings import ring_neighbors
from gtsops.reference.searches import knn


def mesh_neighbors(
    points: Tensor,
    k: int,
    faces: Tensor | None = None,
    *,
    lengths: Lengths = None,
    seed: int | None = None,
) -> Tensor:
    """Reconstruction has no twin: without `faces`, this calls the kernel for them."""
    if faces is None:
        faces = reconstruct_surface(points, lengths=lengths)
    faces = faces.long()
    finite = F.pad(points.isfinite().all(-1), (1, 0))  # Padding, -1, looks up the first.
    kept = finite.gather(-1, faces.flatten(-2) + 1).view(faces.shape).all(-1, keepdim=True)
    rings = ring_neighbors(faces.where(kept, -1), points.shape[-2], k, lengths=lengths, seed=seed)

    nearest = knn(points, k, lengths=lengths, include_self=False).index
    used = (nearest[..., :, None] == rings[..., None, :]).any(-1)
    both = torch.cat((rings, nearest.where(~used, -1)), -1)
    return both.gather(-1, (both < 0).byte().argsort(stable=True)[..., :k])
