"""Writes a cloud as binary PLY. trimesh's writer would round the coordinates to float32."""

import os

import numpy as np
from numpy.typing import ArrayLike

from gtsops.io.atomic import replacing
from gtsops.io.point_data import Array

_PLY_TYPES = {"f8": "double", "f4": "float", "i4": "int", "u1": "uchar"}


def write_ply(
    path: str | os.PathLike[str],
    points: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    colors: ArrayLike | None = None,
) -> None:
    """Write a cloud atomically, in order, with nothing rounded.

    Args:
        points: (N, 3). float32 stays float32, and all else is written as float64.
        labels: (N,) whole numbers within int32.
        colors: (N, 3) whole numbers from 0 to 255.
    """
    points = np.asarray(points)
    if points.ndim != 2 or points.shape[1] != 3 or len(points) == 0:
        raise ValueError(f"{path}: points must have shape (N, 3), N > 0, got {points.shape}")
    precision = "<f4" if points.dtype == np.float32 else "<f8"
    columns = dict(zip("xyz", points.astype(precision, copy=False).T, strict=True))
    if colors is not None:
        channels = _as_integers(f"{path}: colors", colors, points.shape, "u1")
        columns |= zip(("red", "green", "blue"), channels.T, strict=True)
    if labels is not None:
        columns["label"] = _as_integers(f"{path}: labels", labels, points.shape[:1], "<i4")

    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(points)}"]
    header += [f"property {_PLY_TYPES[c.dtype.str[1:]]} {name}" for name, c in columns.items()]
    with replacing(path) as temporary, temporary.open("wb") as file:
        file.write("\n".join([*header, "end_header\n"]).encode())
        # Not `tofile`, whose errors do not give the cause.
        file.write(np.rec.fromarrays(list(columns.values())).tobytes())


def _as_integers(what: str, values: ArrayLike, shape: tuple[int, ...], dtype: str) -> Array:
    values = np.asarray(values)
    if values.shape != shape:
        raise ValueError(f"{what} must have shape {shape}, got {values.shape}")
    with np.errstate(invalid="ignore"):
        integers = values.astype(dtype)
    if not np.array_equal(integers, values):
        limits = np.iinfo(dtype)
        raise ValueError(f"{what} must be whole numbers from {limits.min} to {limits.max}")
    return integers
