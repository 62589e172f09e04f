"""The cases' inputs: from the user's files where they can supply them, else generated."""

from gtsops.benchmarks.inputs.files import DataError, read_collection
from gtsops.benchmarks.inputs.provider import FULL, TINY, Clouds, Inputs, Mesh, Shape, Sizes

__all__ = [
    "FULL",
    "TINY",
    "Clouds",
    "DataError",
    "Inputs",
    "Mesh",
    "Shape",
    "Sizes",
    "read_collection",
]
