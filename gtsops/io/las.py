"""LAS and LAZ, through laspy. It accepts a file that is cut between two points."""

from pathlib import Path

import numpy as np

from gtsops._optional import require
from gtsops.io.columns import from_named_columns
from gtsops.io.parsing import require_count
from gtsops.io.point_data import PointData


def read_las(path: Path) -> PointData:
    laspy = require("laspy", f"reading {path}")
    if path.suffix.lower() == ".laz":
        require("lazrs", f"reading {path}")
    try:
        cloud = laspy.read(path)
    except (laspy.LaspyException, RuntimeError, ValueError) as error:
        raise ValueError(f"truncated or not a LAS file: {error}") from error
    require_count("points", cloud.header.point_count, len(cloud.points))
    # X, Y and Z are the stored integers; x, y and z have the header's scale and offset.
    names = [
        name.lower() if len(name) == 1 else name for name in cloud.point_format.dimension_names
    ]
    return from_named_columns({name: np.asarray(cloud[name]) for name in names})
