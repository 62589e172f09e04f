"""One point's neighbours, by each of several rules."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

import gtsops
from gtsops.io.point_data import Array
from gtsops.plots.camera import Camera
from gtsops.plots.clouds import Cloud, draw_points, random_rows
from gtsops.plots.figures import add_caption, new_figure
from gtsops.plots.mesh import MOST_FACES, draw_mesh

NEIGHBOR_COLOR, MARK_COLOR = "#14508c", "#d1495b"
# The operators answer for every point, so they get only those around the centre: the first number
# of them, and the second if that gives too few neighbours.
_SURROUNDINGS = (2048, 16_384)
_CLOSE_UP = Camera(azimuth=0, elevation=60)
_MOST_CLOSE_DOTS = 5000


def plot_neighborhoods(
    cloud: Cloud,
    camera: Camera,
    kinds: Sequence[str],
    k: int,
    radius: float | None = None,
    row: int | None = None,
) -> Figure:
    """The cloud with the centre marked, then a close-up for each kind, all at one scale."""
    view = camera.project(cloud.points)
    centre = _facing_point(view) if row is None else _index_of(cloud, row)
    figure = new_figure(
        f"{cloud.name}: neighbours of point {cloud.rows[centre]}", 4.5 + 3.2 * len(kinds), 4.6
    )
    overview, *panels = figure.subplots(1, 1 + len(kinds), width_ratios=[1.4] + [1] * len(kinds))
    if cloud.faces is None or len(cloud.faces) > MOST_FACES:
        draw_points(overview, view, cloud.notes)
    else:
        draw_mesh(overview, view, cloud.faces, cloud.notes)
    overview.scatter(*view[centre, :2], s=50, color=MARK_COLOR, edgecolors="white")

    if cloud.faces is not None:
        cloud, centre = _merged(cloud, centre)
    offsets = cloud.points - cloud.points[centre]
    distances = np.linalg.norm(offsets, axis=1)
    by_distance = np.lexsort((np.arange(len(offsets)) != centre, distances))
    found = [_neighbors(kind, cloud, by_distance, k, radius) for kind in kinds]

    reach = 1.15 * max(distances[rows].max(initial=0) for rows in found) or radius or 1
    close = np.flatnonzero(distances <= 1.5 * reach)  # into a panel's corners
    close = close[random_rows(len(close), _MOST_CLOSE_DOTS)]
    frame = _local_frame(offsets[np.concatenate([[centre], *found])])
    for axes, kind, rows in zip(panels, kinds, found, strict=True):
        around, ends = (_CLOSE_UP.project(offsets[r] @ frame)[:, :2] for r in (close, rows))
        size = np.clip(3000 / len(close), 2, 14)
        axes.scatter(*around.T, s=size, color="#b9c4d0", linewidths=0)
        draw_star(axes, np.zeros(2), ends, NEIGHBOR_COLOR)
        axes.set(xlim=(-reach, reach), ylim=(-reach, reach), xticks=[], yticks=[], aspect="equal")
        axes.spines[:].set_color("lightgrey")
        axes.set_title(kind)
        axes.set_xlabel(f"{len(rows)} within {distances[rows].max():.3g}" if len(rows) else "none")
    add_caption(figure, cloud.notes)
    return figure


def draw_star(axes: Axes, centre: Array, ends: Array, color: str) -> None:
    """A centre, joined to its neighbours."""
    axes.add_collection(LineCollection([(centre, e) for e in ends], colors=color, linewidths=0.8))
    axes.scatter(ends[:, 0], ends[:, 1], s=26, color=color, zorder=3)
    axes.scatter(centre[0], centre[1], s=50, color="black", zorder=4)


def _facing_point(view: Array) -> int:
    """In the middle of the picture, and near the viewer; the very nearest is often a stray."""
    off_middle = np.linalg.norm(view[:, :2] - np.median(view[:, :2], axis=0), axis=1)
    middle = np.flatnonzero(off_middle <= np.quantile(off_middle, 0.02))
    return int(middle[view[middle, 2].argsort()[len(middle) * 4 // 5]])


def _index_of(cloud: Cloud, row: int) -> int:
    if row not in cloud.rows:
        raise ValueError(
            f"{cloud.name} has no finite point {row}; its last is {cloud.rows[-1]}, counting from 0"
        )
    return int(np.searchsorted(cloud.rows, row))


def _merged(cloud: Cloud, centre: int) -> tuple[Cloud, int]:
    """STL files, and meshes with seams, repeat a vertex for each side."""
    _, firsts, copy_of = np.unique(cloud.points, axis=0, return_index=True, return_inverse=True)
    kept = np.sort(firsts)
    if len(kept) < len(cloud.points):
        cloud.notes.append(f"{len(kept):,} after merging equal vertices")
    index = np.searchsorted(kept, firsts)[copy_of.ravel()]
    merged = replace(
        cloud, points=cloud.points[kept], rows=cloud.rows[kept], faces=index[cloud.faces]
    )
    return merged, int(index[centre])


def _neighbors(kind: str, cloud: Cloud, by_distance: Array, k: int, radius: float | None) -> Array:
    """Those of the point `by_distance[0]`."""
    centre = by_distance[0]
    if kind == "mesh" and cloud.faces is not None:
        points, faces = torch.from_numpy(cloud.points), torch.from_numpy(cloud.faces)
        index: Array = gtsops.mesh_neighbors(points, k, faces, seed=0)[centre].numpy()
        return index[index >= 0]
    for count in _SURROUNDINGS:
        rows = np.sort(by_distance[:count])  # since ties go by index
        index = _search(kind, torch.from_numpy(cloud.points[rows]), k, radius)[rows == centre][0]
        if kind != "log-polar" or index.min() >= 0 or len(rows) == len(cloud.points):
            break
    else:
        cloud.notes.append(f"log-polar looked at the nearest {count:,} only")
    return rows[index[index >= 0]]


def _search(kind: str, points: torch.Tensor, k: int, radius: float | None) -> Array:
    match kind:
        case "knn":
            index = gtsops.knn(points, k, include_self=False).index
        case "log-polar":
            index = gtsops.log_polar_neighbors(points, k).index
        case "mesh":
            index = gtsops.mesh_neighbors(points, k, seed=0)
        case "adaptive":
            index = gtsops.adaptive_neighbors(points, k, min_k=min(k, 6))
        case "radius" if radius is not None:
            index = gtsops.radius_neighbors(points, radius, k, include_self=False).index
        case _:
            raise ValueError(f"{kind} neighbours need a radius, or are of no known kind")
    return index.numpy()


def _local_frame(offsets: Array) -> Array:
    """Axes along the points' plane and across it, so that a surface is never seen edge on."""
    axes: Array = np.linalg.eigh(offsets.T @ offsets)[1][:, ::-1]
    return axes
