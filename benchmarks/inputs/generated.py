"""Seeded stand-ins for real data: closed surfaces and a LiDAR sweep."""

import numpy as np

from gtsops.io import PointData
from gtsops.io.point_data import Array

BEAMS = 64
_BEAM_ELEVATIONS = np.radians((-24.8, 2.0))
_RANGE_NOISE = 0.01
_STREET = np.array([(-70.0, -14.0, -1.73), (70.0, 18.0, 30.0)])  # metres from the sensor
_OBSTACLES = 40


def surface_mesh(side: int, generator: np.random.Generator) -> PointData:
    """A torus of side x side vertices, anywhere from round to boxy and from plump to flat."""
    angles = np.linspace(0, 2 * np.pi, side, endpoint=False)
    around, through = (grid.ravel() for grid in np.meshgrid(angles, angles, indexing="ij"))
    roundness, thickness = generator.uniform(0.3, 1), generator.uniform(0.15, 0.6)

    def squared_off(wave: Array) -> Array:
        return np.asarray(np.sign(wave) * np.abs(wave) ** roundness)

    reach = 1 + thickness * squared_off(np.cos(through))
    x, y = reach * squared_off(np.cos(around)), reach * squared_off(np.sin(around))
    points = np.column_stack([x, y, thickness * squared_off(np.sin(through))])
    points *= generator.uniform(0.25, 1, 3)

    grid = np.arange(side * side).reshape(side, side)
    steps = ((0, 0), (1, 0), (1, 1), (0, 1))
    quads = np.stack([np.roll(grid, step, (0, 1)).ravel() for step in steps], axis=1)
    # Random diagonals give valences from 4 to 8, as in a real mesh.
    quads = np.where(generator.random((len(quads), 1)) < 0.5, quads, np.roll(quads, 1, axis=1))
    return PointData(points, faces=quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3))


def lidar_sweep(count: int, generator: np.random.Generator) -> Array:
    """About `count` returns of a spinning sensor in a street with boxes, beam after beam."""
    elevation = np.linspace(_BEAM_ELEVATIONS[1], _BEAM_ELEVATIONS[0], BEAMS)[:, None]
    # Starting off the axes keeps every ray from being parallel to a wall.
    azimuth = np.linspace(0, 2 * np.pi, count // BEAMS, endpoint=False) + 1e-4
    flat = np.cos(elevation)
    components = flat * np.cos(azimuth), flat * np.sin(azimuth), np.sin(elevation)
    rays = np.stack(np.broadcast_arrays(*components)).reshape(3, -1)

    def entry_and_exit(box: Array) -> tuple[Array, Array]:
        crossings = box[:, :, None] / rays
        return crossings.min(axis=0).max(axis=0), crossings.max(axis=0).min(axis=0)

    _, distance = entry_and_exit(_STREET)
    for _ in range(_OBSTACLES):
        lane = generator.choice((-1, 1)) * generator.uniform(4, 13)
        corner = np.array([generator.uniform(-50, 50), lane, _STREET[0, 2]])
        size = generator.uniform((0.3, 0.3, 1.2), (4.5, 2, 3))
        entry, leave = entry_and_exit(np.stack([corner, corner + size]))
        distance = np.where((entry > 0) & (entry < leave), np.minimum(entry, distance), distance)
    distance += generator.normal(0, _RANGE_NOISE, distance.shape)
    return np.ascontiguousarray((rays * distance).T, dtype=np.float32)
