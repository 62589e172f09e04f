"""Every operator in plain PyTorch: slow, short, and the definition that the kernels are held to.

In the same dtype, indices equal the kernels' exactly. These do not check their arguments.
"""

from gtsops.reference.aggregation import group, interpolate, neighbor_reduce
from gtsops.reference.edge_conv import edge_conv
from gtsops.reference.farthest import farthest_points
from gtsops.reference.geoconv import geoconv_aggregate
from gtsops.reference.geometry import adaptive_neighbors, estimate_normals, local_geometry
from gtsops.reference.mesh import mesh_neighbors
from gtsops.reference.persistence import (
    persistence_bspline_grid,
    persistence_diagram,
    persistence_image,
)
from gtsops.reference.rings import ring_neighbors
from gtsops.reference.searches import knn, log_polar_neighbors, radius_neighbors
from gtsops.reference.shells import shell_linear

__all__ = [
    "adaptive_neighbors",
    "edge_conv",
    "estimate_normals",
    "farthest_points",
    "geoconv_aggregate",
    "group",
    "interpolate",
    "knn",
    "local_geometry",
    "log_polar_neighbors",
    "mesh_neighbors",
    "neighbor_reduce",
    "persistence_bspline_grid",
    "persistence_diagram",
    "persistence_image",
    "radius_neighbors",
    "ring_neighbors",
    "shell_linear",
]
