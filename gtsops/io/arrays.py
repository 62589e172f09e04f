"""Binary arrays with a row for each point: NPY and KITTI sweeps."""

from pathlib import Path

import numpy as np

from gtsops.io.columns import from_named_columns, from_unnamed_columns
from gtsops.io.point_data import Array, PointData

_KITTI_POINT_BYTES = 16  # x, y, z and reflectance, as float32
_KITTI_CLASS_MASK = 0xFFFF  # the high half is the instance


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
