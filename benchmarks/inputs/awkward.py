"""Seeded clouds of the kinds that trip up spatial indexes, in any number of dimensions."""

import math
from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from gtsops.benchmarks.inputs.generated import BEAMS, lidar_sweep, surface_mesh
from gtsops.io import sample_surface
from gtsops.io.point_data import Array

_MESH_SIDE = 24
_CLUSTERS = 12


def surface(count: int, dims: int, generator: Generator) -> Array:
    """In the unit ball. Axes past the third are kinked functions of those, as features are."""
    points = sample_surface(surface_mesh(_MESH_SIDE, generator), count, seed=generator).points
    points /= np.linalg.norm(points, axis=1).max()
    hidden = np.maximum(points @ generator.normal(size=(3, 32)) + generator.normal(size=32) / 2, 0)
    extra = np.maximum(hidden @ generator.normal(size=(32, max(dims - 3, 0))) / 4, 0)
    return np.column_stack([points, extra])[:, :dims]


def filled(count: int, dims: int, generator: Generator) -> Array:
    return generator.uniform(-1, 1, (count, dims))


def in_order(count: int, dims: int, generator: Generator) -> Array:
    points = surface(count, dims, generator)
    return points[points[:, 0].argsort()]


def grid(count: int, dims: int, _: Generator) -> Array:
    side = math.ceil(count ** (1 / dims))
    steps = np.linspace(-1, 1, side, endpoint=False)
    return np.column_stack(
        [steps[axis] for axis in np.unravel_index(np.arange(count), [side] * dims)]
    )


def flat(count: int, dims: int, generator: Generator) -> Array:
    return np.where(np.arange(dims) == 1, 0, filled(count, dims, generator))


def line(count: int, dims: int, generator: Generator) -> Array:
    return np.outer(filled(count, 1, generator), filled(1, dims, generator))


def clustered(count: int, dims: int, generator: Generator) -> Array:
    """Clusters whose widths span three orders of magnitude."""
    owner = generator.integers(_CLUSTERS, size=count)
    widths = np.geomspace(1e-4, 0.1, _CLUSTERS)[owner, None]
    return filled(_CLUSTERS, dims, generator)[owner] + widths * generator.normal(size=(count, dims))


def duplicate(count: int, dims: int, generator: Generator) -> Array:
    return filled(1, dims, generator).repeat(count, axis=0)


def outliers(count: int, dims: int, generator: Generator) -> Array:
    """One point in a hundred is up to a million times farther out."""
    points = surface(count, dims, generator)
    far = points[::100]
    far += filled(len(far), dims, generator) * 10 ** generator.uniform(1, 6, (len(far), 1))
    return points


def sweep(count: int, dims: int, generator: Generator) -> Array:
    return lidar_sweep(count + BEAMS, generator)[:count, :dims]


KINDS: dict[str, Callable[[int, int, Generator], Array]] = {
    "surface": surface,
    "filled": filled,
    "sorted": in_order,
    "grid": grid,
    "flat": flat,
    "line": line,
    "clustered": clustered,
    "duplicate": duplicate,
    "outliers": outliers,
    "sweep": sweep,
}
