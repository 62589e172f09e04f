"""Gives a table's columns their meaning, by name or else by content."""

from collections.abc import Mapping, Sequence
from itertools import chain

import numpy as np

from gtsops.io.point_data import Array, PointData

_POINT_NAMES = [("x", "y", "z")]
_NORMAL_NAMES = [("nx", "ny", "nz"), ("normal_x", "normal_y", "normal_z")]
_COLOR_NAMES = [
    ("red", "green", "blue"),
    ("r", "g", "b"),
    ("diffuse_red", "diffuse_green", "diffuse_blue"),
]
_LABEL_NAMES = ["label", "class", "classification", "scalar_label", "scalar_classification"]
KNOWN_NAMES = frozenset(chain(*_POINT_NAMES, *_NORMAL_NAMES, *_COLOR_NAMES, _LABEL_NAMES))

# Loose enough for normals written with two decimals.
_UNIT_LENGTH_TOLERANCE = 0.02


def from_named_columns(columns: Mapping[str, Array]) -> PointData:
    """Columns with unknown names are ignored; case does not matter."""
    columns = {name.lower(): column for name, column in columns.items()}

    def stack(spellings: Sequence[Sequence[str]]) -> Array | None:
        for names in spellings:
            if all(name in columns for name in names):
                return np.column_stack([columns[name] for name in names])
        return None

    points = stack(_POINT_NAMES)
    if points is None:
        raise ValueError(f"no columns named x, y and z among: {', '.join(columns)}")
    labels = next((columns[name] for name in _LABEL_NAMES if name in columns), None)
    if labels is not None and not _are_whole(labels):
        raise ValueError("the label column holds numbers that are not whole")
    return PointData(
        points=_as_coordinates(points),
        normals=stack(_NORMAL_NAMES),
        colors=stack(_COLOR_NAMES),
        labels=None if labels is None else labels.astype(np.int64),
    )


def from_unnamed_columns(table: Array) -> PointData:
    """x, y and z; then normals and colours in either order; then one column of labels."""
    normals = colors = labels = None
    rest = table[:, 3:]
    while rest.shape[1] >= 3:
        triple = rest[:, :3]
        if normals is None and _are_directions(triple):
            normals = triple.copy()
        elif colors is None and _are_whole(triple) and 0 <= triple.min() <= triple.max() <= 255:
            colors = triple.astype(np.uint8)
        else:
            break
        rest = rest[:, 3:]
    if rest.shape[1] == 1 and _are_whole(rest):
        labels = rest[:, 0].astype(np.int64)
    return PointData(_as_coordinates(table[:, :3]), normals, colors, labels)


def _as_coordinates(points: Array) -> Array:
    """A writable, contiguous floating-point copy in native byte order, as torch needs."""
    dtype = points.dtype.newbyteorder("=") if points.dtype.kind == "f" else np.float64
    return np.array(points, dtype=dtype, order="C")


def _are_whole(values: Array) -> bool:
    return bool((np.isfinite(values) & (values == np.round(values))).all())


def _are_directions(vectors: Array) -> bool:
    # Estimators leave zero or NaN where they fail, so those rows do not count.
    length = np.linalg.norm(vectors, axis=1)
    length = length[length > 0]
    return length.size > 0 and bool((np.abs(length - 1) < _UNIT_LENGTH_TOLERANCE).all())
