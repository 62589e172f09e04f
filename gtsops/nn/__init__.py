"""Layers built on the operators."""

from gtsops.nn.geoconv import SphericalGeoConv
from gtsops.nn.shell_linear import ShellLinear

__all__ = ["ShellLinear", "SphericalGeoConv"]
