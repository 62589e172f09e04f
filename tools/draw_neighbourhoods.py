"""Draws docs/images/neighbourhoods.png. Needs matplotlib."""

from pathlib import Path

import matplotlib.pyplot as plt
import torch
from matplotlib.axes import Axes
from torch import Tensor

import gtsops
from gtsops.plots.neighborhoods import MARK_COLOR, NEIGHBOR_COLOR, draw_star

K = 20
GAP = 0.26
SHEET_COLOURS = ("#8fb4d9", "#c9c9c9")


def two_scanned_sheets() -> tuple[Tensor, Tensor]:
    """Points along scan lines, as a LiDAR takes them, and whether each is on the lower sheet."""
    generator = torch.Generator().manual_seed(0)
    along, across = torch.arange(-24, 25) * 0.07, torch.arange(-7, 8) * 0.22
    points = torch.cartesian_prod(along, across, torch.tensor([0, -GAP]))
    lower = points[:, 2] < 0
    return points + 0.003 * torch.randn(points.shape, generator=generator), lower


def draw(axes: Axes, points: Tensor, lower: Tensor, centre: int, neighbours: Tensor) -> None:
    # An oblique view, with the sheets pulled apart.
    x, y, z = points.T
    right, up = x + 0.5 * y, 0.5 * y + 2.4 * z
    shown = (x.abs() < 0.53) & (y.abs() < 0.5)
    for sheet, colour in zip((~lower, lower), SHEET_COLOURS, strict=True):
        axes.scatter(right[shown & sheet], up[shown & sheet], s=12, color=colour)
    places = torch.stack([right, up], dim=1).numpy()
    for sheet, colour in ((~lower, NEIGHBOR_COLOR), (lower, MARK_COLOR)):
        draw_star(axes, places[centre], places[neighbours[sheet[neighbours]].numpy()], colour)
    axes.set_aspect("equal")
    axes.set_axis_off()


def main() -> None:
    points, lower = two_scanned_sheets()
    centre = int(points.norm(dim=1).argmin())
    neighbourhoods = {
        "knn": gtsops.knn(points, K, include_self=False).index,
        "log_polar_neighbors": gtsops.log_polar_neighbors(points, K).index,
        "mesh_neighbors": gtsops.mesh_neighbors(points, K, seed=0),
    }
    figure, panels = plt.subplots(1, 3, figsize=(10, 2.4), layout="constrained")
    for axes, (name, index) in zip(panels, neighbourhoods.items(), strict=True):
        draw(axes, points, lower, centre, index[centre])
        axes.set_title(name, family="monospace")
    figure.savefig(Path(__file__).parents[1] / "docs/images/neighbourhoods.png", dpi=90)


if __name__ == "__main__":
    main()
