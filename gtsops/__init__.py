"""Exact, fast graph operators for point-cloud learning, on the CPU and CUDA."""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from gtsops._adaptive import adaptive_neighbors
from gtsops._backend import build_info
from gtsops._farthest import farthest_points
from gtsops._geoconv import geoconv_aggregate
from gtsops._graph import lengths_from_batch, to_edge_index
from gtsops._group import group
from gtsops._interpolate import interpolate
from gtsops._knn import knn
from gtsops._local_geometry import local_geometry
from gtsops._log_polar import log_polar_neighbors
from gtsops._mesh_neighbors import mesh_neighbors
from gtsops._neighbors import Neighbors
from gtsops._normals import estimate_normals
from gtsops._persistence import persistence_diagram
from gtsops._persistence_vectors import persistence_bspline_grid, persistence_image
from gtsops._radius import radius_neighbors
from gtsops._reduce import neighbor_reduce
from gtsops._rings import ring_neighbors
from gtsops._shells import shell_linear
from gtsops._surface import reconstruct_surface

__version__ = "0.1.0"

__all__ = [
    "Neighbors",
    "adaptive_neighbors",
    "build_info",
    "compat",
    "estimate_normals",
    "farthest_points",
    "geoconv_aggregate",
    "group",
    "interpolate",
    "io",
    "knn",
    "lengths_from_batch",
    "local_geometry",
    "log_polar_neighbors",
    "mesh_neighbors",
    "neighbor_reduce",
    "nn",
    "persistence_bspline_grid",
    "persistence_diagram",
    "persistence_image",
    "radius_neighbors",
    "reconstruct_surface",
    "reference",
    "ring_neighbors",
    "shell_linear",
    "to_edge_index",
]

if TYPE_CHECKING:
    from gtsops import compat, io, nn, reference
else:

    def __getattr__(name: str) -> ModuleType:
        if name in ("compat", "io", "nn", "reference"):
            return importlib.import_module(f"gtsops.{name}")
        raise AttributeError(f"module 'gtsops' has no attribute {name!r}")
