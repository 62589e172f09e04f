"""Points on a mesh, uniform by area."""

import numpy as np

from gtsops.io.point_data import PointData


def sample_surface(
    mesh: PointData, count: int, *, seed: int | np.random.Generator | None = None
) -> PointData:
    """Draw `count` points uniformly by area, each with the unit normal of its triangle.

    Both are in the precision of `mesh.points`. This needs only NumPy.
    """
    if mesh.faces is None:
        raise ValueError("mesh has no faces to sample")
    corners = mesh.points[mesh.faces].astype(np.float64)
    origin, sides = corners[:, 0], corners[:, 1:] - corners[:, :1]
    normals = np.cross(sides[:, 0], sides[:, 1])
    areas = np.linalg.norm(normals, axis=1)
    if not 0 < areas.sum() < np.inf:
        raise ValueError(f"mesh must have a positive, finite area, got {areas.sum() / 2}")

    generator = np.random.default_rng(seed)
    face = generator.choice(len(areas), size=count, p=areas / areas.sum())
    steps = generator.random((count, 2))
    # The far half of the parallelogram folds back onto the triangle.
    steps = np.where(steps.sum(axis=1, keepdims=True) > 1, 1 - steps, steps)
    points = origin[face] + (steps[:, :, None] * sides[face]).sum(axis=1)
    dtype = mesh.points.dtype
    return PointData(points.astype(dtype), (normals[face] / areas[face, None]).astype(dtype))
