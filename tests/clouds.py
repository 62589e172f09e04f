"""Point clouds, ordinary and awkward, drawn from torch's generator."""

import math

import pytest
import torch
from hypothesis import strategies as st

each_precision = pytest.mark.parametrize(
    "dtype", [torch.float32, torch.float64], ids=["float32", "float64"]
)
precisions = st.sampled_from([torch.float32, torch.float64])
cloud_sizes = st.lists(st.integers(0, 70), max_size=4)


def uniform(size, dims=3):
    return torch.rand(size, dims)


def grid(size, dims=3):
    """In random order. Its spacing is 1/8, so that ties are exact."""
    side = math.ceil(size ** (1 / dims)) or 1
    return torch.stack(torch.unravel_index(torch.randperm(size), (side,) * dims), -1) / 8


def duplicates(size, dims=3):
    return uniform(7, dims)[torch.randint(7, (size,))]


def identical(size, dims=3):
    return uniform(1, dims).repeat(size, 1)


def line(size, dims=3):
    return torch.randperm(size)[:, None] / 64 * torch.eye(dims)[-1]


def clusters(size, dims=3):
    return duplicates(size, dims) + uniform(size, dims) / 1000


def outliers(size, dims=3):
    points = uniform(size, dims)
    points[::29] *= 1e6
    return points


def spoiled(size, dims=3):
    """Some points have a coordinate that is not finite."""
    points = uniform(size, dims)
    points[0::11, 0], points[3::11, -1], points[7::11] = math.nan, math.inf, -math.inf
    return points


def scan_lines(size, lines=4):
    """Circles on the ground, as LiDAR draws them: dense along a line, and sparse across."""
    angle = torch.rand(size) * 2 * math.pi
    radius = 2.0 ** (torch.arange(size) % lines)
    return torch.stack((radius * angle.cos(), radius * angle.sin(), torch.rand(size) / 1000), -1)


SHAPES = (uniform, grid, duplicates, identical, line, clusters, outliers, spoiled)
each_shape = pytest.mark.parametrize("shape", SHAPES)


def some_rows(points, count=24):
    """The first and last rows, and others at random."""
    return torch.cat((torch.tensor([0, len(points) - 1]), torch.randint(len(points), (count,))))
