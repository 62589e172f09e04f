"""Ball pivoting (Bernardini et al.), through Open3D."""

import numpy as np
import torch
from torch import Tensor

from gtsops._host import HostKernels
from gtsops._optional import require

# In units of the median distance between nearest neighbours. Random samples have gaps that only the
# last can span.
RADII = (1.25, 2.5, 5.0)
NORMAL_NEIGHBORS = 12


def ball_pivoting(kernels: HostKernels, cloud: Tensor) -> Tensor:
    o3d = require("open3d", 'method="ball_pivoting"')
    # The ball needs normals that agree in sign. Open3D's way of turning them raises on flat clouds,
    # so the front's faces give the signs.
    front = kernels("advancing_front", cloud).numpy()
    if len(front) == 0:
        return torch.from_numpy(front)
    finite = cloud.isfinite().all(-1).nonzero()[:, 0].numpy()
    rows = np.sort(finite[np.unique(cloud.numpy()[finite], axis=0, return_index=True)[1]])

    # Open3D has absolute tolerances, so it gets the cloud at the origin and with unit spacing.
    points = cloud.double().numpy()[rows]
    points = np.ldexp(points, -np.frexp(np.abs(points).max())[1])
    points -= np.median(points, axis=0)
    samples = o3d.geometry.PointCloud(o3d.utility.Vector3dVector(points))
    samples.scale(1 / np.median(samples.compute_nearest_neighbor_distance()), np.zeros(3))

    guide = o3d.geometry.TriangleMesh(
        samples.points, o3d.utility.Vector3iVector(np.searchsorted(rows, front).astype(np.int32))
    )
    samples.normals = guide.compute_vertex_normals().vertex_normals
    samples.estimate_normals(o3d.geometry.KDTreeSearchParamKNN(NORMAL_NEIGHBORS))
    mesh = o3d.geometry.TriangleMesh.create_from_point_cloud_ball_pivoting(
        samples, o3d.utility.DoubleVector(RADII)
    )
    return torch.from_numpy(rows[np.asarray(mesh.triangles)])
