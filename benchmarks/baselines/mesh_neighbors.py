"""Mesh neighbourhoods: rings over the whole batch as one mesh, then a search for the short rows."""

import torch
from torch import Tensor

from gtsops.benchmarks.baselines.rings import rings_torch


def mesh_neighbors(points: Tensor, faces: Tensor, k: int) -> Tensor:
    """(B, N, 3) finite points, with N > k, and (B, F, 3) padded faces to (B, N, k) indices."""
    batch, count, _ = points.shape
    starts = torch.arange(batch, device=points.device)[:, None, None] * count
    rings = rings_torch((faces + starts)[faces[..., 0] >= 0], batch * count, k)
    index = (rings.reshape(batch, count, k) - starts).clamp_(min=-1)

    cloud, centre = (index[..., -1] < 0).nonzero(as_tuple=True)
    rows = index[cloud, centre]
    sq_distance = (points[cloud] - points[cloud, centre, None]).square().sum(-1)
    sq_distance.scatter_(1, rows.where(rows >= 0, centre[:, None]), torch.inf)
    nearest = sq_distance.topk(k, largest=False).indices
    rank = ((rows < 0).cumsum(1) - 1).clamp_(min=0)
    index[cloud, centre] = rows.where(rows >= 0, nearest.gather(1, rank))
    return index
