"""A file's own mesh, or one reconstructed from its points."""

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from gtsops import reconstruct_surface
from gtsops.io.point_data import Array
from gtsops.plots.camera import Camera
from gtsops.plots.clouds import Cloud, even_sample, frame
from gtsops.plots.figures import add_caption, new_figure

MESH_POINTS = 30_000
# More would take many seconds to draw.
MOST_FACES = 400_000
_MOST_OUTLINED_FACES = 25_000
# A mesh with an edge of over this excess is cut into pieces of this share of its width.
_TOLERATED_EXCESS, _LONGEST_EDGE = 10, 0.015
_MOST_PIECES = 60_000
_COLOR = np.array([0.62, 0.77, 0.93])
_LIGHT = np.array([-0.35, 0.45, 0.82])


def plot_mesh(cloud: Cloud, camera: Camera, most_points: int = MESH_POINTS) -> Figure:
    points, faces = cloud.points, cloud.faces
    if faces is not None and len(faces) <= MOST_FACES:
        title = "its own mesh"
    else:
        if faces is not None:
            cloud.notes.append(f"its own {len(faces):,} faces are too many to draw")
        points = even_sample(points, most_points)
        faces = reconstruct_surface(torch.from_numpy(points)).numpy()
        if len(faces) == 0:
            raise ValueError(f"{cloud.name} gives no surface: its points are too few, or in a line")
        title = "reconstructed mesh"
        if len(points) < len(cloud.points):
            cloud.notes.append(f"meshed from {len(points):,} farthest points")
    cloud.notes.append(f"{len(faces):,} faces")

    figure = new_figure(f"{cloud.name}: {title}", 9, 7.5)
    draw_mesh(figure.subplots(), camera.project(points), faces, cloud.notes)
    add_caption(figure, cloud.notes)
    return figure


def draw_mesh(axes: Axes, view: Array, faces: Array, notes: list[str]) -> None:
    """From back to front, and lit on both sides."""
    triangles = _cut_up(view[faces], _LONGEST_EDGE * np.ptp(view, axis=0).max())
    triangles = triangles[triangles[:, :, 2].mean(axis=1).argsort()]
    normals = np.cross(*(triangles[:, 1:] - triangles[:, :1]).swapaxes(0, 1))
    lengths = np.linalg.norm(normals, axis=1)
    light = np.abs(normals @ _LIGHT) / np.where(lengths > 0, lengths, 1)
    colors = _COLOR * (0.4 + 0.6 * light[:, None]).clip(max=1)
    is_outlined = len(triangles) == len(faces) <= _MOST_OUTLINED_FACES
    edges = 0.7 * colors if is_outlined else colors
    polygons = PolyCollection(
        list(triangles[:, :, :2]),
        facecolors=colors,
        edgecolors=edges,
        linewidths=0.3,
        rasterized=True,
    )
    axes.add_collection(polygons, autolim=False)
    frame(axes, view, notes)


def _cut_up(triangles: Array, longest: float) -> Array:
    """Ordering by depth goes wrong for the long triangles of CAD models, so those are halved."""
    limit = longest * _TOLERATED_EXCESS
    while len(triangles) < _MOST_PIECES:
        lengths = np.linalg.norm(triangles - np.roll(triangles, -1, axis=1), axis=2)
        is_long = lengths.max(axis=1) > limit
        if not is_long.any():
            break
        order = (lengths[is_long].argmax(axis=1)[:, None] + np.arange(3)) % 3
        a, b, c = np.take_along_axis(triangles[is_long], order[:, :, None], axis=1).swapaxes(0, 1)
        halves = [np.stack([end, (a + b) / 2, c], axis=1) for end in (a, b)]
        triangles, limit = np.concatenate([triangles[~is_long], *halves]), longest
    return triangles
