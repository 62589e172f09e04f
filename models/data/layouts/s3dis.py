"""S3DIS: rooms with `Annotations/`, or PointNet's HDF5 blocks of them."""

import warnings
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch

from gtsops.io import PointData, PointFileError
from gtsops.io.parsing import content_lines, parse_rows, read_text, require_count
from gtsops.io.point_data import Array
from gtsops.models.data.data import Data
from gtsops.models.data.items import Item, Items, Joined
from gtsops.models.data.layouts.files import files_in, read_list, visible, warn_unused
from gtsops.models.data.layouts.hdf5 import read_arrays
from gtsops.models.data.preprocessing import Preprocessing
from gtsops.models.data.progress import tracked
from gtsops.models.data.samples import Sample
from gtsops.models.data.scenes import SCENE_POINTS, scene_readers
from gtsops.models.data.splits import complete_splits

_CLASS_NAMES = (
    *("ceiling", "floor", "wall", "beam", "column", "window", "door"),
    *("table", "chair", "sofa", "bookcase", "board", "clutter"),
)
# Area_5/hallway_6/Annotations/ceiling_1.txt has a control character in place of a space.
_CONTROLS_TO_SPACES = {code: " " for code in range(32) if chr(code) != "\n"}
_BLOCK_WIDTH = 1.0
_BLOCK_COLUMNS = 9


def open_s3dis(
    root: Path,
    *,
    seed: int,
    num_points: int = SCENE_POINTS,
    test_area: int = 5,
    block_width: float = _BLOCK_WIDTH,
) -> Data:
    folders = [f for area in sorted(root.glob("Area_*/")) for f in visible(area) if f.is_dir()]
    rooms = {f"{f.parent.name}_{f.name}": f for f in folders if (f / "Annotations").is_dir()}
    warn_unused(root, sorted(set(folders) - set(rooms.values())), "have no Annotations folder")
    splits = {
        split: [Sample(str(rooms[name]), partial(_read_room, rooms[name])) for name in names]
        for split, names in _rooms_by_split(root, list(rooms), test_area).items()
    }
    preprocessing = Preprocessing("scenes", num_points, block_width=block_width, colors=True)
    readers = scene_readers(splits, preprocessing, seed)
    return Data(f"S3DIS, Area {test_area}", preprocessing, _CLASS_NAMES, readers)


def _rooms_by_split(root: Path, rooms: Sequence[str], test_area: int) -> dict[str, list[str]]:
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
    if name not in (*_CLASS_NAMES, "stairs"):
        warnings.warn(f"{path.name} is of no known class, and counts as clutter", stacklevel=2)
    return _CLASS_NAMES.index(name if name in _CLASS_NAMES else "clutter")


class _StoredBlocks(Items):
    """Sparse blocks were filled with copies of their points, which are not counted."""

    def __init__(self, columns: Array, labels: Array) -> None:
        self._columns, self._labels = columns, labels

    def __len__(self) -> int:
        return len(self._labels)

    def _item(self, index: int) -> Item:
        columns = self._columns[index]
        counted = torch.zeros(len(columns), dtype=torch.bool)
        counted[np.unique(columns, axis=0, return_index=True)[1]] = True
        return {
            "points": torch.tensor(columns[:, :3], dtype=torch.float32),
            "features": torch.tensor(columns[:, 3:], dtype=torch.float32),
            "rows": torch.arange(len(columns)),
            "counted": counted,
            "label": torch.tensor(self._labels[index], dtype=torch.int64),
        }


def open_s3dis_hdf5(
    root: Path, *, seed: int, num_points: int = SCENE_POINTS, test_area: int = 5
) -> Data:
    files = [root / Path(name).name for name in read_list(root / "all_files.txt")]
    room_of_block = np.array(read_list(root / "room_filelist.txt"))
    labels = [read_arrays(path, "label")[0] for path in files]
    ends = np.cumsum([len(part) for part in labels])
    if ends[-1] != len(room_of_block):
        raise ValueError(f"{root}: room_filelist.txt has {len(room_of_block)} of {ends[-1]} blocks")
    if num_points != labels[0].shape[1]:
        raise ValueError(
            f"{root}: its blocks have {labels[0].shape[1]} points, so num_points cannot be "
            f"{num_points}; the rooms with Annotations folders allow any"
        )

    def read(split: str, rooms: Sequence[str]) -> Items:
        wanted = np.split(np.isin(room_of_block, rooms), ends[:-1])
        parts = []
        for index in tracked(
            [i for i, w in enumerate(wanted) if w.any()], f"Reading {split} blocks"
        ):
            (columns,) = read_arrays(files[index], "data")
            if columns.shape[2] != _BLOCK_COLUMNS:
                raise PointFileError(f"{files[index]}: expected 9 columns, got {columns.shape[2]}")
            parts.append(_StoredBlocks(columns[wanted[index]], labels[index][wanted[index]]))
        return Joined(parts)

    rooms = _rooms_by_split(root, np.unique(room_of_block).tolist(), test_area)
    readers = {
        name: partial(read, name, held) for name, held in complete_splits(rooms, seed).items()
    }
    preprocessing = Preprocessing("scenes", num_points, block_width=_BLOCK_WIDTH, colors=True)
    return Data(f"S3DIS blocks, Area {test_area}", preprocessing, _CLASS_NAMES, readers)
