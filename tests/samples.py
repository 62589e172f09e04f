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

    def __str__(self):
        return self.operator.__name__ + self.variant

    def single(self, size):
        return self.cloud(size) | self.options

    def batch(self, form, sizes=RAGGED, fill=math.nan):
        return collate(self.cloud, sizes, form, fill) | self.options

    @property
    def has_kernel(self):
        """Otherwise it is written in plain PyTorch."""
        return hasattr(torch.ops.gtsops, self.operator.__name__)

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
