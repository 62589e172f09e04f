"""Orthographic views. Projecting here is far quicker than mplot3d, and keeps proportions."""

from dataclasses import dataclass

import numpy as np

from gtsops.io.point_data import Array

# A cloud whose height is at most this share of its width is seen from this many degrees above.
_ELEVATIONS = ((0.0, 90.0), (0.15, 50.0), (np.inf, 22.0))


@dataclass(frozen=True)
class Camera:
    """Angles are in degrees. Without an elevation, flatter clouds are seen from higher up."""

    up: str = "z"
    azimuth: float = 30.0
    elevation: float | None = None

    def __post_init__(self) -> None:
        if not np.isfinite([self.azimuth, self.elevation or 0]).all():
            raise ValueError("the azimuth and the elevation must be finite")

    def project(self, points: Array) -> Array:
        """Each point's place to the right, upward, and toward the viewer."""
        upright = np.roll(points, 2 - "xyz".index(self.up), axis=1)
        elevation = self.elevation
        if elevation is None:
            extent = np.ptp(np.quantile(upright, [0.01, 0.99], axis=0), axis=0)
            share = extent[2] / (extent.max() or 1)
            elevation = next(angle for limit, angle in _ELEVATIONS if share <= limit)
        turn, tilt = np.radians([self.azimuth, elevation])
        right = [np.cos(turn), np.sin(turn), 0]
        toward = [np.sin(turn) * np.cos(tilt), -np.cos(turn) * np.cos(tilt), np.sin(tilt)]
        view: Array = upright @ np.column_stack([right, np.cross(toward, right), toward])
        return view
