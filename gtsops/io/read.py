"""Chooses a file's reader, and checks what comes back."""

import os
from collections.abc import Callable
from pathlib import Path

from gtsops.io import arrays, las, obj, off, pcd, ply, stl, text
from gtsops.io.point_data import PointData

_READERS: dict[str, Callable[[Path], PointData]] = {
    ".bin": arrays.read_kitti,
    ".csv": text.read_text_table,
    ".las": las.read_las,
    ".laz": las.read_las,
    ".npy": arrays.read_npy,
    ".obj": obj.read_obj,
    ".off": off.read_off,
    ".pcd": pcd.read_pcd,
    ".ply": ply.read_ply,
    ".pts": text.read_text_table,
    ".stl": stl.read_stl,
    ".txt": text.read_text_table,
    ".xyz": text.read_text_table,
}

SUFFIXES = tuple(_READERS)


class PointFileError(ValueError):
    """A file is empty, damaged, or not a point cloud."""


def read_points(path: str | os.PathLike[str]) -> PointData:
    """Read a cloud or mesh, keeping its precision, its vertex order and every row.

    Raises:
        PointFileError: the file is empty, truncated, malformed or of an unknown type.
        OSError: the file cannot be opened.
        ImportError: the format needs a package that is not installed.
    """
    path = Path(path)
    try:
        return _read_checked(path)
    except ValueError as error:
        raise PointFileError(f"{path}: {error}") from error


def _read_checked(path: Path) -> PointData:
    size = path.stat().st_size
    if path.is_dir():
        raise ValueError("this is a folder, not a file")
    reader = _READERS.get(path.suffix.lower())
    if reader is None:
        raise ValueError(f"unknown file type {path.suffix!r}; expected {', '.join(SUFFIXES)}")
    if size == 0:
        raise ValueError("the file is empty")
    data = reader(path)
    count = len(data.points)
    if count == 0:
        raise ValueError("the file holds no points")
    if data.faces is not None and not 0 <= data.faces.min() <= data.faces.max() < count:
        raise ValueError(f"a face refers to a vertex that is not among the file's {count}")
    return data
