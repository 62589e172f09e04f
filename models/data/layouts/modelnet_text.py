"""PointNet++'s ModelNet: text files of 10,000 points, and lists for ModelNet10 and ModelNet40."""

from functools import partial
from pathlib import Path

from gtsops.io import PointData, read_points
from gtsops.models.data.cache import Cache
from gtsops.models.data.data import Data
from gtsops.models.data.layouts.files import read_list
from gtsops.models.data.preprocessing import Preprocessing
from gtsops.models.data.samples import Sample
from gtsops.models.data.shapes import SHAPE_POINTS, shape_readers


def subsets(root: Path) -> list[str]:
    return [name for name in ("modelnet40", "modelnet10") if (root / f"{name}_train.txt").is_file()]


def open_modelnet_text(
    root: Path,
    *,
    seed: int,
    num_points: int = SHAPE_POINTS,
    subset: str | None = None,
    cache: Path | None = None,
) -> Data:
    available = subsets(root)
    subset = subset or next(iter(available), "modelnet40")
    if subset not in available:
        raise ValueError(f"{root} has lists for {available}, and none for {subset!r}")
    names = root / f"{subset}_shape_names.txt"
    class_names = read_list(names if names.is_file() else root / "shape_names.txt")

    def read(path: Path) -> PointData:
        # The first points, as published results take.
        return PointData(read_points(path).points[:num_points])

    def sample(name: str) -> Sample:
        class_name = name.rpartition("_")[0]
        if class_name not in class_names:
            raise ValueError(f"{root}: the listed shape {name} is of no listed class")
        path = root / class_name / f"{name}.txt"
        return Sample(str(path), partial(read, path), class_names.index(class_name))

    splits = {
        split: [sample(name) for name in read_list(root / f"{subset}_{split}.txt")]
        for split in ("train", "test")
    }
    preprocessing = Preprocessing("classify", num_points)
    shapes = Cache(cache, f"shapes-first-{num_points}-1")
    return Data(
        subset, preprocessing, class_names, shape_readers(splits, preprocessing, seed, shapes)
    )
