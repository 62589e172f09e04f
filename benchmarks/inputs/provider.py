"""Shapes what is at hand into each case's input, and says where it came from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gtsops.benchmarks.inputs.awkward import KINDS
from gtsops.benchmarks.inputs.files import Collection
from gtsops.benchmarks.inputs.generated import lidar_sweep, surface_mesh
from gtsops.io import PointData, sample_surface
from gtsops.io.point_data import Array

_GENERATED_MESHES = 4
_MOST_GENERATED = 64


@dataclass(frozen=True)
class Sizes:
    clouds: int
    points: int
    large_points: int
    mesh_side: int
    is_tiny: bool = False


FULL = Sizes(clouds=32, points=1024, large_points=120_000, mesh_side=55)
TINY = Sizes(clouds=2, points=128, large_points=1024, mesh_side=8, is_tiny=True)


class Clouds(NamedTuple):
    points: Tensor  # (B, N, D)
    source: str

    def random(self, *shape: int, seed: int) -> Tensor:
        """Normal values of the points' type, the same on every device."""
        return torch.randn(shape, generator=torch.Generator().manual_seed(seed)).to(self.points)


class Shape(NamedTuple):
    """What to generate."""

    clouds: int
    points: int
    kind: str = "surface"
    dims: int = 3
    dtype: torch.dtype = torch.float32


class Mesh(NamedTuple):
    faces: Tensor  # (F, 3)
    num_points: int
    source: str


class _Found(NamedTuple):
    shapes: list[PointData]
    source: str


@dataclass(frozen=True)
class Inputs:
    """The same collections, sizes and seed always give the same inputs."""

    collections: Sequence[Collection]
    sizes: Sizes
    device: torch.device
    seed: int = 0

    @cached_property
    def small_clouds(self) -> Clouds:
        """A training batch in the unit ball, from clouds or else from meshes."""
        batch, count = self.sizes.clouds, self.sizes.points
        return self._batch(self._clouds(batch, count) or self._surfaces(batch), batch, count)

    @cached_property
    def dense_clouds(self) -> Clouds:
        """Half as many clouds of twice the size, from meshes or else from clouds."""
        batch, count = self.sizes.clouds // 2, self.sizes.points * 2
        return self._batch(self._surfaces(batch) or self._clouds(batch, count), batch, count)

    @cached_property
    def large_cloud(self) -> Clouds:
        """The largest shape, whole and at its own scale."""
        shapes = [
            (s.points, c.path) for c in self.collections for s in c.shapes if self._is_large(s)
        ]
        if shapes:
            points, path = max(shapes, key=lambda entry: len(entry[0]))
            source = f"the largest cloud read from {path}"
            if points.dtype.itemsize > 4:  # float32 would ruin map coordinates
                points = points - points.mean(axis=0)
        else:
            points = lidar_sweep(self.sizes.large_points, np.random.default_rng(self.seed))
            source = self._generated("LiDAR-like sweep", f"cloud of {self._least_large:,} points")
        return Clouds(self._to_device(points[None]), source)

    @cached_property
    def mesh(self) -> Mesh:
        """All the meshes as the parts of one."""
        meshes, source = self._find(lambda s: s.faces is not None, self.sizes.clouds, "mesh") or (
            self._generated_surfaces(_GENERATED_MESHES, np.random.default_rng(self.seed)),
            self._generated("surfaces", "mesh"),
        )
        parts, total = [], 0
        for faces, count in map(_connectivity, meshes):
            parts.append(faces + total)
            total += count
        return Mesh(torch.from_numpy(np.concatenate(parts)).to(self.device), total, source)

    def generate(self, shape: Shape) -> Clouds:
        batch, count = shape[:2]
        if self.sizes.is_tiny:
            batch, count = min(batch, self.sizes.clouds), min(count, self.sizes.points)
        generator = np.random.default_rng([self.seed, batch, count])
        # A batch of thousands is cut from fewer, larger clouds, which is quicker to generate.
        parts = np.array_split(np.arange(batch), min(batch, _MOST_GENERATED))
        drawn = [KINDS[shape.kind](len(part) * count, shape.dims, generator) for part in parts]
        points = torch.from_numpy(np.concatenate(drawn)).view(batch, count, shape.dims)
        source = f"generated, {shape.kind}, {str(shape.dtype).removeprefix('torch.')}"
        return Clouds(points.to(self.device, shape.dtype), source)

    @property
    def _least_large(self) -> int:
        return self.sizes.large_points // 2

    def _is_large(self, shape: PointData) -> bool:
        return len(shape.points) >= self._least_large

    def _clouds(self, batch: int, count: int) -> _Found | None:
        def is_object(shape: PointData) -> bool:
            return shape.faces is None and len(shape.points) >= count and not self._is_large(shape)

        return self._find(is_object, batch, "cloud")

    def _surfaces(self, batch: int) -> _Found | None:
        return self._find(_has_area, batch, "mesh")

    def _find(self, suits: Callable[[PointData], bool], wanted: int, noun: str) -> _Found | None:
        """Up to `wanted` shapes, from the collections that have the most."""
        offers = [(c.path, list(filter(suits, c.shapes))) for c in self.collections]
        shapes: list[PointData] = []
        paths = []
        for path, offer in sorted(offers, key=lambda entry: -len(entry[1])):
            if count := min(len(offer), wanted - len(shapes)):
                shapes += [offer[i * len(offer) // count] for i in range(count)]
                paths.append(str(path))
        if len(shapes) > 1:
            noun = {"mesh": "meshes", "cloud": "clouds"}[noun]
        return _Found(shapes, f"{len(shapes)} {noun} from {', '.join(paths)}") if shapes else None

    def _batch(self, found: _Found | None, batch: int, count: int) -> Clouds:
        generator = np.random.default_rng(self.seed)
        shapes, source = found or (
            self._generated_surfaces(batch, generator),
            self._generated("surfaces", f"mesh, or object of {count:,} points"),
        )
        if len(shapes) < batch:
            source += f", reused to draw {batch} clouds"
        clouds = [_draw(shapes[i % len(shapes)], count, generator) for i in range(batch)]
        return Clouds(self._to_device(np.stack([_in_unit_ball(c) for c in clouds])), source)

    def _generated_surfaces(self, count: int, generator: np.random.Generator) -> list[PointData]:
        return [surface_mesh(self.sizes.mesh_side, generator) for _ in range(count)]

    def _generated(self, what: str, lacking: str) -> str:
        return f"generated {what}" + (f" (the data has no {lacking})" if self.collections else "")

    def _to_device(self, points: Array) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(points, dtype=np.float32)).to(self.device)


def _has_area(shape: PointData) -> bool:
    if shape.faces is None:
        return False
    a, b, c = shape.points[shape.faces.T]
    return bool(np.cross(b - a, c - a).any())


def _draw(shape: PointData, count: int, generator: np.random.Generator) -> Array:
    if shape.faces is not None:
        return sample_surface(shape, count, seed=generator).points
    return shape.points[np.sort(generator.choice(len(shape.points), count, replace=False))]


def _in_unit_ball(points: Array) -> Array:
    """A cloud that is normalised already stays as it is, so that its ties do too."""
    points = points.astype(np.float64)
    if abs(np.linalg.norm(points, axis=1).max() - 1) < 0.05:
        return points
    points -= points.mean(axis=0)
    return np.asarray(points / (np.linalg.norm(points, axis=1).max() or 1))


def _connectivity(mesh: PointData) -> tuple[Array, int]:
    """Faces and vertex count. Triangles that share no vertices, as in STL, are joined first."""
    assert mesh.faces is not None
    if len(mesh.points) < mesh.faces.size:
        return mesh.faces, len(mesh.points)
    distinct, merged = np.unique(mesh.points, axis=0, return_inverse=True)
    return merged.reshape(-1)[mesh.faces], len(distinct)
