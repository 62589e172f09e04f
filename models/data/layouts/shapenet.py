"""ShapeNet part: `.pts` with `.seg`, or PointNet++'s text with normals."""

import itertools
import json
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from gtsops.io import PointData, read_points
from gtsops.io.parsing import parse_rows, require_count
from gtsops.io.point_data import Array
from gtsops.models.data.data import Data
from gtsops.models.data.layouts.files import (
    files_in,
    read_list,
    split_by_lists,
    visible,
    warn_unused,
)
from gtsops.models.data.preprocessing import Preprocessing
from gtsops.models.data.samples import Sample
from gtsops.models.data.shapes import shape_readers

PART_POINTS = 2048

# Each category's name and number of parts, by WordNet synset. Parts are numbered in this order.
CATEGORIES = {
    "02691156": ("Airplane", 4),
    "02773838": ("Bag", 2),
    "02954340": ("Cap", 2),
    "02958343": ("Car", 4),
    "03001627": ("Chair", 4),
    "03261776": ("Earphone", 3),
    "03467517": ("Guitar", 3),
    "03624134": ("Knife", 2),
    "03636649": ("Lamp", 4),
    "03642806": ("Laptop", 2),
    "03790512": ("Motorbike", 6),
    "03797390": ("Mug", 2),
    "03948459": ("Pistol", 3),
    "04099429": ("Rocket", 3),
    "04225987": ("Skateboard", 3),
    "04379243": ("Table", 3),
}
_NAMES = [name for name, _ in CATEGORIES.values()]
_FIRST_PARTS = [0, *itertools.accumulate(count for _, count in CATEGORIES.values())]
_PARTS = [list(range(first, end)) for first, end in itertools.pairwise(_FIRST_PARTS)]
_LIST_NAMES = {"train": "train", "validation": "val", "test": "test"}


def open_shapenet(root: Path, *, seed: int, num_points: int = PART_POINTS) -> Data:
    folders = [path for path in visible(root) if path.is_dir() and path.name.isdecimal()]
    warn_unused(root, [f.name for f in folders if f.name not in CATEGORIES], "are no part category")
    present = {}
    for category, synset in enumerate(CATEGORIES):
        for folder, suffix, read in (("", ".txt", _read_text), ("points", ".pts", _read_pts)):
            for path in files_in(root / synset / folder, suffix):
                sample = Sample(str(path), partial(read, path, category), category)
                present[f"{synset}/{path.stem}"] = sample
    lists = {
        split: _read_names(path)
        for split, name in _LIST_NAMES.items()
        if (path := root / "train_test_split" / f"shuffled_{name}_file_list.json").is_file()
    }
    return part_data(split_by_lists(root, present, lists), num_points, seed)


def part_data(splits: Mapping[str, Sequence[Sample]], num_points: int, seed: int) -> Data:
    """All 16 categories and 50 parts, whichever are present, so that layouts share models."""
    names = [f"{name} {part + 1}" for name, count in CATEGORIES.values() for part in range(count)]
    preprocessing = Preprocessing("parts", num_points)
    readers = shape_readers(splits, preprocessing, seed)
    return Data("ShapeNet part", preprocessing, names, readers, _NAMES, _PARTS)


def with_parts(points: Array, parts: Array, category: int) -> PointData:
    require_count("points, and so labels,", len(points), len(parts))
    if not 0 <= category < len(_PARTS):
        raise ValueError(f"category {category} is not among ShapeNet part's {len(_PARTS)}")
    if not np.isin(parts, _PARTS[category]).all():
        raise ValueError(
            f"it has the parts {np.unique(parts).tolist()}, "
            f"but those of {_NAMES[category]} are {_PARTS[category]}"
        )
    return PointData(points, labels=parts.astype(np.int64))


def _read_names(path: Path) -> list[str]:
    try:
        return [name.removeprefix("shape_data/") for name in json.loads(path.read_bytes())]
    except ValueError as error:
        raise ValueError(f"{path}: truncated or not JSON: {error}") from error


def _read_text(path: Path, category: int) -> PointData:
    table = parse_rows(read_list(path))
    return with_parts(table[:, :3], table[:, -1], category)


def _read_pts(path: Path, category: int) -> PointData:
    # These count from 1 within the category.
    parts = np.array(read_list(path.parents[1] / "points_label" / f"{path.stem}.seg"), np.int64)
    return with_parts(read_points(path).points, parts - 1 + _FIRST_PARTS[category], category)
