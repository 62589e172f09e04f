"""Every case by name. A module here holds one operator's cases and their checks."""

from collections.abc import Sequence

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


def select_cases(prefixes: Sequence[str]) -> list[str]:
    """The names that start with one of `prefixes`; the headlines if there are none."""
    for prefix in prefixes:
        if not any(name.startswith(prefix) for name in CASES):
            raise ValueError(f"no case starts with {prefix!r}; the cases are {', '.join(CASES)}")
    if not prefixes:
        return list(HEADLINES)
    return [name for name in CASES if name.startswith(tuple(prefixes))]
