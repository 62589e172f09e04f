"""A cloud's Rips diagram, and the image of its loops."""

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

from gtsops import persistence_diagram, persistence_image
from gtsops.io import PointData, sample_surface
from gtsops.io.point_data import Array
from gtsops.plots.camera import Camera
from gtsops.plots.clouds import Cloud, draw_points, even_sample
from gtsops.plots.figures import add_caption, new_figure

# As the networks take.
DIAGRAM_POINTS = 1024
# Farthest points among this many times more are spread evenly over a mesh.
_OVERSAMPLING = 8


def plot_persistence(cloud: Cloud, camera: Camera, most_points: int = DIAGRAM_POINTS) -> Figure:
    points = cloud.points
    if cloud.faces is not None:
        mesh = PointData(points, faces=cloud.faces)
        points = sample_surface(mesh, _OVERSAMPLING * most_points, seed=0).points
    points = even_sample(points, most_points)
    if points is not cloud.points:
        cloud.notes.append(f"the diagram is of {len(points):,} evenly spread points")
    components, loops = (
        np.asarray(persistence_diagram(torch.from_numpy(points), d)) for d in (0, 1)
    )
    radius = np.linalg.norm(points - points.mean(axis=0), axis=1).max() or 1

    figure = new_figure(f"{cloud.name}: Rips persistence", 13, 5.2)
    overview, diagram, image = figure.subplots(1, 3)
    draw_points(overview, camera.project(points), cloud.notes)
    finite = components[np.isfinite(components[:, 1])]
    top = 1.1 * max(finite.max(initial=0), loops.max(initial=0)) or 1
    _draw_diagram(diagram, finite, loops, top)
    _draw_image(image, loops, 1.1 * loops.max(initial=0) or top, radius)
    add_caption(figure, [*cloud.notes, "lengths are in the file's units"])
    return figure


def _draw_diagram(axes: Axes, components: Array, loops: Array, top: float) -> None:
    axes.plot([0, top], [0, top], color="grey", linewidth=0.8)
    for bars, name, color in ((components, "components", "#14508c"), (loops, "loops", "#d1495b")):
        label = f"{name} ({len(bars):,})"
        axes.scatter(
            bars[:, 0],
            bars[:, 1],
            s=16,
            color=color,
            alpha=0.7,
            linewidths=0,
            label=label,
            clip_on=False,
        )
    axes.set(xlim=(0, top), ylim=(0, top), xlabel="birth", ylabel="death", aspect="equal")
    axes.set_title("Diagram")
    axes.legend(loc="lower right")


def _draw_image(axes: Axes, loops: Array, top: float, radius: float) -> None:
    # The weights of bars depend on the unit of length, and the networks' is the cloud's radius.
    image = persistence_image(torch.from_numpy(loops / radius), (top / radius,) * 2).numpy()
    # A root, or the many short bars would hide the few long ones.
    norm = PowerNorm(0.4, vmin=0, vmax=image.max() or 1)
    drawn = axes.imshow(image, origin="lower", extent=(0, top, 0, top), cmap="magma", norm=norm)
    axes.figure.colorbar(drawn, shrink=0.7)
    axes.set(title="Image of the loops", xlabel="birth", ylabel="persistence")
