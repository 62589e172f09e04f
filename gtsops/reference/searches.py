"""Searches by sorting all the distances."""

import math
from collections.abc import Callable

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from gtsops._arguments import Lengths, widen
from gtsops._knn import Metric
from gtsops._neighbors import Neighbors
from gtsops.reference.clouds import centre_chunks, clouds_in, sq_length, sum_over_axes

# (offsets, squared distances, eligible), each sorted for every centre -> which to take
Choose = Callable[[Tensor, Tensor, Tensor], Tensor]
Measure = Callable[[Tensor], Tensor]  # From offsets to distances.


def knn(
    points: Tensor,
    k: int,
    query: Tensor | None = None,
    *,
    lengths: Lengths = None,
    query_lengths: Lengths = None,
    include_self: bool = True,
    metric: Metric = "euclidean",
    rows: Tensor | None = None,
) -> Neighbors:
    """`rows` asks for only those queries of a single `(N, D)` cloud."""
    if metric == "cosine":
        points, query = _directions(points), None if query is None else _directions(query)
    measure = _manhattan_length if metric == "manhattan" else sq_length
    found = _search(points, k, query, lengths, query_lengths, include_self, None, rows, measure)
    return Neighbors(found.index, found.sq_distance / 2) if metric == "cosine" else found


def _manhattan_length(offsets: Tensor) -> Tensor:
    return sum_over_axes(offsets.abs())


def _directions(points: Tensor) -> Tensor:
    """Unit vectors. Zero gets an axis of its own, at a right angle to all the others."""
    finite = points.isfinite().all(-1, keepdim=True)
    points = widen(points).where(finite, 0)
    largest = points.detach().abs().amax(-1, keepdim=True)
    scaled = torch.cat((points / largest.where(largest > 0, math.inf), largest == 0), -1)
    sq_norm = sq_length(scaled)[..., None]
    length = _exact_root(sq_norm) + (sq_norm.sqrt() - sq_norm.sqrt().detach())
    return (scaled / length).where(finite, math.nan)


def _exact_root(values: Tensor) -> Tensor:
    """torch's square root is not always correctly rounded on the CPU."""
    return torch.from_numpy(np.sqrt(values.detach().cpu().numpy())).to(values.device)


def radius_neighbors(
    points: Tensor,
    radius: float,
    k: int | None = None,
    query: Tensor | None = None,
    *,
    lengths: Lengths = None,
    query_lengths: Lengths = None,
    include_self: bool = True,
    order: str = "distance",
    rows: Tensor | None = None,
) -> Neighbors:
    """`rows` asks for only those queries of a single `(N, D)` cloud."""
    by_index = order == "index"
    width = points.shape[-2] if by_index or k is None else k
    index, sq_distance = knn(
        points,
        width,
        query,
        lengths=lengths,
        query_lengths=query_lengths,
        include_self=include_self,
        rows=rows,
    )
    # The radius is squared as a distance is. Where that leaves the range, its true value decides.
    sq_radius = sq_distance.new_tensor(radius).square()
    within = (sq_distance < sq_radius) | ((sq_distance == 0) & (radius > 0)) | (radius == math.inf)
    within &= index >= 0
    if k is None:
        k = max(within.sum(-1).flatten().tolist(), default=0)
    spare = (0, max(k - width, 0))
    index = F.pad(index.where(within, -1), spare, value=-1)
    sq_distance = F.pad(sq_distance.where(within, math.inf), spare, value=math.inf)
    if by_index:
        slots = index.where(index >= 0, points.shape[-2]).argsort()
        index, sq_distance = index.gather(-1, slots), sq_distance.gather(-1, slots)
    return Neighbors(index[..., :k], sq_distance[..., :k])


def log_polar_neighbors(
    points: Tensor,
    k: int,
    *,
    lengths: Lengths = None,
    theta: float = math.pi / 6,
    lam: float = 1.25,
    include_self: bool = False,
    rows: Tensor | None = None,
) -> Neighbors:
    """`rows` asks for only those centres of a single `(N, D)` cloud."""
    cos_theta = math.cos(theta) if theta > 0 else math.inf

    def walk(offsets: Tensor, sq_distance: Tensor, eligible: Tensor) -> Tensor:
        length = _exact_root(sq_distance)
        unit = offsets / length[..., None]
        centres = torch.arange(len(length), device=length.device)
        live = eligible & (length > 0)
        taken = torch.zeros_like(live)
        for _ in range(min(k, length.shape[1])):
            first = live.byte().argmax(1)
            taken[centres, first] |= live[centres, first]
            cosine = sum_over_axes(unit * unit[centres, first, None])
            live &= ~taken & ~((cosine > cos_theta) & (length < length[centres, first, None] * lam))
        return taken

    return _search(points, k, None, lengths, None, include_self, walk, rows)


def _search(
    points: Tensor,
    k: int,
    query: Tensor | None,
    lengths: Lengths,
    query_lengths: Lengths,
    include_self: bool,
    choose: Choose | None,
    rows: Tensor | None,
    measure: Measure = sq_length,
) -> Neighbors:
    own = query is None
    if query is None:
        query, query_lengths = points, lengths
    flat_points, flat_query = widen(points).flatten(0, -2), widen(query).flatten(0, -2)
    asked = torch.arange(len(flat_query), device=points.device) if rows is None else rows.unique()
    found = torch.full((len(asked), k), -1, device=points.device)  # Rows of flat_points.
    index = found.clone()

    for cloud, queries in zip(
        clouds_in(points.shape[:-1], lengths),
        clouds_in(query.shape[:-1], query_lengths),
        strict=True,
    ):
        candidates = flat_points[cloud.rows].detach()
        for chunk in centre_chunks(queries, cloud, rows, points.device):
            centres = flat_query[chunk].detach()
            offsets = candidates - centres[:, None]
            sq_distance, order = measure(offsets).sort(stable=True)
            finite = centres.isfinite().all(-1, keepdim=True)
            taken = finite & candidates.isfinite().all(-1)[order]
            itself = chunk[:, None] - queries.rows.start
            if own:
                taken &= order != itself
            if choose is not None:
                taken = choose(offsets.take_along_dim(order[..., None], 1), sq_distance, taken)
            if own and include_self:
                order, taken = torch.cat((itself, order), 1), torch.cat((finite, taken), 1)
            first = (~taken).byte().argsort(stable=True)[:, :k]
            local = torch.where(taken, order, -1).gather(1, first)
            local = F.pad(local, (0, k - local.shape[1]), value=-1)
            places = torch.searchsorted(asked, chunk)
            found[places] = torch.where(local < 0, -1, local + cloud.rows.start)
            index[places] = torch.where(local < 0, -1, local + cloud.base)

    shape = (*query.shape[:-1], k)
    if rows is not None:
        places, shape = torch.searchsorted(asked, rows), (len(rows), k)
        found, index, flat_query = found[places], index[places], flat_query[rows]
    distances = _distances(flat_points, flat_query, found, measure)
    return Neighbors(index.view(shape), distances.view(shape))


def _distances(points: Tensor, query: Tensor, found: Tensor, measure: Measure) -> Tensor:
    centre, slot = (found >= 0).nonzero(as_tuple=True)
    values = measure(points[found[centre, slot]] - query[centre])
    return points.new_full(found.shape, math.inf).index_put((centre, slot), values)
