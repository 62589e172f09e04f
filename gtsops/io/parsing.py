"""What the readers share."""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gtsops.io.point_data import Array

# A spreadsheet's #N/A or #DIV/0! and MSVC's 1.#QNAN stand for numbers, and start no comment.
# After a value and a space they may: the row then comes out short, which is an error too.
_COMMENT = re.compile(
    r"(?<=[\w.] )#.*|#(?!(?:N/[ABD]|NV|[A-Z¡¿/0]+[!?]|(?<=1\.#)[A-Z]+0*)(?![^\s,;\"])).*"
)
_SWAP_MARKS = str.maketrans(",.", ".,")


def read_text(path: Path) -> str:
    # Only comments and names stray outside ASCII, and their spelling does not matter.
    return path.read_text(encoding="utf-8-sig", errors="replace")


def content_lines(text: str) -> list[str]:
    """The lines that are left without `#` comments, stripped."""
    stripped = map(str.strip, _COMMENT.sub("", text).split("\n"))
    return [line for line in stripped if line]


def is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def parse_rows(
    lines: Sequence[str],
    delimiter: str | None = None,
    ignored: Collection[int] = (),
    *,
    decimal_comma: bool = False,
) -> Array:
    """Lines with equally many numbers, three or more, as a float64 table.

    The columns in `ignored` may hold anything, and come back as zeros.
    """
    if not lines:
        return np.empty((0, 3))
    reached = 0

    def feed() -> Iterator[str]:
        nonlocal reached
        for line in lines:
            reached += 1
            # Swapped, so that a decimal point among decimal commas is an error.
            yield line.translate(_SWAP_MARKS) if decimal_comma else line

    converters: dict[Any, Any] = dict.fromkeys(ignored, lambda _: 0)
    try:
        table = np.loadtxt(
            feed(),
            delimiter=delimiter,
            converters=converters,
            comments=None,
            quotechar='"',
            ndmin=2,
        )
    except ValueError as error:
        mark = "comma" if decimal_comma else "point"
        cause = (
            "does not have as many columns as the first"
            if "number of columns" in str(error)
            else f"has a value that is not a plain number with a decimal {mark}"
        )
        raise ValueError(
            f"truncated or malformed: row {reached}, {lines[reached - 1][:80]!r}, {cause}"
        ) from error
    if len(table) != len(lines):
        raise ValueError("malformed: a quotation mark is not closed on its line")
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
