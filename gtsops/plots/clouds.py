"""Preparing a file's points to be drawn, and drawing them."""

from dataclasses import dataclass, field

import numpy as np
import torch
from matplotlib import colormaps
from matplotlib.axes import Axes

from gtsops import farthest_points
from gtsops.io import PointData
from gtsops.io.point_data import Array

# More would be smaller than a pixel, and slow.
_MOST_DOTS = 150_000
# Farthest points are picked among at most this many random ones.
_MOST_CANDIDATES = 500_000
# The frame reaches this many times its own width beyond the middle 98% of the points.
_FRAME_REACH = 1.0


@dataclass(frozen=True, eq=False)
class Cloud:
    """A file's finite points.

    Attributes:
        points: float64, about their median, so that map coordinates keep their precision.
        rows: of each point in the file.
        faces: those with finite corners, or None.
        notes: what a picture of the cloud must admit; drawing adds to them.
    """

    name: str
    points: Array
    rows: Array
    faces: Array | None
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, name: str, data: PointData) -> "Cloud":
        is_finite = np.asarray(np.isfinite(data.points).all(axis=1))
        rows = np.flatnonzero(is_finite)
        if len(rows) == 0:
            raise ValueError(f"{name} has no finite points")
        points = data.points[rows].astype(np.float64)
        faces = None
        if data.faces is not None and (whole := is_finite[data.faces].all(axis=1)).any():
            faces = (is_finite.cumsum() - 1)[data.faces[whole]]
        notes = [f"{len(is_finite):,} point{'s' * (len(is_finite) > 1)}"]
        if lost := len(is_finite) - len(rows):
            notes.append(f"{lost:,} not finite")
        return cls(name, points - np.median(points, axis=0), rows, faces, notes)


def random_rows(count: int, most: int) -> Array:
    """The same each time, and in order."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))


def even_sample(points: Array, most: int) -> Array:
    """The points, or that many of them that are far apart."""
    if len(points) <= most:
        return points
    points = points[random_rows(len(points), max(most, _MOST_CANDIDATES))]
    picks: Array = farthest_points(torch.from_numpy(points), most).numpy()
    return points[picks]


def frame(axes: Axes, view: Array, notes: list[str]) -> None:
    """Fits the axes to the points, but for strays that would shrink the rest to a dot."""
    low, high = np.quantile(view[:, :2], [0.01, 0.99], axis=0)
    reach = _FRAME_REACH * (high - low).max() or np.inf
    inside = ((low - reach <= view[:, :2]) & (view[:, :2] <= high + reach)).all(axis=1)
    if strays := np.count_nonzero(~inside):
        notes.append(f"{strays:,} far outside the picture")
    low, high = view[inside, :2].min(axis=0), view[inside, :2].max(axis=0)
    margin = 0.04 * (high - low).max() or 1
    axes.set(xlim=(low[0] - margin, high[0] + margin), ylim=(low[1] - margin, high[1] + margin))
    axes.set_aspect("equal")
    axes.set_axis_off()


def draw_points(
    axes: Axes, view: Array, notes: list[str], colors: Array | None = None, area: float = 12_000
) -> None:
    """Dots from back to front, shaded by depth. They share `area`, in square typographic points."""
    shown = random_rows(len(view), _MOST_DOTS)
    if len(shown) < len(view):
        notes.append(f"a random {len(shown):,} are drawn")
    shown = shown[view[shown, 2].argsort()]
    far, near = np.quantile(view[shown, 2], [0.02, 0.98])
    is_flat = near - far <= 1e-9 * np.ptp(view[shown])
    nearness = np.ones(len(shown)) if is_flat else np.interp(view[shown, 2], [far, near], [0, 1])
    shades = colormaps["Blues"](0.3 + 0.55 * nearness) if colors is None else colors[shown]
    size = np.clip(area / len(shown), 0.5, 30)
    axes.scatter(view[shown, 0], view[shown, 1], s=size, c=shades, linewidths=0, rasterized=True)
    frame(axes, view, notes)
