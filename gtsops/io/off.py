"""Geomview's OFF.

NumPy parses this, because trimesh fails on faces with five corners and accepts truncated files.
"""

import re
from pathlib import Path

from gtsops.io.parsing import content_lines, parse_rows, read_text, require_count, triangulate
from gtsops.io.point_data import PointData

# Many ModelNet40 files have the counts glued to the keyword.
_HEADER = re.compile(r"(?:ST)?(C?)(N?)OFF\s*(\d+)[ \t]+(\d+).*\n?")


def read_off(path: Path) -> PointData:
    text = "\n".join(content_lines(read_text(path)))
    header = _HEADER.match(text)
    if header is None:
        raise ValueError("truncated or not an OFF file: expected OFF, then vertex and face counts")
    has_colors, has_normals, vertex_count = bool(header[1]), bool(header[2]), int(header[3])
    rows = text[header.end() :].splitlines()
    require_count("vertices and faces", vertex_count + int(header[4]), len(rows))

    vertices = parse_rows(rows[:vertex_count])
    colors_start = 6 if has_normals else 3
    if vertices.shape[1] < colors_start + 3 * has_colors:
        raise ValueError("the vertices lack the normals or colours that the header declares")
    polygons = []
    for size, *fields in map(str.split, rows[vertex_count:]):
        # A face's colour may follow its corners.
        polygons.append(list(map(int, fields[: int(size)])))
        require_count("corners of a face", int(size), len(polygons[-1]))
    return PointData(
        points=vertices[:, :3].copy(),
        normals=vertices[:, 3:6].copy() if has_normals else None,
        colors=vertices[:, colors_start : colors_start + 3].copy() if has_colors else None,
        faces=triangulate(polygons) if polygons else None,
    )
