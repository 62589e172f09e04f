"""Every case by name. A module here holds one operator's cases and their checks."""

from gtsops.benchmarks.case import CaseTable
from gtsops.benchmarks.cases import (
    aggregation,
    chamfer,
    edge_conv,
    farthest,
    geoconv,
    geometry,
    knn,
    log_polar,
    mesh_neighbors,
    persistence,
    ported,
    radius,
    rings,
    spherical_geoconv,
    steps,
    surface,
)

CASES: CaseTable = {
    **knn.CASES,
    **radius.CASES,
    **farthest.CASES,
    **aggregation.CASES,
    **log_polar.CASES,
    **rings.CASES,
    **surface.CASES,
    **mesh_neighbors.CASES,
    **geometry.CASES,
    **geoconv.CASES,
    **spherical_geoconv.CASES,
    **edge_conv.CASES,
    **persistence.CASES,
    **steps.CASES,
    **chamfer.CASES,
    **ported.CASES,
}

# What runs by default, in about a minute.
HEADLINES = (
    "knn-small",
    "knn-dense",
    "knn-large",
    "knn-64",
    "radius-nearest",
    "farthest-small",
    "log-polar-small",
    "rings",
    "surface",
    "normals-small",
    "geoconv",
    "edgeconv-one",
    "rips",
)
