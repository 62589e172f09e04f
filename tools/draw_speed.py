"""Draws each case's speed-up, from the files that `gtsops bench --suite wide --json` writes.

python tools/draw_speed.py docs/images/speed.png avx512.json avx2.json
"""

import json
import statistics
import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

# By the start of a case's name.
GROUPS = {
    "KNN": ("knn",),
    "Radius search": ("radius",),
    "Farthest points": ("farthest",),
    "Log-polar": ("log-polar",),
    "GeoConv": ("geoconv",),
    "Grouping, reduction": ("group", "reduce", "interpolate"),
    "Chamfer": ("chamfer",),
    "EdgeConv": ("edgeconv",),
    "Geometry, topology": ("normals", "descriptor", "adaptive", "mesh", "surface", "rips"),
    "Adapters": ("compat",),
    "Networks, commands": ("dgcnn", "gts", "ported", "command"),
}
TINY_SECONDS = 1e-4


def main(picture: Path, runs: list[Path]) -> None:
    figure = Figure(figsize=(8, 5.5), layout="constrained")
    axes = figure.add_subplot(xscale="log", xlabel="Speed-up over the fastest other contender")
    for number, path in enumerate(runs):
        run, colour = json.loads(path.read_text()), f"C{number}"
        for place, prefixes in enumerate(GROUPS.values()):
            cases = [c for c in run["cases"] if c["name"].startswith(prefixes) and c["lead"]]
            tiny = [c["contenders"][0]["median_seconds"] < TINY_SECONDS for c in cases]
            middle = place + 0.36 * (number - (len(runs) - 1) / 2)
            heights = middle + np.random.default_rng(0).uniform(-0.1, 0.1, len(cases))
            faces = ["white" if is_tiny else colour for is_tiny in tiny]
            axes.scatter(
                [c["lead"] for c in cases], heights, 16, faces, edgecolors=colour, alpha=0.7
            )
        mean = statistics.geometric_mean(c["lead"] for c in run["cases"] if c["lead"])
        label = f"{run['build']['cpu']}, threads: {run['threads']}; geometric mean {mean:.1f}x"
        axes.axvline(mean, color=colour, linestyle=":", label=label)
    axes.scatter([], [], 16, "none", edgecolors="grey", label="gtsops takes under 0.1 ms")
    axes.axvline(1, color="black", linewidth=1)
    axes.set_yticks(range(len(GROUPS)), GROUPS)
    axes.invert_yaxis()
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.legend(loc="lower right", fontsize="small")
    figure.savefig(picture, dpi=110)


if __name__ == "__main__":
    main(Path(sys.argv[1]), [Path(name) for name in sys.argv[2:]])
