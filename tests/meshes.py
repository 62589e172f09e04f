"""Faces of triangle meshes, and a breadth-first search that checks rings on them."""

import collections

import torch


def sheet(rows, columns, wrap=False):
    """A grid of vertices. Wrapped, it is a torus, on which each has six neighbours."""
    corner = torch.arange(rows * columns).view(rows, columns)
    right, below, across = corner.roll(-1, 1), corner.roll(-1, 0), corner.roll((-1, -1), (0, 1))
    cells = torch.stack((corner, right, across, corner, across, below), -1)
    return (cells if wrap else cells[:-1, :-1]).reshape(-1, 3)


def fan(valence):
    """A disc around vertex 0."""
    rim = torch.arange(1, valence + 1)
    return torch.stack((torch.zeros_like(rim), rim, rim.roll(-1)), -1)


def soup(vertices, faces):
    """Random faces: some degenerate, many not manifold."""
    return torch.randint(max(vertices, 1), (faces if vertices else 0, 3))


def assert_rings(index, faces):
    """Each row of one mesh's `index` has whole rings, then part of the next, or else padding."""
    adjacent = collections.defaultdict(set)
    for face in faces.tolist():
        for corner in face:
            adjacent[corner].update(face)
    for vertex, row in enumerate(index.tolist()):
        ring, seen = {vertex}, {vertex}
        while row and (ring := set().union(*(adjacent[other] for other in ring)) - seen):
            taken, row = row[: len(ring)], row[len(ring) :]
            assert len(ring.intersection(taken)) == len(taken), f"vertex {vertex}"
            seen |= ring
        assert row == [-1] * len(row), f"vertex {vertex}"
