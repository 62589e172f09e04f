"""Mesh rings, one ring at a time and only for the vertices that still have room.

A (vertex, candidate) pair is one integer with random bits between the two, so that a plain sort
shuffles each vertex's ring.
"""

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from gtsops.io.point_data import Array


def rings_scipy(faces: Array, count: int, k: int) -> Array:
    """(F, 3) faces to (count, k) indices, by sparse products."""
    generator = np.random.default_rng()
    bits = count.bit_length()
    corners = faces.astype(np.int32)
    sides = corners.ravel(), corners[:, [1, 2, 0]].ravel()
    directed = csr_array((sides[0] != sides[1], sides), shape=(count, count))
    adjacency = directed + directed.T

    index = np.full((count, k), -1)
    vertices = np.arange(count)
    filled = np.zeros(count, dtype=np.int64)
    inner = csr_array((np.ones(count, dtype=bool), vertices, np.arange(count + 1)))
    ring = adjacency
    while ring.nnz:
        sizes = np.diff(ring.indptr)
        members = ring.indices
        if (filled + sizes > k).any():
            keys = generator.integers(1 << (63 - 2 * bits), size=ring.nnz) << bits | members
            keys |= np.repeat(vertices << (63 - bits), sizes)
            keys.sort()
            members = keys & ((1 << bits) - 1)
        slots = np.arange(ring.nnz) + np.repeat(filled - ring.indptr[:-1], sizes)
        fits = slots < k
        index.ravel()[(slots + np.repeat(vertices * k, sizes))[fits]] = members[fits]
        filled += sizes
        if not (has_room := filled < k).all():
            vertices, filled = vertices[has_room], filled[has_room]
            ring, inner = ring[has_room], inner[has_room]
        # A step from one ring reaches only that ring and the two beside it.
        inner, ring = ring, (ring @ adjacency) > (ring + inner)
    return index


def rings_torch(faces: Tensor, count: int, k: int) -> Tensor:
    """The same, by expanding and sorting lists of pairs."""
    bits = count.bit_length()
    low = (1 << bits) - 1
    vertices = torch.arange(count, device=faces.device)
    tail, head = faces.flatten(), faces.roll(1, 1).flatten()
    inner = vertices << bits | vertices
    ring = _new_pairs(torch.cat([tail << bits | head, head << bits | tail]), inner, bits)
    neighbors = ring & low
    valence = torch.bincount(ring >> bits, minlength=count)
    first_neighbor = valence.cumsum(0) - valence

    # The spare column takes whatever does not fit.
    index = faces.new_full((count, k + 1), -1)
    filled = torch.zeros_like(vertices)
    while len(ring):
        centre, members = ring >> bits, ring & low
        sizes = torch.bincount(centre, minlength=count)
        shuffled = members
        if (filled + sizes > k).any():
            noise = torch.randint_like(ring, 1 << (63 - 2 * bits))
            shuffled = (centre << (63 - bits) | noise << bits | members).sort().values & low
        filled += sizes
        slots = torch.arange(len(ring), device=faces.device) + (filled - sizes.cumsum(0))[centre]
        index[centre, slots.clamp_(max=k)] = shuffled

        has_room = filled < k
        ring, inner = ring[has_room[centre]], inner[has_room[inner >> bits]]
        members = ring & low
        steps = valence[members]
        source = torch.repeat_interleave(steps)
        place = torch.arange(len(source), device=faces.device)
        place += (first_neighbor[members] + steps - steps.cumsum(0))[source]
        reached = (ring - members)[source] | neighbors[place]
        inner, ring = ring, _new_pairs(reached, torch.cat([ring, inner]), bits)
    return index[:, :k]


def _new_pairs(pairs: Tensor, known: Tensor, bits: int) -> Tensor:
    """The distinct `pairs` that are not `known`, sorted."""
    # The last bit puts a known pair before its repeats. Narrow keys sort faster.
    keys = torch.cat([known << 1, pairs << 1 | 1])
    keys = (keys.int() if 2 * bits + 1 < 32 else keys).sort().values
    is_new = (keys & 1).bool()
    is_new[1:] &= keys[1:] > (keys[:-1] | 1)
    return (keys[is_new] >> 1).long()
