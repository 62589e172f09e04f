"""PointNet's HDF5 blocks of S3DIS."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch

from gtsops.io import PointFileError
from gtsops.io.point_data import Array
from gtsops.models.data.data import Data, Readers
from gtsops.models.data.items import Item, Items, Joined
from gtsops.models.data.layouts.files import read_list
from gtsops.models.data.layouts.hdf5 import read_arrays
from gtsops.models.data.layouts.s3dis import BLOCK_WIDTH, CLASS_NAMES, rooms_by_split
from gtsops.models.data.preprocessing import Preprocessing
from gtsops.models.data.progress import tracked
from gtsops.models.data.scenes import SCENE_POINTS
from gtsops.models.data.splits import complete_splits, drawn_splits

_BLOCK_COLUMNS = 9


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

    rooms = rooms_by_split(root, np.unique(room_of_block).tolist(), test_area)
    splits = complete_splits(rooms, seed)
    readers = Readers(
        {s: partial(read, s, held) for s, held in splits.items()}, drawn_splits(rooms)
    )
    preprocessing = Preprocessing("scenes", num_points, block_width=BLOCK_WIDTH, colors=True)
    return Data(f"S3DIS blocks, Area {test_area}", preprocessing, CLASS_NAMES, readers)
