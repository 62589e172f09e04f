"""Local geometry by torch's dense linear algebra. Like the kernels, it works in float64."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from gtsops._arguments import Lengths, widen
from gtsops._normals import Viewpoint
from gtsops.reference.clouds import clouds_in
from gtsops.reference.searches import knn

TIE = 2.0**-32  # Shares of the variance that are closer than this count as equal.


class Patches(NamedTuple):
    """A row for each row of the flattened batch."""

    centre: Tensor  # Zero unless real.
    real: Tensor  # Finite, and not padding.
    offsets: Tensor  # (rows, k, 3), in units; zero unless present.
    present: Tensor
    other: Tensor  # Present, and not the centre.
    unit: Tensor  # The largest component of an offset.
    epsilon: float

    @property
    def noise(self) -> Tensor:
        """In units, how far rounding may have moved a point."""
        return (_largest(self.centre.detach()) / self.unit + 1) * self.epsilon + 2.0**-32


def _largest(vectors: Tensor) -> Tensor:
    return vectors.abs().amax(-1)


def _patches(points: Tensor, index: Tensor, lengths: Lengths) -> Patches:
    flat, index = points.flatten(0, -2).double(), index.flatten(0, -2).long()
    real, rows = torch.zeros_like(flat[:, 0], dtype=torch.bool), torch.zeros_like(index)
    for cloud in clouds_in(points.shape[:-1], lengths):
        real[cloud.rows] = flat[cloud.rows].isfinite().all(-1)
        rows[cloud.rows] = (index[cloud.rows] - cloud.base + cloud.rows.start).clamp(min=0)
    centre = torch.where(real[:, None], flat, 0)
    present = real[:, None] & (index >= 0) & real[rows]
    offsets = torch.where(present[..., None], centre[rows] - centre[:, None], 0)
    unit = _largest(F.pad(offsets.detach().flatten(1), (0, 1), value=2.0**-1022))
    other = present & (rows != torch.arange(len(flat), device=flat.device)[:, None])
    epsilon = torch.finfo(widen(points).dtype).eps
    return Patches(centre, real, offsets / unit[:, None, None], present, other, unit, epsilon)


def _principal_axes(offsets: Tensor, present: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The mean, the ascending variances, and the axes as columns."""
    count = present.sum(-1).clamp(min=1)[:, None, None]
    mean = (offsets * present[..., None]).sum(1, keepdim=True) / count
    centred = (offsets - mean) * present[..., None]
    covariance = centred.mT @ centred / count
    # A lone point faces up, and has no gradient.
    lone = (covariance == 0).flatten(1).all(-1)
    stand_in = torch.diag(offsets.new_tensor([1, 2, 0]))
    variances, axes = torch.linalg.eigh(torch.where(lone[:, None, None], stand_in, covariance))
    return mean, variances * ~lone[:, None], axes


def adaptive_neighbors(
    points: Tensor, k: int = 16, *, lengths: Lengths = None, min_k: int = 6, eta: float = 0.32
) -> Tensor:
    nearest = knn(points.detach(), k, lengths=lengths, include_self=False).index
    patches = _patches(points.detach(), nearest, lengths)
    slots = torch.arange(k, device=points.device)
    flat = eta**2 / (1 + eta**2)  # s3 / sqrt(s1^2 + s2^2) = eta, as a share of the variance.

    least = torch.full_like(patches.unit, math.inf)
    stays = patches.present
    for size in range(k, min(min_k, k) - 1, -1):
        mean, variances, axes = _principal_axes(patches.offsets, patches.present & (slots < size))
        shares = (variances / variances.sum(-1, keepdim=True)).nan_to_num()
        better = (least >= flat - TIE) & (shares[:, 0] < (least - TIE).clamp(min=flat - TIE))
        least = torch.where(better, shares[:, 0], least)
        squares = ((patches.offsets - mean) @ axes).square()
        off_plane = (squares * (shares <= shares[:, :1] + TIE)[:, None]).sum(-1)
        near = off_plane <= squares.sum(-1) * (flat + TIE)
        stays = torch.where(better[:, None], patches.present & ((slots < size) | near), stays)

    stays = stays.view(nearest.shape)
    return torch.where(stays, nearest, -1).gather(-1, (~stays).byte().argsort(stable=True))


def estimate_normals(
    points: Tensor, index: Tensor, *, lengths: Lengths = None, viewpoint: Viewpoint = None
) -> Tensor:
    patches = _patches(points, index, lengths)
    _, variances, axes = _principal_axes(patches.offsets, patches.present)
    normals, centre = axes[..., 0], patches.centre.detach()

    anchors = torch.zeros_like(centre)
    clouds = clouds_in(points.shape[:-1], lengths)
    for number, cloud in enumerate(clouds):
        if viewpoint is None:
            anchors[cloud.rows] = centre[cloud.rows][patches.real[cloud.rows]].mean(0)
        else:
            given = torch.as_tensor(viewpoint, dtype=centre.dtype, device=centre.device)
            anchors[cloud.rows] = given.detach().expand(len(clouds), 3)[number]
    ray = centre - anchors if viewpoint is None else anchors - centre

    tilt = (patches.noise / variances[:, 1].detach().clamp(min=0).sqrt()).clamp(max=0.125)
    shift = (_largest(centre) + _largest(anchors) + patches.unit) * 2 * patches.epsilon
    facing = (normals * ray).sum(-1)
    large = normals.abs() >= (_largest(normals) - tilt.clamp(max=2.0**-10))[:, None]
    lead = normals.gather(1, large.byte().argmax(1, keepdim=True))[:, 0]
    clear = facing.abs() > shift + (_largest(ray) + patches.unit) * tilt
    sign = torch.where(torch.where(clear, facing, lead) < 0, -1, 1) * patches.real
    return (normals * sign[:, None]).view(points.shape).to(points.dtype)


def local_geometry(
    points: Tensor, index: Tensor, normals: Tensor | None = None, *, lengths: Lengths = None
) -> Tensor:
    patches = _patches(points, index, lengths)
    if normals is None:
        normals = estimate_normals(widen(points), index, lengths=lengths)
    normals = torch.where(patches.real[:, None], normals.flatten(0, -2).double(), 0)
    normals = F.normalize(normals, dim=-1, eps=1e-300)

    heights = (patches.offsets * normals[:, None]).sum(-1)
    aside = (patches.offsets - heights[..., None] * normals[:, None]).norm(dim=-1)
    mean = patches.unit / patches.other.sum(-1).clamp(min=1)
    shape = (aside.sum(-1) * mean, heights.sum(-1) * mean, _shape_index(patches, normals, heights))
    out = torch.cat((patches.centre, normals, torch.stack(shape, -1)), -1)
    return (out * patches.real[:, None]).view(*points.shape[:-1], 9).to(points.dtype)


def _shape_index(patches: Patches, normals: Tensor, heights: Tensor) -> Tensor:
    # Reflecting the normal onto the z axis leaves the tangent plane in x and y.
    mirror = normals + F.pad(torch.where(normals[:, 2:] < 0, -1, 1), (2, 0))
    mirror = F.normalize(mirror, dim=-1)[:, None]
    u, v, _ = (patches.offsets - 2 * (patches.offsets @ mirror.mT) * mirror).unbind(-1)
    terms = torch.stack((patches.other.double(), u, v, u * u, u * v, v * v), -1)
    terms = torch.cat((terms, torch.eye(1, 6).to(terms).expand(len(terms), 1, 6)), 1)  # The centre.
    gram, moments = terms.mT @ terms, terms.mT @ F.pad(heights, (0, 1))[..., None]

    count, sq_noise = gram[:, 0, 0].detach(), patches.noise.square()
    lower, failed = torch.linalg.cholesky_ex(gram.detach())
    pivots = lower.diagonal(dim1=1, dim2=2).square()
    determined = (failed == 0) & (pivots.amin(-1) > count * (4 * sq_noise + 2.0**-36))
    beyond_plane = torch.linalg.solve_triangular(lower, moments.detach(), upper=False)[:, 3:, 0]
    curved = determined & (beyond_plane.square().sum(-1) > count * sq_noise)

    _, _, _, uu, uv, vv = torch.linalg.solve(gram[curved], moments[curved])[..., 0].unbind(-1)
    angle = torch.atan2(uu + vv, torch.stack((uu - vv, uv)).norm(dim=0))
    return torch.full_like(count, 0.5).index_put((curved,), 0.5 - angle / math.pi)
