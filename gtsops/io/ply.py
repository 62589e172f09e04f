"""PLY, through trimesh's parser; `trimesh.load` would merge, split and widen vertices.

The parser accepts text with too few rows or too many, so the declared counts are checked here.
"""

import io
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gtsops.io.columns import from_named_columns
from gtsops.io.parsing import require_count, triangulate
from gtsops.io.point_data import Array, PointData


def read_ply(path: Path) -> PointData:
    from trimesh.exchange.ply import load_ply

    header, end, body = path.read_bytes().partition(b"end_header")
    if not end:
        raise ValueError("truncated or not a PLY file: there is no end_header")
    # trimesh decodes comments as UTF-8, and trips on blank lines.
    header = re.sub(rb"(?m)^(comment.*|\s*)\n", b"", header)
    if is_text := b"format ascii" in header:
        # Writers declare `float` whatever they print, map coordinates included.
        header = re.sub(rb"property float(32)? ", b"property double ", header)
        rows = [row for row in body.splitlines() if row.strip()]
        declared = sum(map(int, re.findall(rb"(?m)^\s*element\s+\S+\s+(\d+)", header)))
        require_count("rows", declared, len(rows))
        body = b"\n".join([b"", *rows])
    stream = io.BytesIO(header + end + body)
    try:
        loaded = load_ply(stream, fix_texture=False, skip_materials=True)
    except (ValueError, LookupError, TypeError) as error:
        raise ValueError(f"truncated or malformed ({type(error).__name__}: {error})") from error
    if "vertices" not in loaded:
        return PointData(np.empty((0, 3)))

    elements = loaded["metadata"]["_ply_raw"]
    vertex = elements["vertex"]
    require_count("vertices", vertex["length"], len(loaded["vertices"]))
    scalars = [name for name, dtype in vertex["properties"].items() if "(" not in dtype]
    data = from_named_columns({name: _column(vertex, name) for name in scalars})
    face_count = int(re.findall(rb"element face (\d+)|$", header)[0] or 0)
    if face_count == 0:
        return data
    polygons = _polygons(elements.get("face", {}).get("data", {}))
    require_count("faces", face_count, len(polygons))
    if is_text and re.search(rb"element face \d+\s+property list [^\n]*\s*$", header):
        size, *corners = body.rstrip().rpartition(b"\n")[2].split()
        require_count("corners of the last face", int(size), len(corners))
    return replace(data, faces=triangulate(polygons))


def _column(element: dict[str, Any], name: str) -> Array:
    """One property in native byte order. A row that is cut short leaves a ragged column."""
    column: Array | None = (
        element["data"].get(name) if isinstance(element["data"], dict) else element["data"][name]
    )
    if column is None or column.dtype == object:
        raise ValueError(f"truncated or malformed: a vertex has no {name}")
    return column.reshape(-1).astype(column.dtype.newbyteorder("="))


def _polygons(faces: Array | dict[str, Array]) -> Array | list[Array]:
    """Binary files give one record array, and text files a dict of columns."""
    names = faces if isinstance(faces, dict) else faces.dtype.names or ()
    name = next((name for name in names if name.startswith("vertex_ind")), None)
    if name is None:
        return []
    if not isinstance(faces, dict):
        return faces[name]["f1"]
    return faces[name] if faces[name].dtype == object else np.atleast_2d(faces[name])
