"""A folder of meshes or clouds for each class, as in ModelNet10 and ModelNet40."""

from collections import defaultdict
from functools import partial
from pathlib import Path

from gtsops.io import read_points
from gtsops.models.data.cache import Cache
from gtsops.models.data.data import Data
from gtsops.models.data.layouts.files import (
    SPLIT_FOLDERS,
    files_under,
    is_point_file,
    split_of,
    warn_unused,
)
from gtsops.models.data.preprocessing import Preprocessing
from gtsops.models.data.samples import Sample
from gtsops.models.data.shapes import SHAPE_POINTS, shape_readers


def class_of(root: Path, path: Path) -> str | None:
    folders = path.parts[len(root.parts) : -1]
    return next((name for name in folders if name.lower() not in SPLIT_FOLDERS), None)


def open_class_folders(
    root: Path, *, seed: int, num_points: int = SHAPE_POINTS, cache: Path | None = None
) -> Data:
    classes, unused = {}, []
    for path in files_under(root):
        if is_point_file(path) and (name := class_of(root, path)):
            classes[path] = name
        elif is_point_file(path) or path.parent != root:
            unused.append(path)
    warn_unused(root, unused, "are not point files in a class folder")
    class_names = sorted(set(classes.values()))
    if len(class_names) < 2:
        raise ValueError(f"{root}: expected two or more class folders, found {class_names}")
    splits = defaultdict(list)
    for (path, name), split in zip(classes.items(), split_of(root, [*classes]), strict=True):
        splits[split].append(Sample(str(path), partial(read_points, path), class_names.index(name)))
    preprocessing = Preprocessing("classify", num_points)
    # Arrays are read as quickly as a cache of them would be.
    is_parsed = any(path.suffix.lower() != ".npy" for path in classes)
    shapes = Cache(cache, f"shapes-{num_points}-1") if is_parsed else None
    readers = shape_readers(splits, preprocessing, seed, shapes)
    return Data(root.name, preprocessing, class_names, readers)
