"""Point clouds and meshes in files, as NumPy arrays."""

from gtsops.io.point_data import PointData
from gtsops.io.read import SUFFIXES, PointFileError, read_points
from gtsops.io.sampling import sample_surface
from gtsops.io.write import write_ply

__all__ = ["SUFFIXES", "PointData", "PointFileError", "read_points", "sample_surface", "write_ply"]
