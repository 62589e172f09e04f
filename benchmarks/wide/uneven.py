"""Packed batches whose clouds differ in size a thousandfold."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

import gtsops
from gtsops.benchmarks.case import Case, Contender, Kind, describe_shape
from gtsops.benchmarks.cases import farthest, knn, radius
from gtsops.benchmarks.inputs import Clouds, Inputs, Shape

_SHAPES = Shape(300, 36), Shape(1, 40_000), Shape(6, 900)
_K, _RADIUS, _SHARE = 12, 0.05, 4
_POINTS_A_QUERY = 36


class _Batch:
    def __init__(self, inputs: Inputs) -> None:
        self.groups = [inputs.generate(shape) for shape in _SHAPES]
        self.points = torch.cat([group.points.flatten(0, 1) for group in self.groups])
        sizes = [len(cloud) for group in self.groups for cloud in group.points]
        self.lengths = torch.tensor(sizes, device=inputs.device)

    def unpack(self, rows: Tensor, counts: Tensor, *, are_indices: bool) -> list[Tensor]:
        """A packed result, with `counts` rows a cloud, as each group's own would be."""
        clouds = list(rows.split(counts.tolist()))
        if are_indices:
            starts = self.lengths.cumsum(0) - self.lengths
            clouds = [
                (own - start).clamp(min=-1) for own, start in zip(clouds, starts, strict=True)
            ]
        each = iter(clouds)
        return [torch.stack([next(each) for _ in group.points]) for group in self.groups]

    def unpack_neighbors(self, found: gtsops.Neighbors, counts: Tensor | None = None) -> list[Any]:
        counts = self.lengths if counts is None else counts
        index = self.unpack(found.index, counts, are_indices=True)
        distance = self.unpack(found.sq_distance, counts, are_indices=False)
        return list(zip(index, distance, strict=True))

    def case(
        self,
        title: str,
        build: Callable[[Clouds], Case],
        ours: Callable[[], Any],
        unpack: Callable[[Any], Sequence[Any]],
    ) -> Case:
        """Ours takes the batch whole, and the others take a group of equal clouds at a time."""
        parts = [build(group) for group in self.groups]
        by_name = [{each.name: each for each in part.contenders} for part in parts]
        contenders = []
        for name, first in by_name[0].items():
            if not all(name in part for part in by_name):
                continue
            own = [part[name] for part in by_name]
            if first.kind is Kind.OURS:
                run, check = ours, partial(_check_each, own, unpack)
            else:
                run, check = partial(_run_each, own), partial(_check_each, own, list)
            contenders.append(replace(first, run=run, check=check))
        sizes = ", ".join(describe_shape(group.points.shape) for group in self.groups)
        notes = sorted({note for part in parts for note in part.notes})
        return Case(f"{title}, packed: {sizes}", parts[0].source, contenders, notes)


def _run_each(contenders: Sequence[Contender]) -> list[Any]:
    return [each.run() for each in contenders]


def _check_each(
    contenders: Sequence[Contender], unpack: Callable[[Any], Sequence[Any]], result: Any
) -> float | None:
    """The least recall of any group."""
    recalls = [each.check(part) for each, part in zip(contenders, unpack(result), strict=True)]
    return min((recall for recall in recalls if recall is not None), default=None)


def nearest(inputs: Inputs) -> Case:
    batch = _Batch(inputs)
    ours = partial(gtsops.knn, batch.points, _K, lengths=batch.lengths)
    return batch.case(f"KNN, k {_K}", partial(knn.search, k=_K), ours, batch.unpack_neighbors)


def queried(inputs: Inputs) -> Case:
    """Most clouds have one query, and the largest has most of them."""
    batch = _Batch(inputs)
    counts = (batch.lengths // _POINTS_A_QUERY).clamp(min=1)

    def queries_of(group: Clouds) -> Tensor:
        return group.points[:, : max(group.points.shape[1] // _POINTS_A_QUERY, 1)] * 1.01

    query = torch.cat([queries_of(group).flatten(0, 1) for group in batch.groups])
    return batch.case(
        f"KNN of queries, k {_K}",
        lambda group: knn.search(group, _K, queries_of(group)),
        partial(gtsops.knn, batch.points, _K, query, lengths=batch.lengths, query_lengths=counts),
        partial(batch.unpack_neighbors, counts=counts),
    )


def in_radius(inputs: Inputs) -> Case:
    batch, build = _Batch(inputs), partial(radius.search, radius=_RADIUS, k=_K)
    ours = partial(gtsops.radius_neighbors, batch.points, _RADIUS, _K, lengths=batch.lengths)
    return batch.case(f"Radius search, k {_K}", build, ours, batch.unpack_neighbors)


def sampling(inputs: Inputs) -> Case:
    batch = _Batch(inputs)
    counts = batch.lengths // _SHARE
    return batch.case(
        f"Farthest points, one in {_SHARE}",
        lambda group: farthest.sampling(group, group.points.shape[1] // _SHARE),
        partial(gtsops.farthest_points, batch.points, counts.tolist(), lengths=batch.lengths),
        partial(batch.unpack, counts=counts, are_indices=True),
    )
