"""What a point file holds."""

from dataclasses import dataclass
from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


@dataclass(frozen=True, eq=False)
class PointData:
    """A cloud or mesh in the file's own order. What the file lacks is None.

    Attributes:
        points: (N, 3), in the file's precision; float64 for text.
        normals: (N, 3), as stored.
        colors: (N, 3) red, green and blue, on the file's own scale.
        labels: (N,) int64.
        faces: (F, 3) int64 rows of `points`. Larger polygons are cut into triangles.
    """

    points: Array
    normals: Array | None = None
    colors: Array | None = None
    labels: Array | None = None
    faces: Array | None = None
