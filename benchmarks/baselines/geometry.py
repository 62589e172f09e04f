"""Normals, the descriptor and adaptive neighbourhoods, by batched linear algebra and by Open3D."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from gtsops.benchmarks.baselines.knn import knn


def _offsets(points: Tensor, index: Tensor) -> Tensor:
    batch = torch.arange(len(points), device=points.device)[:, None, None]
    return points[batch, index] - points[:, :, None]


def _least_axis(scatter: Tensor) -> tuple[Tensor, Tensor]:
    """The least eigenvalue and its vector, in closed form: several times faster than `eigh`."""
    identity = torch.eye(3, device=scatter.device)
    xx, xy, xz, _, yy, yz, _, _, zz = scatter.flatten(-2).double().unbind(-1)
    mean = (xx + yy + zz) / 3
    xx, yy, zz = xx - mean, yy - mean, zz - mean
    spread = ((xx * xx + yy * yy + zz * zz + 2 * (xy * xy + xz * xz + yz * yz)) / 6).sqrt()
    det = xx * (yy * zz - yz * yz) - xy * (xy * zz - yz * xz) + xz * (xy * yz - yy * xz)
    angle = (det / (2 * spread**3)).nan_to_num().clamp(-1, 1).acos() / 3
    least = (mean + 2 * spread * (angle + 2 * math.pi / 3).cos()).to(scatter.dtype)
    rows = scatter - least[..., None, None] * identity
    crosses = torch.linalg.cross(rows, rows.roll(1, -2))
    best = crosses.square().sum(-1, keepdim=True).max(-2, keepdim=True).indices
    return least, F.normalize(crosses.take_along_dim(best, -2).squeeze(-2), dim=-1, eps=1e-30)


def _outward_normals(points: Tensor, offsets: Tensor) -> Tensor:
    centred = offsets - offsets.mean(-2, keepdim=True)
    _, normals = _least_axis(centred.mT @ centred)
    facing = (normals * (points - points.mean(1, keepdim=True))).sum(-1, keepdim=True)
    return torch.where(facing < 0, -normals, normals)


def normals(points: Tensor, k: int) -> Tensor:
    """(B, N, 3) points to normals, the search included."""
    return _outward_normals(points, _offsets(points, knn(points, k, two_level=True)))


def descriptor(points: Tensor, index: Tensor) -> Tensor:
    """Each row of `index` starts with the point itself."""
    offsets = _offsets(points, index)
    normal = _outward_normals(points, offsets)
    axis = F.one_hot(normal.abs().argmin(-1), 3).to(normal.dtype)
    tangent = F.normalize(torch.linalg.cross(normal, axis), dim=-1)
    local = offsets @ torch.stack((tangent, torch.linalg.cross(normal, tangent), normal), -1)
    others = index.shape[-1] - 1
    alpha, beta = local[..., :2].norm(dim=-1).sum(-1) / others, local[..., 2].sum(-1) / others

    u, v, height = (local / alpha[..., None, None]).unbind(-1)
    terms = torch.stack((torch.ones_like(u), u, v, u * u, u * v, v * v, height), -1)
    gram = terms.mT @ terms
    fit = torch.linalg.solve_ex(gram[..., :6, :6], gram[..., :6, 6]).result
    uu, uv, vv = fit[..., 3:].unbind(-1)
    gamma = (0.5 - torch.atan2(uu + vv, torch.hypot(uu - vv, uv)) / math.pi).nan_to_num(0.5)
    return torch.cat((points, normal, torch.stack((alpha, beta, gamma), -1)), -1)


def adaptive_neighbors(points: Tensor, k: int, min_k: int, eta: float) -> Tensor:
    """Fits every size at once, from running sums."""
    index = knn(points, k + 1, two_level=True)[..., 1:]
    offsets = _offsets(points, index)
    slots = torch.arange(k, device=points.device)
    sums = offsets.cumsum(-2)[..., min_k - 1 :, :]
    means = sums / (slots[min_k - 1 :, None] + 1)
    scatter = (offsets[..., None] * offsets[..., None, :]).cumsum(-3)[..., min_k - 1 :, :, :]
    scatter = scatter - sums[..., None] * means[..., None, :]
    least, planes = _least_axis(scatter)
    sq_ratio = least / (scatter.diagonal(dim1=-2, dim2=-1).sum(-1) - least)
    # Of the sets that are flat enough the largest comes first, and otherwise the flattest.
    best = torch.where(sq_ratio < eta**2, -1.0 - slots[min_k - 1 :], sq_ratio).argmin(-1)
    chosen = best[..., None, None]
    centred = offsets - means.take_along_dim(chosen, -2)
    off = (centred * planes.take_along_dim(chosen, -2)).sum(-1).square()
    stays = (slots < best[..., None] + min_k) | (off <= eta**2 * (centred.square().sum(-1) - off))
    return index.where(stays, -1).gather(-1, (~stays).byte().argsort(stable=True))


def open3d_normals(points: Tensor, k: int, *, tensors: bool) -> Callable[[], list[Any]]:
    """By Open3D's tensor or legacy interface, on points converted beforehand. Signs are its own."""
    import open3d

    open3d.utility.set_max_threads(torch.get_num_threads())
    arrays = points.cpu().numpy()
    if tensors:
        clouds = [open3d.core.Tensor(array) for array in arrays]
    else:
        clouds = [open3d.utility.Vector3dVector(array.astype(np.float64)) for array in arrays]

    def estimate(coordinates: Any) -> Any:
        if tensors:
            cloud = open3d.t.geometry.PointCloud(coordinates)
            cloud.estimate_normals(max_nn=k)
            return cloud.point.normals.numpy()
        cloud = open3d.geometry.PointCloud(coordinates)
        cloud.estimate_normals(open3d.geometry.KDTreeSearchParamKNN(k))
        return np.asarray(cloud.normals)

    return lambda: [estimate(cloud) for cloud in clouds]
