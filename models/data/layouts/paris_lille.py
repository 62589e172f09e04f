"""Paris-Lille-3D: the benchmark's four labelled street scans."""

from functools import partial
from pathlib import Path

from gtsops.models.data.data import Data
from gtsops.models.data.labels import Classes
from gtsops.models.data.layouts.files import files_in
from gtsops.models.data.preprocessing import Preprocessing
from gtsops.models.data.samples import Sample
from gtsops.models.data.scenes import SCENE_POINTS, scene_readers

_FOLDER = "training_10_classes"
_NAMES = (
    *("ground", "building", "pole", "bollard", "trash can"),
    *("barrier", "pedestrian", "car", "vegetation"),
)
_CLASSES = Classes({name: [value] for value, name in enumerate(_NAMES, start=1)}, unlabelled=[0])


def street_scans(root: Path) -> list[Path]:
    return files_in(root if root.name == _FOLDER else root / _FOLDER, ".ply")


def open_paris_lille(
    root: Path,
    *,
    seed: int,
    num_points: int = SCENE_POINTS,
    test_scan: str = "Lille2",
    block_width: float = 8.0,
) -> Data:
    """The publisher's test scans have no labels, so one of the others stands in for them."""
    scans = {p.stem: Sample(str(p), partial(_CLASSES.read, p)) for p in street_scans(root)}
    if test_scan not in scans:
        raise ValueError(f"{root}: test_scan is {test_scan}, but the scans are {', '.join(scans)}")
    splits = {"test": [scans.pop(test_scan)], "train": list(scans.values())}
    preprocessing = Preprocessing("scenes", num_points, block_width=block_width)
    readers = scene_readers(splits, preprocessing, seed)
    return Data("Paris-Lille-3D", preprocessing, _CLASSES.names, readers)
