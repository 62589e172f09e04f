"""A cloud coloured by label."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from gtsops.io.point_data import Array
from gtsops.plots.camera import Camera
from gtsops.plots.clouds import Cloud, draw_points
from gtsops.plots.figures import add_caption, literal, new_figure
from gtsops.plots.palette import palette

_MOST_ENTRIES = 24
_LONGEST_NAME = 40


def plot_labels(
    cloud: Cloud, camera: Camera, labels: Array, names: Sequence[str], origin: str
) -> Figure:
    """`labels` has an index into `names`, or -1, for each row of the file."""
    labels = labels[cloud.rows]
    colors = palette(len(names)) / 255
    figure = new_figure(f"{cloud.name}: {origin}", 10, 7)
    draw_points(
        figure.subplots(), camera.project(cloud.points), cloud.notes, colors[labels], 50_000
    )

    present, counts = np.unique(labels, return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[:_MOST_ENTRIES]
    legend = figure.legend(
        [Patch(color=tuple(colors[label])) for label in present[commonest]],
        ["-"] * len(commonest),
        loc="outside right center",
        frameon=False,
    )
    # Set afterwards, since a legend hides names that start with an underscore.
    for text, index in zip(legend.get_texts(), commonest, strict=True):
        name = [*names, "unlabelled"][present[index]]
        name = name if len(name) <= _LONGEST_NAME else f"{name[:_LONGEST_NAME]}…"
        text.set_text(f"{literal(name)} ({counts[index]:,})")
    if len(commonest) < len(present):
        cloud.notes.append(
            f"the legend has the commonest {len(commonest)} of {len(present)} labels"
        )
    add_caption(figure, cloud.notes)
    return figure
