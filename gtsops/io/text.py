"""Text with a row for each point, as programs, spreadsheets and people save it."""

import csv
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from gtsops.io.columns import KNOWN_NAMES, from_named_columns, from_unnamed_columns
from gtsops.io.parsing import content_lines, is_number, parse_rows, read_text, require_count
from gtsops.io.point_data import Array, PointData

_LEICA_PTS_COLUMNS = {
    4: ["x", "y", "z", "intensity"],
    7: ["x", "y", "z", "intensity", "r", "g", "b"],
}
_SEPARATORS = ",; \t"
_UNIT = re.compile(r"\s*[(\[][^,;\t]*?[)\]]")
_DECIMAL_COMMA_ROW = re.compile(r"[^\s,]+(,\d\S*)?(\s+[^\s,]+(,\d\S*)?){2,}")
_COMMA_IN_NUMBER = re.compile(r"\d*,\d+")


def read_text_table(path: Path) -> PointData:
    text = read_text(path)
    lines = content_lines(text)
    while lines and not lines[-1].strip(_SEPARATORS):  # a spreadsheet's unused rows
        lines.pop()
    start = next(
        (i for i, line in enumerate(lines) if _is_row(line) and not _is_header(line)), len(lines)
    )
    above, rows = lines[:start], lines[start:]
    counts = [int(line) for line in above if line.isdecimal()]
    above = [line for line in above if not line.isdecimal()]
    if not rows:
        raise ValueError("the file holds no points: no line has x, y and z as numbers")

    header = next((line for line in above if _is_header(line)), None)
    delimiter = _delimiter(rows[0], header)
    first = _fields(rows[0], delimiter)
    width = len(_without_empty_end(first))
    if header is None:
        if width < 3:
            raise ValueError(
                f"expected x, y and z in each row, found {width} column(s): {rows[0]!r}"
            )
        _check_titles(above, delimiter, width)
        _check_comments(text.partition(rows[0])[0], width)
        names = _LEICA_PTS_COLUMNS.get(width) if counts else None
    else:
        # What follows the header must be rows, or a damaged first one would be lost.
        rows = above[above.index(header) + 1 :] + rows
        names = _column_names(header)
        if not width <= len(names) <= len(first):
            raise ValueError(f"the header names {len(names)} columns, the rows have {width}")

    used = range(width) if names is None else [i for i, n in enumerate(names) if n in KNOWN_NAMES]
    table = _parse(rows, delimiter, set(range(len(first))) - set(used))
    _check_spare_columns(rows, delimiter, len(first) - (width if names is None else len(names)))
    for count in counts:
        require_count("points", count, len(table))
    if names is None:
        return from_unnamed_columns(table[:, :width])
    if repeated := [names[i] for i in used if names.count(names[i]) > 1]:
        raise ValueError(f"the header names {repeated[0]} more than once")
    return from_named_columns({names[i]: table[:, i] for i in used})


def _is_row(line: str) -> bool:
    """Two numbers are enough, so that a damaged row is not taken for a title."""
    return sum(map(is_number, re.split(r'[,;\s"]+', line))) >= 2


def _is_header(line: str) -> bool:
    return {"x", "y", "z"} <= set(_column_names(line))


def _column_names(line: str) -> list[str]:
    """As in `x,y,z`, `X [m];Y [m];Z [m]` or CloudCompare's `//X Y Z`."""
    line = re.sub("\t+", "\t", line.lstrip("/ ").lower())
    bare = _UNIT.sub("", line)
    delimiter = next((mark for mark in ";,\t" if bare.count(mark) > 1), None)
    names, whole = _without_empty_end(_fields(bare, delimiter)), _fields(line, delimiter)
    if len(_without_empty_end(whole)) != len(names):
        return names
    # Beside `x`, `x (px)` is another column.
    return [full if name in whole else name for name, full in zip(names, whole, strict=False)]


def _fields(line: str, delimiter: str | None) -> list[str]:
    line = line if delimiter else " ".join(line.split())
    fields = next(csv.reader([line], delimiter=delimiter or " ", skipinitialspace=True))
    return [field.strip() for field in fields]


def _without_empty_end(fields: list[str]) -> list[str]:
    return fields[: max((i + 1 for i, field in enumerate(fields) if field), default=0)]


def _delimiter(row: str, header: str | None) -> str | None:
    """None stands for any white space."""
    if ";" in row:
        return ";"
    if header and row.count("\t") == header.count("\t") > 1 and not re.search(",|\t\t", header):
        return "\t"
    has_commas = "," in row and ("," in (header or "") or not _DECIMAL_COMMA_ROW.fullmatch(row))
    return "," if has_commas else None


def _check_titles(lines: Sequence[str], delimiter: str | None, width: int) -> None:
    """Only a line that can be neither a point nor the columns' names is passed over."""
    for line in lines:
        fields = _without_empty_end(_fields(line, delimiter))
        could_be_columns = len(fields) == 3 or min(len(fields), width) > 3
        if could_be_columns or any(map(is_number, fields[:1])) or not lines[0].strip(_SEPARATORS):
            raise ValueError(
                f"{line[:80]!r} is neither a row of numbers nor a header that names x, y and z; "
                "name the columns so, or put # before a title"
            )


def _check_comments(comments: str, width: int) -> None:
    """NumPy writes its header as a comment, which must not contradict the default order."""
    for line in comments.split("\n"):
        names = _column_names(line.lstrip("# \t"))
        if len(names) == width and {"x", "y", "z"} <= set(names) and names[:3] != ["x", "y", "z"]:
            raise ValueError(
                f"the comment {line!r} does not put x, y and z first; remove its # if it is the "
                "header, and otherwise the line"
            )


def _check_spare_columns(rows: list[str], delimiter: str | None, count: int) -> None:
    """Those past the first row's values, or the header's names, must be empty throughout."""
    for row in rows if count else ():
        if any(cell.strip(' "') for cell in row.rsplit(delimiter, count)[1:]):
            raise ValueError(
                f"{row[:80]!r} has a value in a column that the first row leaves empty"
            )


def _parse(rows: list[str], delimiter: str | None, ignored: Collection[int]) -> Array:
    body = "\n".join(rows)
    if delimiter == ",":
        # Fractions start with 0 one time in ten, and whole numbers never do.
        if not ignored and "." not in body and (fraction := re.search(r"\d+,0\d+", body)):
            raise ValueError(
                f"in {fraction[0]!r} a comma seems to be the decimal mark as well as the "
                "separator; save the file with decimal points"
            )
    elif "," in body and (numbers := _comma_numbers(rows, delimiter, ignored)):
        if all(re.fullmatch(r"[1-9]\d{0,2},\d{3}", number) for number in numbers):
            raise ValueError(
                f"the comma in {numbers[0]!r} may mark decimals or thousands; save the file with "
                "decimal points and no thousands separators"
            )
        return parse_rows(rows, delimiter, ignored, decimal_comma=True)
    return parse_rows(rows, delimiter, ignored)


def _comma_numbers(rows: list[str], delimiter: str | None, ignored: Collection[int]) -> list[str]:
    """Those of the first rows that have any, which are enough to tell what a comma means."""
    with_commas = [row for row in rows if "," in row][:1000]
    return [
        number[0]
        for row in with_commas
        for column, field in enumerate(_fields(row, delimiter))
        if column not in ignored and (number := _COMMA_IN_NUMBER.search(field))
    ]
