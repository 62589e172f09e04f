"""The samples on which tests/operators/rules/ checks what holds for every operator.

A new operator adds an entry to `SAMPLES`. Its twin is found by name in `gtsops.reference`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import pytest
import torch
from batches import collate
from clouds import uniform
from meshes import soup

import gtsops

RAGGED = (37, 0, 1, 70, 4)


@dataclass(frozen=True)
class Sample:
    operator: Callable
    cloud: Callable  # From a size to the arguments that a batch has for each cloud.
    options: dict  # The other arguments.
    variant: str = ""
    differentiable: bool = True  # False if floats go in and only indices come out.
    linear: bool = False  # Its gradient then needs no input, and can be differentiated again.
    has_rows: bool = True  # False if the output has no row for each point or query.
    kernel: str = ""  # The registered operator, if its name differs.

    def __str__(self):
        return self.operator.__name__ + self.variant

    def single(self, size):
        return self.cloud(size) | self.options

    def batch(self, form, sizes=RAGGED, fill=math.nan):
        return collate(self.cloud, sizes, form, fill) | self.options

    @property
    def has_kernel(self):
        """Otherwise it is written in plain PyTorch."""
        return hasattr(torch.ops.gtsops, self.kernel or self.operator.__name__)

    @property
    def leader(self):
        """The argument whose device and precision the others must have."""
        return next(name for name in ("points", "faces", "features") if name in self.cloud(1))

    @property
    def float_arguments(self):
        return [name for name, value in self.single(1).items() if is_float(value)]


def is_float(value):
    return isinstance(value, torch.Tensor) and value.is_floating_point()


def geoconv_cloud(points, channels=4):
    return {"features": torch.randn(len(points), 6, channels).to(points), "points": points}


def patches(points, k=9):
    """Each point with those that follow it. Two points would leave their normal undetermined."""
    size, slots = len(points), torch.arange(k)
    index = (torch.arange(size)[:, None] + slots) % max(size, 1)
    return {"points": points, "index": torch.where(slots < (size if size > 2 else 1), index, -1)}


def edges(size, channels=5, k=6, weighted=False):
    """Features, and an index with another number of rows, repeats, and -1 in any slot."""
    rows = size // 2 + 2
    index = torch.randint(-(size // 4) - 1, size, (rows, k)).clamp(min=-1)
    weights = {"weights": torch.randn(rows, k)} if weighted else {}
    return {"features": torch.randn(size, channels), "index": index} | weights


def scattered(size, channels=5):
    """Features at points, and places to interpolate them at."""
    query = uniform(size // 2 + 2)
    return {"features": torch.randn(size, channels), "points": uniform(size), "query": query}


def _spread(size):
    """Of the same density at any size."""
    return uniform(size) * size ** (1 / 3)


SAMPLES = [
    Sample(gtsops.knn, lambda n: {"points": uniform(n)}, {"k": 5}),
    Sample(
        gtsops.knn,
        lambda n: {"points": uniform(n, 2), "query": uniform(n // 2 + 2, 2)},
        {"k": 5},
        "-query",
    ),
    Sample(gtsops.knn, lambda n: {"points": uniform(n, 17)}, {"k": 5}, "-features"),
    Sample(
        gtsops.knn, lambda n: {"points": uniform(n)}, {"k": 5, "metric": "manhattan"}, "-manhattan"
    ),
    Sample(gtsops.knn, lambda n: {"points": uniform(n)}, {"k": 5, "metric": "cosine"}, "-cosine"),
    Sample(gtsops.radius_neighbors, lambda n: {"points": _spread(n)}, {"radius": 1.2, "k": 5}),
    Sample(
        gtsops.radius_neighbors,
        lambda n: {"points": _spread(n), "query": _spread(n // 2 + 2)},
        {"radius": 1.2, "k": 5, "order": "index"},
        "-by-index",
    ),
    Sample(
        gtsops.farthest_points,
        lambda n: {"points": uniform(n)},
        {"count": 11},
        differentiable=False,
        has_rows=False,
    ),
    Sample(gtsops.group, edges, {}, linear=True),
    Sample(gtsops.neighbor_reduce, edges, {}),
    Sample(
        gtsops.neighbor_reduce,
        lambda n: edges(n, 20, weighted=True),
        {"reduce": "mean"},
        "-weighted",
    ),
    Sample(gtsops.interpolate, scattered, {"k": 3}, kernel="interpolation_weights"),
    Sample(gtsops.log_polar_neighbors, lambda n: {"points": uniform(n)}, {"k": 5}),
    Sample(
        gtsops.ring_neighbors,
        lambda n: {"faces": soup(n, n * 3 // 4), "num_points": n},
        {"k": 9, "seed": 11},
    ),
    Sample(
        gtsops.mesh_neighbors,
        lambda n: {"points": uniform(n), "faces": soup(n, n * 3 // 4)},
        {"k": 9, "seed": 11},
        differentiable=False,
    ),
    Sample(
        gtsops.adaptive_neighbors,
        lambda n: {"points": uniform(n)},
        {"k": 9, "min_k": 4},
        differentiable=False,
    ),
    Sample(gtsops.estimate_normals, lambda n: patches(uniform(n)), {}),
    Sample(
        gtsops.local_geometry, lambda n: patches(uniform(n)) | {"normals": torch.randn(n, 3)}, {}
    ),
    Sample(gtsops.geoconv_aggregate, lambda n: geoconv_cloud(_spread(n), 8), {"radius": 1.5}),
    Sample(
        gtsops.shell_linear,
        lambda n: {"features": torch.randn(n, 5), "points": uniform(n)},
        {
            "weight": torch.arange(30.0).sin().view(3, 2, 5),
            "bias": torch.arange(6.0).cos().view(3, 2),
            "boundaries": (0.75, 1.0),
        },
    ),
]


def each_sample(wanted=lambda sample: True):
    return pytest.mark.parametrize("sample", list(filter(wanted, SAMPLES)), ids=str)


def with_kernel(sample):
    return sample.has_kernel


def with_floats(sample):
    return bool(sample.float_arguments)


def with_gradients(sample):
    return with_floats(sample) and sample.differentiable


def with_kernel_and_gradients(sample):
    return with_kernel(sample) and with_gradients(sample)


def with_kernel_and_floats(sample):
    return with_kernel(sample) and with_floats(sample)
