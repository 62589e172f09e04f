"""The Point Cloud Library's PCD.

Open3D parses binary files. NumPy parses text, because Open3D rounds it to the declared float32, map
coordinates included, and returns uninitialised memory for the rows that a truncated file lacks.
"""

import re
from pathlib import Path

import numpy as np

from gtsops._optional import require
from gtsops.io.columns import from_named_columns
from gtsops.io.parsing import content_lines, parse_rows, require_count
from gtsops.io.point_data import Array, PointData

_OPEN3D_TRIPLES = {
    "positions": ("x", "y", "z"),
    "normals": ("nx", "ny", "nz"),
    "colors": ("r", "g", "b"),
}


def read_pcd(path: Path) -> PointData:
    content = path.read_bytes()
    data_line = re.search(rb"(?m)^DATA[ \t]+(\w+).*\n", content)
    if data_line is None:
        raise ValueError("truncated or not a PCD file: there is no DATA line")
    if data_line[1].lower() != b"ascii":
        return from_named_columns(_binary_columns(path))
    head, body = content[: data_line.start()], content[data_line.end() :]
    entries = map(str.split, content_lines(head.decode(errors="replace")))
    header = {keyword: values for keyword, *values in entries}
    return from_named_columns(_text_columns(header, body.decode(errors="replace")))


def _binary_columns(path: Path) -> dict[str, Array]:
    open3d = require("open3d", f"reading {path}")
    try:
        with open3d.utility.VerbosityContextManager(open3d.utility.VerbosityLevel.Error):
            cloud = open3d.t.io.read_point_cloud(str(path), format="pcd")
    except RuntimeError as error:
        raise ValueError(f"malformed: {error}") from error
    if cloud.is_empty():
        raise ValueError("truncated or malformed: Open3D finds no points in it")
    columns: dict[str, Array] = {}
    for name, values in cloud.point.items():
        columns |= zip(_OPEN3D_TRIPLES.get(name, [name]), values.numpy().T, strict=False)
    return columns


def _text_columns(header: dict[str, list[str]], body: str) -> dict[str, Array]:
    if missing := [keyword for keyword in ("FIELDS", "POINTS") if not header.get(keyword)]:
        raise ValueError(f"the header has no {missing[0]}")
    fields = header["FIELDS"]
    widths = [int(width) for width in header.get("COUNT", ["1"] * len(fields))]
    require_count("fields", len(fields), len(widths))
    table = parse_rows(content_lines(body))
    require_count("points", int(header["POINTS"][0]), len(table))
    require_count("columns", sum(widths), table.shape[1])
    columns = dict(zip(fields, table.T[np.cumsum(widths) - widths], strict=True))
    if (packed := columns.get("rgb", columns.get("rgba"))) is not None:
        columns |= zip("rgb", _unpack_colors(packed), strict=True)
    return columns


def _unpack_colors(packed: Array) -> list[Array]:
    """PCL prints 0xAARRGGBB as an integer or, in older files, as the float32 with those bits."""
    is_integer = (packed >= 0) & (packed < 2**32) & (packed == np.round(packed))
    bits = packed.astype(np.float32).view(np.uint32)
    bits[is_integer] = packed[is_integer]
    return [(bits >> shift).astype(np.uint8) for shift in (16, 8, 0)]
