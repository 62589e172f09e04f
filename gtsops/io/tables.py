"""Formats that are one table with a row for each point: text, NPY and KITTI sweeps."""

import re
from pathlib import Path

import numpy as np

from gtsops.io.columns import from_named_columns, from_unnamed_columns
from gtsops.io.parsing import content_lines, parse_rows, read_text, require_count
from gtsops.io.point_data import Array, PointData

_LEICA_PTS_COLUMNS = {
    4: ["x", "y", "z", "intensity"],
    7: ["x", "y", "z", "intensity", "r", "g", "b"],
}
_KITTI_POINT_BYTES = 16  # x, y, z and reflectance, as float32
_KITTI_CLASS_MASK = 0xFFFF  # the high half is the instance


def read_text_table(path: Path) -> PointData:
    lines = content_lines(read_text(path))
    names = _column_names(lines[0]) if lines else None
    if names:
        del lines[0]
    declared_count = int(lines.pop(0)) if lines and lines[0].isdecimal() else None
    # Semicolons come first, so that decimal commas are an error and not extra columns.
    delimiter = next((mark for mark in ";," if lines and mark in lines[0]), None)
    table = parse_rows(lines, delimiter)
    if declared_count is not None:
        require_count("points", declared_count, len(table))
        names = names or _LEICA_PTS_COLUMNS.get(table.shape[1])
    if names is None or len(table) == 0:
        return from_unnamed_columns(table)
    if len(names) != table.shape[1]:
        raise ValueError(f"the header names {len(names)} columns, the rows have {table.shape[1]}")
    return from_named_columns(dict(zip(names, table.T, strict=True)))


def _column_names(line: str) -> list[str] | None:
    """The names in a header line, such as `x,y,z` or CloudCompare's `//X Y Z`."""
    separator = "[;,]" if re.search("[;,]", line) else r"\s+"
    names = [name.strip('" \t').lower() for name in re.split(separator, line.lstrip("/ "))]
    return names if {"x", "y", "z"} <= set(names) else None


def read_npy(path: Path) -> PointData:
    with path.open("rb") as file:
        try:
            table = np.lib.format.read_array(file, allow_pickle=False)
        except ValueError as error:
            raise ValueError(f"truncated or not a numeric NPY file: {error}") from error
    if table.dtype.names and table.ndim == 1:
        return from_named_columns({name: table[name] for name in table.dtype.names})
    if table.ndim != 2 or table.shape[1] < 3 or table.dtype.kind not in "fiu":
        raise ValueError(
            f"expected numbers of shape (N, 3) or wider, found {table.dtype} of shape {table.shape}"
        )
    return from_unnamed_columns(table)


def read_kitti(path: Path) -> PointData:
    size = path.stat().st_size
    if size % _KITTI_POINT_BYTES:
        raise ValueError(
            f"truncated or not a KITTI sweep: {size} bytes is no whole number of "
            f"{_KITTI_POINT_BYTES}-byte points"
        )
    points = np.fromfile(path, "<f4").reshape(-1, 4)[:, :3].copy()
    return PointData(points, labels=_read_kitti_labels(path, len(points)))


def _read_kitti_labels(sweep: Path, count: int) -> Array | None:
    """From beside the sweep, or from SemanticKITTI's `labels/` beside `velodyne/`."""
    folder = sweep.absolute().parent
    folders = [folder, folder.with_name("labels")] if folder.name == "velodyne" else [folder]
    candidates = (f / (sweep.stem + suffix) for f in folders for suffix in (".label", ".LABEL"))
    path = next(filter(Path.is_file, candidates), None)
    if path is None:
        return None
    labels = np.fromfile(path, "<u4")
    if len(labels) != count:
        raise ValueError(f"{path} holds {len(labels)} labels for {count} points")
    return np.asarray(labels & _KITTI_CLASS_MASK, dtype=np.int64)
