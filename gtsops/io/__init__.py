"""Point clouds and meshes from files, as NumPy arrays."""

from gtsops.io.point_data import PointData
from gtsops.io.read import SUFFIXES, PointFileError, read_points
from gtsops.io.sampling import sample_surface

__all__ = ["SUFFIXES", "PointData", "PointFileError", "read_points", "sample_surface"]
