"""Turns a file's contents into a network's input, alike in training and prediction."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
import torch

from gtsops.io import PointData, sample_surface
from gtsops.io.point_data import Array
from gtsops.models.data.blocks import Blocks, SceneBlocks
from gtsops.models.data.items import Item, Items
from gtsops.models.data.partition import order_by_place

Task: TypeAlias = Literal["classify", "parts", "scenes"]

# Scans have stray points below the ground.
_FLOOR_QUANTILE = 0.01


@dataclass(frozen=True)
class Preprocessing:
    """Plain values: `Preprocessing(**dataclasses.asdict(p)) == p`.

    Its random choices have a fixed seed, so a file always gives the same items, and runs with
    different seeds share their cached meshes and diagrams.

    Attributes:
        num_points: the points in an item.
        unit_ball: whether a shape is scaled to radius 1, besides being centred.
        block_width: of a scene's columns, in its own units. 0 makes them as narrow as they can be.
        colors: whether a scene's features start with its colours.
    """

    task: Task
    num_points: int
    unit_ball: bool = True
    block_width: float = 0.0
    colors: bool = False

    def __post_init__(self) -> None:
        if self.num_points < 1:
            raise ValueError(f"num_points must be at least 1, got {self.num_points}")
        if not self.block_width >= 0:
            raise ValueError(f"block_width must be at least 0, got {self.block_width}")

    @property
    def feature_channels(self) -> int:
        return 3 + 3 * self.colors if self.task == "scenes" else 0

    def shape(self, point_data: PointData) -> Item:
        """A classifier's input: a mesh sampled by area, or a cloud's points in random order."""
        if point_data.faces is not None:
            point_data = sample_surface(point_data, self.num_points, seed=0)
        _, points = self._shuffled_shape(point_data)
        return {"points": torch.from_numpy(np.resize(points, (self.num_points, 3))).float()}

    def blocks(self, point_data: PointData) -> Items:
        """A segmenter's input: items in which each finite point, or vertex, is "counted" once.

        They have "rows" of `point_data`, and its own labels, if any, as "label".
        """
        if self.task == "scenes":
            return self.regions(point_data, [finite_rows(point_data)])[0]
        rows, points = self._shuffled_shape(point_data)
        return Blocks(self.num_points, rows, points, _take(point_data.labels, rows))

    def regions(self, scene: PointData, regions: Sequence[Array]) -> list[Items]:
        """The blocks of each set of finite rows, all in the frame of their union."""
        colors = _colors_as_bytes(scene) if self.colors else None
        whole = scene.points[np.concatenate(regions)].astype(np.float64, copy=False)
        bounds = np.stack([whole.min(axis=0), whole.max(axis=0)])
        origin = np.append(bounds.mean(axis=0)[:2], np.quantile(whole[:, 2], _FLOOR_QUANTILE))

        def blocks(rows: Array) -> Items:
            points = scene.points[rows] - origin
            order = order_by_place(points, self.num_points, self.block_width)
            rows = rows[order]
            columns = points[order], _take(scene.labels, rows), _take(colors, rows)
            return SceneBlocks(self.num_points, rows, *columns, bounds - origin)

        return [blocks(rows) for rows in regions]

    def _shuffled_shape(self, point_data: PointData) -> tuple[Array, Array]:
        rows = np.random.default_rng(0).permutation(finite_rows(point_data))
        points = point_data.points[rows].astype(np.float64)
        points -= points.mean(axis=0)
        if self.unit_ball:
            points /= np.sqrt(np.einsum("ij,ij->i", points, points).max()) or 1
        return rows, points


def finite_rows(point_data: PointData) -> Array:
    is_finite = np.isfinite(point_data.points)
    if is_finite.size and is_finite.all():
        return np.arange(len(is_finite))
    rows = np.flatnonzero(is_finite.all(axis=1))
    if len(rows) == 0:
        raise ValueError("the cloud has no finite points")
    warnings.warn(
        f"{len(is_finite) - len(rows)} of {len(is_finite)} points are not finite, and are left out",
        stacklevel=2,
    )
    return rows


def _take(column: Array | None, rows: Array) -> Array | None:
    return None if column is None else column[rows]


def _colors_as_bytes(scene: PointData) -> Array:
    """Files do not state their scale, and many LAS files keep 8-bit values in 16-bit fields."""
    if scene.colors is None:
        raise ValueError("the cloud has no colours, and the network takes them as input")
    if scene.colors.dtype == np.uint8:
        return scene.colors
    colors = np.nan_to_num(scene.colors)
    brightest = colors.max()
    white = 65535 if brightest > 255 else 1 if colors.dtype.kind == "f" and brightest <= 1 else 255
    return np.asarray((colors * (255 / white)).round().clip(0, 255), dtype=np.uint8)
