"""GeoConv over a list of every pair in range."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from gtsops._arguments import Lengths, widen
from gtsops._geoconv import Weighting
from gtsops.reference.clouds import centre_chunks, clouds_in, sq_length


def geoconv_aggregate(
    features: Tensor,
    points: Tensor,
    radius: float,
    *,
    lengths: Lengths = None,
    weighting: Weighting = "cosine",
    rows: Tensor | None = None,
) -> Tensor:
    """`rows` asks for only those centres of a single `(N, 3)` cloud."""
    slices, flat = widen(features).flatten(0, -3), widen(points).flatten(0, -2)
    # An exact change of units, in which squares do not overflow.
    scale = 2.0 ** -math.frexp(radius)[1]
    reach = flat.new_tensor(radius) * scale

    pairs = [torch.empty((2, 0), dtype=torch.int64, device=flat.device)]
    for cloud in clouds_in(points.shape[:-1], lengths):
        for chunk in centre_chunks(cloud, cloud, rows, flat.device):
            offset = flat.detach()[cloud.rows] - flat.detach()[chunk, None]
            inside = (offset != 0).any(-1) & (sq_length(offset * scale) < reach * reach)
            i, j = inside.nonzero(as_tuple=True)
            pairs.append(torch.stack((chunk[i], j + cloud.rows.start)))
    centre, neighbor = torch.cat(pairs, 1)

    offset = flat[neighbor] - flat[centre]
    size = offset.detach().abs().amax(-1, keepdim=True)
    unit = F.normalize(offset / size, dim=-1)
    length = (offset * scale * unit).sum(-1)
    if weighting == "cosine":
        share, weight, least_total = unit * unit, (reach - length) ** 2, 0
    else:
        ramp = (reach * reach - length * length) / (0.75 * reach * reach)
        share, weight, least_total = unit.abs(), torch.where(ramp < 1, ramp, 1), 1

    sums = slices.new_zeros((len(flat), slices.shape[-1]))
    for axis in range(3):
        side = 2 * axis + (offset[:, axis] < 0)
        sums = sums.index_add(
            0, centre, (weight * share[:, axis])[:, None] * slices[neighbor, side]
        )
    total = flat.new_full((len(flat),), least_total).index_add(0, centre, weight)
    out = (sums / torch.where(total > 0, total, 1)[:, None]).to(features.dtype)
    return out.view(*points.shape[:-1], features.shape[-1]) if rows is None else out[rows]
