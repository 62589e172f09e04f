"""What the readers share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gtsops.io.point_data import Array


def read_text(path: Path) -> str:
    # Only comments and names stray outside ASCII, and their spelling does not matter.
    return path.read_text(encoding="utf-8-sig", errors="replace")


def content_lines(text: str) -> list[str]:
    """The lines that are left without `#` comments, stripped."""
    stripped = (line.partition("#")[0].strip() for line in text.split("\n"))
    return [line for line in stripped if line]


def parse_rows(lines: Sequence[str], delimiter: str | None = None) -> Array:
    """Lines with equally many numbers, three or more, as a float64 table."""
    if not lines:
        return np.empty((0, 3))
    try:
        table = np.loadtxt(lines, delimiter=delimiter, quotechar='"', ndmin=2)
    except ValueError as error:
        # After the semicolon, NumPy gives advice on its own arguments.
        cause = str(error).partition("; use `usecols`")[0]
        raise ValueError(f"truncated or malformed rows: {cause}") from error
    if table.shape[1] < 3:
        raise ValueError(f"expected x, y and z in each row, found {table.shape[1]} column(s)")
    return table


def triangulate(polygons: Array | Sequence[Any]) -> Array:
    """Fans from each polygon's first corner, in file order."""
    if isinstance(polygons, np.ndarray) and polygons.shape[1:] == (3,):
        return polygons.astype(np.int64)
    if any(len(polygon) < 3 for polygon in polygons):
        raise ValueError("truncated or malformed: a face has fewer than three corners")
    fans = [(p[0], p[i], p[i + 1]) for p in polygons for i in range(1, len(p) - 1)]
    return np.array(fans, dtype=np.int64)


def require_count(what: str, declared: int, found: int) -> None:
    if found != declared:
        raise ValueError(f"truncated or malformed: {declared} {what} declared, {found} found")
