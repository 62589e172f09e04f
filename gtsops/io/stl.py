"""STL, through trimesh's parsers; `trimesh.load` would merge vertices and widen them."""

import io
from pathlib import Path

import numpy as np

from gtsops.io.parsing import read_text
from gtsops.io.point_data import PointData


def read_stl(path: Path) -> PointData:
    from trimesh.exchange.stl import HeaderError, load_stl_ascii, load_stl_binary

    try:
        with path.open("rb") as file:
            loaded = load_stl_binary(file)
    except HeaderError as error:
        text = read_text(path)
        if not text.rstrip().rpartition("\n")[2].lstrip().lower().startswith("endsolid"):
            raise ValueError(
                "truncated or not an STL file: it has neither the length that a binary header "
                "declares nor a last line of endsolid"
            ) from error
        loaded = load_stl_ascii(io.StringIO(text))
    solids = loaded["geometry"].values() if "geometry" in loaded else [loaded]
    if not solids:
        raise ValueError("the file holds no triangles")
    points = np.concatenate([solid["vertices"] for solid in solids])
    return PointData(points, faces=np.arange(len(points), dtype=np.int64).reshape(-1, 3))
