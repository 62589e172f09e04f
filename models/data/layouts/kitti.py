"""SemanticKITTI's conventions for sweeps: classes, the validation drive, and places."""

import itertools
from collections.abc import Sequence
from pathlib import Path

from gtsops.models.data.labels import Classes

# The benchmark's 19 classes, into which moving and rare objects are merged.
CLASSES = Classes(
    {
        "car": [10, 252],
        "bicycle": [11],
        "motorcycle": [15],
        "truck": [18, 258],
        "other-vehicle": [13, 16, 20, 256, 257, 259],
        "person": [30, 254],
        "bicyclist": [31, 253],
        "motorcyclist": [32, 255],
        "road": [40, 60],
        "parking": [44],
        "sidewalk": [48],
        "other-ground": [49],
        "building": [50],
        "fence": [51],
        "vegetation": [70],
        "trunk": [71],
        "terrain": [72],
        "pole": [80],
        "traffic-sign": [81],
    },
    unlabelled=[0, 1, 52, 99],
)
_STRETCHES = 10


def uses_classes(values: set[int]) -> bool:
    return values <= CLASSES.label_of.keys() and not values <= set(CLASSES.unlabelled)


def publishers_splits(sweeps: Sequence[Path]) -> list[str] | None:
    """Sequence 08 validates, if it is there with others."""
    held = [path.parts[-4:-1] == ("sequences", "08", "velodyne") for path in sweeps]
    return ["validation" if h else "train" for h in held] if any(held) and not all(held) else None


def stretches(sweeps: Sequence[Path]) -> list[str]:
    """Consecutive sweeps see the same street, so a place is a stretch of a folder's sweeps."""
    drives = [list(drive) for _, drive in itertools.groupby(sweeps, lambda path: path.parent)]
    return [
        f"{path.parent} {index * _STRETCHES // len(drive)}"
        for drive in drives
        for index, path in enumerate(drive)
    ]
