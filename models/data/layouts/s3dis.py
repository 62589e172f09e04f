"""S3DIS: rooms with `Annotations/`."""

import warnings
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from gtsops.io import PointData, PointFileError
from gtsops.io.parsing import content_lines, parse_rows, read_text, require_count
from gtsops.io.point_data import Array
from gtsops.models.data.data import Data
from gtsops.models.data.layouts.files import files_in, visible, warn_unused
from gtsops.models.data.preprocessing import Preprocessing
from gtsops.models.data.samples import Sample
from gtsops.models.data.scenes import SCENE_POINTS, scene_readers

CLASS_NAMES = (
    *("ceiling", "floor", "wall", "beam", "column", "window", "door"),
    *("table", "chair", "sofa", "bookcase", "board", "clutter"),
)
# Area_5/hallway_6/Annotations/ceiling_1.txt has a control character in place of a space.
_CONTROLS_TO_SPACES = {code: " " for code in range(32) if chr(code) != "\n"}
BLOCK_WIDTH = 1.0


def open_s3dis(
    root: Path,
    *,
    seed: int,
    num_points: int = SCENE_POINTS,
    test_area: int = 5,
    block_width: float = BLOCK_WIDTH,
) -> Data:
    folders = [f for area in sorted(root.glob("Area_*/")) for f in visible(area) if f.is_dir()]
    rooms = {f"{f.parent.name}_{f.name}": f for f in folders if (f / "Annotations").is_dir()}
    warn_unused(root, sorted(set(folders) - set(rooms.values())), "have no Annotations folder")
    splits = {
        split: [Sample(str(rooms[name]), partial(_read_room, rooms[name])) for name in names]
        for split, names in rooms_by_split(root, list(rooms), test_area).items()
    }
    preprocessing = Preprocessing("scenes", num_points, block_width=block_width, colors=True)
    readers = scene_readers(splits, preprocessing, seed)
    return Data(f"S3DIS, Area {test_area}", preprocessing, CLASS_NAMES, readers)


def rooms_by_split(root: Path, rooms: Sequence[str], test_area: int) -> dict[str, list[str]]:
    test = [room for room in rooms if room.startswith(f"Area_{test_area}_")]
    if not test:
        areas = sorted({room.split("_")[1] for room in rooms})
        raise ValueError(f"{root}: test_area is {test_area}, but the areas are {', '.join(areas)}")
    return {"train": [room for room in rooms if room not in test], "test": test}


def _read_room(room: Path) -> PointData:
    objects = files_in(room / "Annotations", ".txt")
    if not objects:
        raise ValueError("its Annotations folder has no objects")
    tables = [_read_object(path) for path in objects]
    labels = np.repeat([_label(path) for path in objects], [len(table) for table in tables])
    table = np.concatenate(tables)
    return PointData(table[:, :3], colors=table[:, 3:].astype(np.uint8), labels=labels)


def _read_object(path: Path) -> Array:
    try:
        table = parse_rows(content_lines(read_text(path).translate(_CONTROLS_TO_SPACES)))
        require_count("columns", 6, table.shape[1])
    except ValueError as error:
        raise PointFileError(f"{path}: {error}") from error
    return table


def _label(path: Path) -> int:
    name = path.stem.partition("_")[0]
    # The benchmark has always counted stairs as clutter.
    if name not in (*CLASS_NAMES, "stairs"):
        warnings.warn(f"{path.name} is of no known class, and counts as clutter", stacklevel=2)
    return CLASS_NAMES.index(name if name in CLASS_NAMES else "clutter")
