"""Wavefront OBJ.

NumPy parses this, because trimesh is after a mesh to render: even with `maintain_order` it loses
unused vertices, repeats vertices for each material, and counts negative indices from the very end.
"""

from pathlib import Path

import numpy as np

from gtsops.io.parsing import content_lines, parse_rows, read_text, triangulate
from gtsops.io.point_data import Array, PointData


def read_obj(path: Path) -> PointData:
    rows: dict[str, list[str]] = {"v": [], "vn": []}
    polygons = []
    vertex_normal_pairs = []

    def row_of(reference: str, keyword: str) -> int:
        number = int(reference)
        return len(rows[keyword]) + number if number < 0 else number - 1

    for line in content_lines(read_text(path).replace("\\\n", " ")):
        keyword, *fields = line.split()
        if keyword in rows:
            if len(fields) < 3:
                raise ValueError(f"truncated or malformed line: {line!r}")
            rows[keyword].append(" ".join(fields))
        elif keyword == "f":
            corners = [f"{field}//".split("/") for field in fields]
            polygons.append([row_of(corner[0], "v") for corner in corners])
            vertex_normal_pairs += [
                (row_of(corner[0], "v"), row_of(corner[2], "vn")) for corner in corners if corner[2]
            ]

    vertices = parse_rows(rows["v"])
    return PointData(
        points=vertices[:, :3].copy(),
        normals=_vertex_normals(parse_rows(rows["vn"]), vertex_normal_pairs, len(vertices)),
        colors=vertices[:, 3:6].copy() if vertices.shape[1] >= 6 else None,
        faces=triangulate(polygons) if polygons else None,
    )


def _vertex_normals(normals: Array, pairs: list[tuple[int, int]], count: int) -> Array | None:
    """OBJ keeps normals by corner. They are a vertex's own only if all its corners agree."""
    if not pairs:
        return normals if len(normals) == count else None
    vertex, normal = np.array(pairs).T
    if not 0 <= normal.min() <= normal.max() < len(normals):
        raise ValueError(f"a face refers to a normal that is not among the file's {len(normals)}")
    if not np.array_equal(np.unique(vertex), np.arange(count)):
        return None
    by_vertex = np.empty((count, 3))
    by_vertex[vertex] = normals[normal]
    return by_vertex if np.array_equal(by_vertex[vertex], normals[normal]) else None
