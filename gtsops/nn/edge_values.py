"""The values on a graph's edges, kept whole if they are few, or else as a recipe for any tile."""

from __future__ import annotations  # torch 2.4 cannot compile those of an inner function.

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from gtsops._edge_extremes import Extremes, edge_extremes
from gtsops._group import group
from gtsops._moments import Moments
from gtsops.nn.affine import Affine

# From the `(B, M, k, C)` edges of some clouds, and which those are, to their next values.
Step = Callable[[Tensor, slice], Tensor]

# A CPU wants a tile in its cache, and a GPU wants few launches.
_CPU_TILE_VALUES = 1 << 20
_GPU_TILE_VALUES = 1 << 25


def own_slots(index: Tensor) -> Tensor:
    """The index into edges that are stored a row for each slot of `index`."""
    slots = torch.arange(index.shape[-2] * index.shape[-1], device=index.device)
    return torch.where(index >= 0, slots.view(index.shape[-2:]), -1)


@dataclass(frozen=True)
class EdgeValues:
    """`steps` applied to `u[index] + v`, where `u` is `(B, N, C)` and `index` is `(B, M, k)`."""

    u: Tensor
    v: Tensor | None
    index: Tensor
    dtype: torch.dtype  # What the steps are given.
    steps: Sequence[Step] = ()
    widest: int = 0  # Of the steps' results.
    keeps: bool = False  # Whether each step is taken at once, and its result kept.
    is_kept: bool = False  # Whether `u` is such a result, with a row for each slot of `index`.

    @staticmethod
    def stored(edges: Tensor, index: Tensor) -> EdgeValues:
        return EdgeValues(edges.flatten(1, 2), None, own_slots(index), edges.dtype)

    def then(self, step: Step, channels: int = 0) -> EdgeValues:
        if self.keeps:
            return self._kept(step(self.whole(), slice(None)))
        steps, widest = (*self.steps, step), max(self.widest, channels)
        return EdgeValues(self.u, self.v, self.index, self.dtype, steps, widest)

    def mapped(self, affine: Affine) -> EdgeValues:
        if self.steps:
            return self.then(affine.apply)
        # Still a sum of a neighbour's part and a centre's, so this is work for each point.
        u = affine.apply(self.u) if self.v is None else self.u * affine.scale
        v = None if self.v is None else affine.apply(self.v)
        return EdgeValues(u, v, self.index, self.dtype, keeps=self.keeps, is_kept=self.is_kept)

    def _kept(self, edges: Tensor) -> EdgeValues:
        index = self.index if self.is_kept else own_slots(self.index)
        return EdgeValues(edges.flatten(1, 2), None, index, self.dtype, keeps=True, is_kept=True)

    def whole(self) -> Tensor:
        if self.is_kept:
            return self.u.view(*self.index.shape, self.u.shape[-1]).to(self.dtype)
        return self._values(self.u, self.v, self.index, slice(None))

    def extremes(self, signs: Tensor | None, with_moments: bool) -> Extremes:
        if not self.steps:
            return edge_extremes(self.u, self.v, self.index, signs, with_moments)

        def of_tile(u: Tensor, v: Tensor | None, index: Tensor, clouds: slice) -> Extremes:
            rows = self._values(u, v, index, clouds).flatten(1, 2)
            return edge_extremes(rows, None, own_slots(index), signs, with_moments)

        def recomputed(*tile: Tensor | slice | None) -> Extremes:
            result: Extremes = checkpoint(
                of_tile, *tile, use_reentrant=False, preserve_rng_state=False
            )
            return result

        # A loop over tiles would tie a compiled graph to one shape.
        if torch.compiler.is_compiling() or self.index.numel() == 0:
            return recomputed(self.u, self.v, self.index, slice(None))
        clouds_a_tile, centres_a_tile = self._tile_shape()
        strips, first = [], 0
        for u, v, index in _split((self.u, self.v, self.index), clouds_a_tile, 0):
            clouds, first = slice(first, first + len(u)), first + len(u)
            tiles = _split((v, index), centres_a_tile, 1)
            strips.append(_join_centres([recomputed(u, *tile, clouds) for tile in tiles]))
        return _join_clouds(strips)

    def _values(self, u: Tensor, v: Tensor | None, index: Tensor, clouds: slice) -> Tensor:
        edges = group(u, index)
        edges = (edges if v is None else edges.add_(v[:, :, None])).to(self.dtype)
        for step in self.steps:
            edges = step(edges, clouds)
        return edges

    def _tile_shape(self) -> tuple[int, int]:
        """In clouds and centres."""
        _, centres, k = self.index.shape
        values = _CPU_TILE_VALUES if self.u.is_cpu else _GPU_TILE_VALUES
        # Each tile makes a gradient for all of its clouds' points, so it is no smaller than they.
        edges = max(values // max(self.widest, self.u.shape[-1]), self.u.shape[1], k)
        tiles_a_cloud = max(round(centres * k / edges), 1)
        return max(round(edges / (centres * k)), 1), math.ceil(centres / tiles_a_cloud)


def _split(tensors: Sequence[Tensor | None], size: int, dim: int) -> list[tuple[Tensor, ...]]:
    """The last tensor is not None."""
    parts = [
        None if x is None else (x,) if size >= x.shape[dim] else x.split(size, dim) for x in tensors
    ]
    count = len(parts[-1] or ())
    return list(zip(*(part or [None] * count for part in parts), strict=True))


def _join_centres(parts: Sequence[Extremes]) -> Extremes:
    if len(parts) == 1:
        return parts[0]
    picked, has_edges, moments = zip(*parts, strict=True)
    pooled = Moments(*map(torch.stack, zip(*moments, strict=True))).pooled()
    return Extremes(torch.cat(picked, 1), torch.cat(has_edges, 1), pooled)


def _join_clouds(parts: Sequence[Extremes]) -> Extremes:
    picked, has_edges, moments = zip(*parts, strict=True)
    joined = Moments(*map(torch.cat, zip(*moments, strict=True)))
    return Extremes(torch.cat(picked), torch.cat(has_edges), joined)
