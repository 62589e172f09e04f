"""PointNet's HDF5 files of ModelNet and of ShapeNet part."""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from gtsops._optional import require
from gtsops.io import PointData, PointFileError
from gtsops.io.point_data import Array
from gtsops.models.data.data import Data
from gtsops.models.data.layouts.files import SPLIT_FOLDERS, files_in, read_list
from gtsops.models.data.layouts.shapenet import PART_POINTS, part_data, with_parts
from gtsops.models.data.preprocessing import Preprocessing
from gtsops.models.data.samples import Sample
from gtsops.models.data.shapes import SHAPE_POINTS, shape_readers


def hdf5_files(root: Path) -> list[Path]:
    return files_in(root, ".h5")


def _open(path: Path) -> Any:
    try:
        return require("h5py", f"reading {path}").File(path, "r")
    except OSError as error:
        raise PointFileError(f"{path}: missing, truncated or not HDF5: {error}") from error


def read_arrays(path: Path, *names: str) -> list[Array]:
    """Arrays with an entry for each shape or block."""
    with _open(path) as file:
        if missing := [name for name in ("data", *names) if name not in file]:
            raise PointFileError(f"{path}: no array {missing[0]!r} among {list(file)}")
        shapes = {name: file[name].shape for name in ("data", *names)}
        if len(shapes["data"]) != 3 or len({shape[:1] for shape in shapes.values()}) > 1:
            raise PointFileError(f"{path}: expected (shapes, points, columns) throughout: {shapes}")
        return [file[name][:] for name in names]


def open_hdf5(root: Path, *, seed: int, num_points: int | None = None) -> Data:
    files = _files_by_split(root)
    with _open(next(iter(files))) as first:
        has_parts = "pid" in first
    # A split takes its shapes in file order, so it loads each file once.
    load = lru_cache(maxsize=1)(read_arrays)
    if num_points is None:
        num_points = PART_POINTS if has_parts else SHAPE_POINTS

    def read(path: Path, index: int, group: int) -> PointData:
        if has_parts:
            points, parts = load(path, "data", "pid")
            return with_parts(points[index, :, :3], parts[index], group)
        # The first points, as published results take.
        return PointData(load(path, "data")[0][index, :num_points, :3])

    splits = _samples(files, read)
    if has_parts:
        return part_data(splits, num_points, seed)
    labels = {sample.group for samples in splits.values() for sample in samples}
    names = root / "shape_names.txt"
    class_names = read_list(names) if names.is_file() else [*map(str, range(max(labels) + 1))]
    if unknown := labels - set(range(len(class_names))):
        raise ValueError(f"{root}: the labels {sorted(unknown)} have no line in {names.name}")
    preprocessing = Preprocessing("classify", num_points)
    return Data(root.name, preprocessing, class_names, shape_readers(splits, preprocessing, seed))


def _samples(
    files: dict[Path, str], read: Callable[[Path, int, int], PointData]
) -> dict[str, list[Sample]]:
    splits = defaultdict(list)
    for path, split in files.items():
        for index, group in enumerate(read_arrays(path, "label")[0].ravel().tolist()):
            splits[split].append(
                Sample(f"{path}[{index}]", partial(read, path, index, group), group)
            )
    return splits


def _files_by_split(root: Path) -> dict[Path, str]:
    """By their names. The lists beside them hold the publisher's own paths, and only check them."""
    for listing in root.glob("[!.]*_file*.txt"):
        for name in read_list(listing):
            if name.endswith(".h5") and not (root / Path(name).name).is_file():
                raise ValueError(f"{listing} lists {name}, which is not in its folder")
    files = {}
    for path in hdf5_files(root):
        words = [word for word in re.split("[^a-z]", path.stem.lower()) if word in SPLIT_FOLDERS]
        if not words:
            raise ValueError(f"{path}: the name has none of the words train, val and test")
        files[path] = SPLIT_FOLDERS[words[0]]
    if not files:
        raise ValueError(f"{root} has no .h5 files")
    return files
