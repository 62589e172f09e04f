"""Layers built on the operators."""

from gtsops.nn.geoconv import SphericalGeoConv
from gtsops.nn.local_geometry import LocalGeometryEncoder
from gtsops.nn.shell_linear import ShellLinear

__all__ = ["LocalGeometryEncoder", "ShellLinear", "SphericalGeoConv"]
