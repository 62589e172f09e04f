"""Reads an even sample of the clouds and meshes at a path."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from gtsops.benchmarks.checks import spread
from gtsops.io import SUFFIXES, PointData, PointFileError, read_points
from gtsops.io.point_data import Array
from gtsops.models.data.layouts.files import files_under

_SUFFIXES = (*SUFFIXES, ".npz")
# Data sets keep lists and label files beside their clouds, so a pick may need another try.
_TRIES_PER_PICK = 4


class DataError(ValueError):
    """A path has nothing to run a benchmark on."""


@dataclass(frozen=True)
class Collection:
    path: Path
    shapes: list[PointData]


def read_collection(path: Path, limit: int, warn: Callable[[str], None]) -> Collection:
    """Up to `limit` shapes. In a folder, unreadable files are passed over with a warning."""
    shapes = _read_folder(path, limit, warn) if path.is_dir() else _read_file(path, limit)
    shapes = [_without_bad_points(shapes[i], path, warn) for i in spread(len(shapes), limit)]
    return Collection(path, shapes)


def _read_folder(folder: Path, limit: int, warn: Callable[[str], None]) -> list[PointData]:
    files = [file for file in files_under(folder) if file.suffix.lower() in _SUFFIXES]
    picks = min(limit, len(files))
    shapes = []
    for pick in range(picks):
        stretch = files[pick * len(files) // picks : (pick + 1) * len(files) // picks]
        for file in stretch[:_TRIES_PER_PICK]:
            try:
                shapes += _read_file(file, limit)
                break
            except DataError as error:
                warn(f"Skipped {error}")
    if not shapes:
        raise DataError(f"{folder}: no readable clouds or meshes ({', '.join(_SUFFIXES)})")
    return shapes


def _read_file(path: Path, limit: int) -> list[PointData]:
    try:
        batch = _read_batch(path) if path.suffix.lower() in (".npy", ".npz") else None
        if batch is None:
            return [read_points(path)]
    except PointFileError as error:
        raise DataError(str(error)) from error
    except (ValueError, OSError, EOFError, BadZipFile, ImportError) as error:
        raise DataError(f"{path}: {error}") from error
    return [PointData(np.array(batch[i])) for i in spread(len(batch), limit).tolist()]


def _read_batch(path: Path) -> Array | None:
    """The file's (B, N, 3) array. An .npy without one may still be a single cloud."""
    loaded = np.load(path, mmap_mode="r")
    if isinstance(loaded, np.ndarray):
        return loaded if _is_batch(loaded) else None
    with loaded:
        found = []
        for name in sorted(loaded, key=lambda name: "point" not in name.lower()):
            array: Array = loaded[name]
            if _is_batch(array):
                return array
            found.append(f"{name} {array.dtype} {array.shape}")
    raise ValueError(f"no floating-point array of shape (B, N, 3); found {', '.join(found)}")


def _is_batch(array: Array) -> bool:
    return array.ndim == 3 and array.shape[2] == 3 and array.size > 0 and array.dtype.kind == "f"


def _without_bad_points(shape: PointData, path: Path, warn: Callable[[str], None]) -> PointData:
    """Scans mark missing returns with NaN, which the rivals do not accept."""
    finite = np.asarray(np.isfinite(shape.points).all(axis=1))
    if finite.all():
        return shape
    warn(f"Left out {np.count_nonzero(~finite):,} points that are not finite, in {path}")
    if shape.faces is None:
        return PointData(shape.points[finite])
    faces = (finite.cumsum() - 1)[shape.faces[finite[shape.faces].all(axis=1)]]
    return PointData(shape.points[finite], faces=faces if len(faces) else None)
