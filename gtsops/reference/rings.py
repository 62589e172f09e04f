"""Rings as sets of (centre, vertex) pairs, grown one edge at a time."""

import torch
from torch import Tensor

from gtsops._arguments import Lengths
from gtsops._rings import seed_tensor
from gtsops.reference.clouds import clouds_in

WORD = 2**32 - 1


def ring_neighbors(
    faces: Tensor, num_points: int, k: int, *, lengths: Lengths = None, seed: int | None = None
) -> Tensor:
    drawn = seed_tensor(seed, faces.device)
    rows = (*faces.shape[:-2], num_points)
    index = torch.full((*rows, k), -1, device=faces.device)
    for number, cloud in enumerate(clouds_in(rows, lengths)):
        size = cloud.rows.stop - cloud.rows.start
        own = (faces[number] if faces.dim() == 3 else faces).long() - cloud.base
        local = _rings(own[((own >= 0) & (own < size)).all(-1)], size, k, drawn)
        index.flatten(0, -2)[cloud.rows] = torch.where(local < 0, -1, local + cloud.base)
    return index


def _rings(faces: Tensor, size: int, k: int, seed: Tensor) -> Tensor:
    # The pair (a, b) is the number a * size + b.
    edges = (faces[:, :, None] * size + faces[:, None, :]).unique()
    vertices = torch.arange(size, device=faces.device)
    first_edge = torch.searchsorted(edges, vertices * size)
    degree = torch.bincount(edges // size, minlength=size)

    index = torch.full((size, k), -1, device=faces.device)
    filled = torch.zeros_like(vertices)
    centre, vertex, seen = vertices, vertices, vertices * size + vertices
    while len(centre):
        source = torch.repeat_interleave(degree[vertex])
        reached = edges[first_edge[vertex[source]] + _place_among_equals(source)] % size
        ring = (centre[source] * size + reached).unique()
        ring = ring[~torch.isin(ring, seen)]
        seen = torch.cat((seen, ring))

        ring = ring[(ring // size * 2**32 + _hash(seed, ring // size, ring % size)).argsort()]
        centre, vertex = ring // size, ring % size
        slot = filled[centre] + _place_among_equals(centre)
        index[centre[slot < k], slot[slot < k]] = vertex[slot < k]
        filled += torch.bincount(centre, minlength=size)
        centre, vertex = centre[filled[centre] < k], vertex[filled[centre] < k]
    return index


def _place_among_equals(ascending: Tensor) -> Tensor:
    places = torch.arange(len(ascending), device=ascending.device)
    return places - torch.searchsorted(ascending, ascending)


def _hash(seed: Tensor, centre: Tensor, candidate: Tensor) -> Tensor:
    mixed = _scramble(_scramble(seed & WORD ^ 0x9E3779B9) ^ seed >> 32 & WORD)
    salt = _scramble(mixed ^ centre)
    return _scramble(salt ^ candidate) - _scramble(salt ^ centre) - 1 & WORD


def _scramble(x: Tensor) -> Tensor:
    x = (x ^ x >> 16) * 0x85EBCA6B & WORD
    x = (x ^ x >> 13) * 0xC2B2AE35 & WORD
    return x ^ x >> 16
