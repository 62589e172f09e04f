"""Exact, fast graph operators for point-cloud learning, on the CPU and CUDA."""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from gtsops._backend import build_info
from gtsops._geoconv import geoconv_aggregate
from gtsops._graph import lengths_from_batch, to_edge_index
from gtsops._knn import knn
from gtsops._log_polar import log_polar_neighbors
from gtsops._mesh_neighbors import mesh_neighbors
from gtsops._neighbors import Neighbors
from gtsops._rings import ring_neighbors
from gtsops._shells import shell_linear
from gtsops._surface import reconstruct_surface

__version__ = "0.1.0"

__all__ = [
    "Neighbors",
    "build_info",
    "geoconv_aggregate",
    "io",
    "knn",
    "lengths_from_batch",
    "log_polar_neighbors",
    "mesh_neighbors",
    "nn",
    "reconstruct_surface",
    "reference",
    "ring_neighbors",
    "shell_linear",
    "to_edge_index",
]

if TYPE_CHECKING:
    from gtsops import io, nn, reference
else:

    def __getattr__(name: str) -> ModuleType:
        if name in ("io", "nn", "reference"):
            return importlib.import_module(f"gtsops.{name}")
        raise AttributeError(f"module 'gtsops' has no attribute {name!r}")
