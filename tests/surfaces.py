"""Generated surfaces, and what the tests ask of a mesh."""

import math
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components


def sphere(count, dtype=torch.float32):
    return torch.nn.functional.normalize(torch.randn(count, 3, dtype=dtype), dim=1)


def torus(around, across):
    """A jittered lattice."""
    u, v = (lattice(around, across, 1)[:, :2] + 0.3 * torch.rand(around * across, 2)).T
    u, v = u * 2 * math.pi / around, v * 2 * math.pi / across
    radius = 1 + 0.4 * v.cos()
    return torch.stack((radius * u.cos(), radius * u.sin(), 0.4 * v.sin()), 1)


def lattice(*sides):
    return torch.cartesian_prod(*(torch.arange(float(side)) for side in sides))


def rotation(dtype=torch.float32):
    return torch.linalg.qr(torch.randn(3, 3, dtype=dtype)).Q


def face_set(faces):
    return set(map(frozenset, np.asarray(faces).tolist()))


def normals(points, faces):
    """Each is as long as its face's area."""
    a, b, c = points.double()[faces.T]
    return torch.linalg.cross(b - a, c - a) / 2


def area(points, faces):
    return normals(points, faces).norm(dim=1).sum().item()


def volume(points, faces):
    return (normals(points, faces) * points.double()[faces[:, 0]]).sum().item() / 3


class Topology(NamedTuple):
    vertices: int
    parts: int
    boundary_edges: int
    euler: int


def manifold_topology(faces):
    """Asserts that the faces form an oriented manifold with boundary."""
    faces = np.asarray(faces)
    tail, head, third = (np.roll(faces, -turn, 1).ravel() for turn in range(3))
    assert (tail >= 0).all()
    assert (tail != head).all(), "a face repeats a vertex"
    half_edges = tail << 32 | head
    order = half_edges.argsort()
    assert (np.diff(half_edges[order]) > 0).all(), "two faces run the same way along an edge"

    # Each corner leads to the next one round its vertex, across the edge to its third vertex.
    onward = tail << 32 | third
    following = order[np.searchsorted(half_edges[order], onward).clip(max=len(order) - 1)]
    inner = half_edges[following] == onward
    assert (third[following] != head)[inner].all(), "two faces are back to back"
    vertices, numbers = np.unique(np.stack((tail, head)), return_inverse=True)
    fans = _components(np.flatnonzero(inner), following[inner], len(tail))
    assert fans == len(vertices), "the mesh is pinched at a vertex"

    boundary = int((~inner).sum())
    euler = len(vertices) - (len(tail) + boundary) // 2 + len(faces)
    parts = _components(*numbers.reshape(2, -1), len(vertices))
    return Topology(len(vertices), parts, boundary, euler)


def _components(first, second, count):
    links = coo_array((np.ones(len(first)), (first, second)), shape=(count, count))
    return connected_components(links, directed=False)[0] if count else 0
