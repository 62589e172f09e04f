"""ScanNet v2: a mesh for each scan, and a copy of it whose vertices have NYU40 labels."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from gtsops.io import PointData, read_points
from gtsops.io.parsing import require_count
from gtsops.models.data.data import Data
from gtsops.models.data.labels import Classes
from gtsops.models.data.layouts.files import read_list, split_by_lists
from gtsops.models.data.preprocessing import Preprocessing
from gtsops.models.data.samples import Sample
from gtsops.models.data.scenes import SCENE_POINTS, scene_readers

_ENDING = "_vh_clean_2.labels.ply"
_BENCHMARK_IDS = {
    **{"wall": 1, "floor": 2, "cabinet": 3, "bed": 4, "chair": 5, "sofa": 6, "table": 7},
    **{"door": 8, "window": 9, "bookshelf": 10, "picture": 11, "counter": 12, "desk": 14},
    **{"curtain": 16, "refrigerator": 24, "shower curtain": 28, "toilet": 33, "sink": 34},
    **{"bathtub": 36, "otherfurniture": 39},
}
# The benchmark ignores every other value of the 16-bit field.
_CLASSES = Classes({name: [value] for name, value in _BENCHMARK_IDS.items()}, range(2**16))


def labelled_scans(root: Path) -> list[Path]:
    if root.is_file():
        return [root] if root.name.endswith(_ENDING) else []
    return sorted(path for f in ("", "*/", "scans/*/") for path in root.glob(f"{f}scene*{_ENDING}"))


def open_scannet(
    root: Path, *, seed: int, num_points: int = SCENE_POINTS, block_width: float = 1.5
) -> Data:
    # The scans of one room share the number before the underscore.
    scans = {
        path.name.removesuffix(_ENDING): Sample(
            str(path), partial(_read_scan, path), place=path.name.partition("_")[0]
        )
        for path in labelled_scans(root)
    }
    lists = {
        split: read_list(path)
        for folder in (root, root / "Tasks" / "Benchmark")
        for split, name in (("train", "train"), ("validation", "val"))
        if (path := folder / f"scannetv2_{name}.txt").is_file()
    }
    preprocessing = Preprocessing("scenes", num_points, block_width=block_width, colors=True)
    readers = scene_readers(split_by_lists(root, scans, lists), preprocessing, seed)
    return Data("ScanNet v2", preprocessing, _CLASSES.names, readers)


def _read_scan(path: Path) -> PointData:
    """The labelled mesh is painted by class, so its colours would give the answer away."""
    labelled = _CLASSES.read(path)
    scan = read_points(path.with_name(path.name.replace(".labels", "")))
    require_count("vertices, and so labels,", len(scan.points), len(labelled.points))
    return replace(scan, labels=labelled.labels)
