"""The user's own scenes: one labelled file, or a folder of them."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from gtsops.io import read_points
from gtsops.models.data.data import Data
from gtsops.models.data.labels import Classes, read_classes
from gtsops.models.data.layouts import kitti
from gtsops.models.data.layouts.files import (
    CLASSES_FILE,
    files_under,
    is_point_file,
    split_of,
    warn_unused,
)
from gtsops.models.data.preprocessing import Preprocessing
from gtsops.models.data.progress import tracked
from gtsops.models.data.samples import Sample
from gtsops.models.data.scenes import SCENE_POINTS, scene_readers

# The formats in which labels are declared, and not guessed from an unnamed column.
SCAN_SUFFIXES = (".bin", ".las", ".laz", ".pcd", ".ply")


def scene_files(root: Path) -> list[Path]:
    if root.is_file():
        return [root]
    files = [p for p in files_under(root) if is_point_file(p)]
    # KITTI keeps poses, calibrations and voxel grids beside its sweeps.
    return [path for path in files if path.parent.name == "velodyne"] or files


def open_labelled_scenes(
    root: Path,
    *,
    seed: int,
    num_points: int = SCENE_POINTS,
    block_width: float = 0.0,
    colors: bool = True,
) -> Data:
    folder = root.parent if root.is_file() else root
    files, values, all_have_colors = _survey(root, scene_files(root))
    suffixes = {path.suffix.lower() for path in files}
    classes = classes_of(folder, values, suffixes)
    if len(classes.names) < 2:
        raise ValueError(f"{root}: expected two or more classes of points, found {classes.names}")

    are_sweeps = suffixes == {".bin"}
    places = kitti.stretches(files) if are_sweeps else map(str, files)
    names = (are_sweeps and kitti.publishers_splits(files)) or split_of(folder, files)
    splits = defaultdict(list)
    for path, split, place in zip(files, names, places, strict=True):
        splits[split].append(Sample(str(path), partial(classes.read, path), place=place))
    preprocessing = Preprocessing(
        "scenes", num_points, block_width=block_width, colors=colors and all_have_colors
    )
    readers = scene_readers(splits, preprocessing, seed)
    return Data(root.name, preprocessing, classes.names, readers)


def _survey(root: Path, files: Sequence[Path]) -> tuple[list[Path], set[int], bool]:
    """The files with labels, the labels' values, and whether all those files have colours."""
    labelled, unlabelled, values, all_have_colors = [], [], set(), True
    for path in tracked(files, "Finding the classes"):
        scene = read_points(path)
        if scene.labels is None:
            unlabelled.append(path)
            continue
        labelled.append(path)
        values.update(np.unique(scene.labels).tolist())
        all_have_colors &= scene.colors is not None
    if not labelled:
        raise ValueError(
            f"{root} is no data set: it has neither a label for each point, nor two or more class "
            f"folders, nor a publisher's layout ({len(files)} point files found)"
        )
    warn_unused(root, unlabelled, "have no labels")
    return labelled, values, all_have_colors


def classes_of(folder: Path, values: set[int], suffixes: set[str]) -> Classes:
    if (folder / CLASSES_FILE).is_file():
        return read_classes(folder / CLASSES_FILE)
    if suffixes == {".bin"} and kitti.uses_classes(values):
        return kitti.CLASSES
    # In LAS, 0 stands for "never classified".
    first = 1 if suffixes <= {".las", ".laz"} else 0
    return Classes({str(v): [v] for v in sorted(values) if v >= first}, unlabelled=range(first))
