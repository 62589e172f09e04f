"""Layers built on the operators."""

from gtsops.nn.edge_conv import ARPE, EdgeConv
from gtsops.nn.geoconv import SphericalGeoConv
from gtsops.nn.local_geometry import LocalGeometryEncoder
from gtsops.nn.shell_linear import ShellLinear

__all__ = ["ARPE", "EdgeConv", "LocalGeometryEncoder", "ShellLinear", "SphericalGeoConv"]
