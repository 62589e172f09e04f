"""Searches on packed clouds, mostly as lists of edges. See `_packed`."""

from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

import gtsops
from gtsops._arguments import check_not_negative
from gtsops._library import register
from gtsops.compat._packed import as_rows, cloud_lengths, new_indices

# Up to this many slots a row, one table for all the queries is cheap, and is the quickest way.
# Callers also pass a huge cap for no cap, and then the tables must follow what is found.
_SMALL_CAP = 128
_FIRST_WIDTH = 32
_GROWTH = 4

_SIDES = "Tensor x, Tensor y, Tensor? clouds_x, Tensor? clouds_y, str layout"


def _some_edges(first: Tensor, *_: object) -> Tensor:
    return new_indices(first, 2, torch.library.get_ctx().new_dynamic_size())


@register(
    f"_packed_knn({_SIDES}, SymInt k) -> Tensor",
    lambda x, y, *rest: new_indices(y, y.shape[0], rest[-1]),
)
def packed_knn(
    x: Tensor, y: Tensor, clouds_x: Tensor | None, clouds_y: Tensor | None, layout: str, k: int
) -> Tensor:
    """The `(M, k)` rows of `x` nearest to each `y`."""
    points, query, lengths, query_lengths = _search_arguments(x, y, clouds_x, clouds_y, layout)
    return gtsops.knn(points, k, query, lengths=lengths, query_lengths=query_lengths).index


@register(f"_packed_nearest({_SIDES}) -> Tensor", lambda x, *_: new_indices(x, x.shape[0]))
def packed_nearest(
    x: Tensor, y: Tensor, clouds_x: Tensor | None, clouds_y: Tensor | None, layout: str
) -> Tensor:
    """The row of `y` nearest to each `x`."""
    points, query, lengths, query_lengths = _search_arguments(
        y, x, clouds_y, clouds_x, layout, names="yx"
    )
    index = gtsops.knn(points, 1, query, lengths=lengths, query_lengths=query_lengths).index[:, 0]
    if len(lost := (index < 0).nonzero()):
        raise ValueError(
            f"row {int(lost[0])} of x has no nearest point: either it is not finite, or its "
            "cloud has no finite point in y"
        )
    return index


@register(
    f"_knn_edges({_SIDES}, SymInt k, bool cosine, bool include_self, "
    "bool neighbor_first) -> Tensor",
    _some_edges,
)
def knn_edges(
    x: Tensor,
    y: Tensor,
    clouds_x: Tensor | None,
    clouds_y: Tensor | None,
    layout: str,
    k: int,
    cosine: bool,
    include_self: bool,
    neighbor_first: bool,
) -> Tensor:
    """Edges from each `y` to the `k` nearest rows of `x`."""
    points, query, lengths, query_lengths = _search_arguments(x, y, clouds_x, clouds_y, layout)
    search = partial(
        gtsops.knn, include_self=include_self, metric="cosine" if cosine else "euclidean"
    )
    if k > _SMALL_CAP:
        k = min(k, max(lengths.tolist(), default=0))
    if k <= _SMALL_CAP or lengths.min() * _GROWTH >= k:
        index = search(points, k, query, lengths=lengths, query_lengths=query_lengths).index
        return _list_edges(index, neighbor_first)

    # Clouds of like size share a table, so that a large one does not widen the rows of the rest.
    widths = lengths.clamp(max=k)
    parts, classes = [], widths.clamp(min=1).log2().long()
    for size in classes.unique():
        chosen = classes == size
        rows = queries = _rows_of(chosen, lengths)
        if query_lengths is not None:
            queries = _rows_of(chosen, query_lengths)
        index = search(
            points[rows],
            int(widths[chosen].max()),
            None if query is None else query[queries],
            lengths=lengths[chosen],
            query_lengths=None if query_lengths is None else query_lengths[chosen],
        ).index
        edges = _list_edges(index, False)
        parts.append((queries[edges[0]], rows[edges[1]]))
    return _merge_edges(parts, neighbor_first)


@register(
    f"_radius_edges({_SIDES}, float radius, SymInt cap, bool ignore_same_index, "
    "bool neighbor_first) -> Tensor",
    _some_edges,
)
def radius_edges(
    x: Tensor,
    y: Tensor,
    clouds_x: Tensor | None,
    clouds_y: Tensor | None,
    layout: str,
    radius: float,
    cap: int,
    ignore_same_index: bool,
    neighbor_first: bool,
) -> Tensor:
    """Edges from each `y` to the `cap` lowest rows of `x` within the radius."""
    check_not_negative("max_num_neighbors", cap)
    points, query, lengths, query_lengths = _search_arguments(x, y, clouds_x, clouds_y, layout)
    queries = torch.arange(len(y), device=y.device)
    parts, width = [], cap if cap <= _SMALL_CAP else _FIRST_WIDTH
    while True:
        drop_later = ignore_same_index and query is not None
        index = gtsops.radius_neighbors(
            points,
            radius,
            width + drop_later,
            query,
            lengths=lengths,
            query_lengths=query_lengths,
            include_self=not ignore_same_index,
            order="index",
        ).index
        # A row that filled the table may have more, and is searched again in a wider one.
        full = index[:, -1] >= 0 if width < cap else None
        if drop_later:
            other = index != queries[:, None]
            index = index.where(other & (other.cumsum(1) <= cap), -1)
        if full is None or not full.any():
            break
        edges = _list_edges(index[~full], False)
        parts.append((queries[~full][edges[0]], edges[1]))
        ends = (lengths if query_lengths is None else query_lengths).cumsum(0)
        query_lengths = F.pad(full.cumsum(0), (1, 0))[F.pad(ends, (1, 0))].diff()
        query, queries = (points if query is None else query)[full], queries[full]
        width = min(width * _GROWTH, cap)
    if not parts:
        return _list_edges(index, neighbor_first)
    edges = _list_edges(index, False)
    return _merge_edges([*parts, (queries[edges[0]], edges[1])], neighbor_first)


def _rows_of(chosen: Tensor, lengths: Tensor) -> Tensor:
    return chosen.repeat_interleave(lengths).nonzero()[:, 0]


def _merge_edges(parts: list[tuple[Tensor, Tensor]], neighbor_first: bool) -> Tensor:
    """Lists of queries and their neighbours as one `(2, E)`, grouped by query."""
    queries, neighbors = map(torch.cat, zip(*parts, strict=True))
    queries, order = queries.sort(stable=True)
    neighbors = neighbors[order]
    return torch.stack((neighbors, queries) if neighbor_first else (queries, neighbors))


def _list_edges(index: Tensor, neighbor_first: bool) -> Tensor:
    """The valid slots of `(M, k)` as `(2, E)`, grouped by query."""
    rows, width = index.shape
    if index.numel() and int(index.min()) >= 0:
        queries = torch.arange(rows, device=index.device)[:, None].expand_as(index)
        return torch.stack((index, queries) if neighbor_first else (queries, index)).flatten(1)
    # Unlike to_edge_index, this needs no checks, and writes each row straight into its place.
    slots = (index.flatten() >= 0).nonzero()[:, 0]
    edges = slots.new_empty((2, len(slots)))
    torch.gather(index.flatten(), 0, slots, out=edges[1 - neighbor_first])
    torch.div(slots, max(width, 1), rounding_mode="trunc", out=edges[int(neighbor_first)])
    return edges


def _search_arguments(
    points: Tensor,
    query: Tensor,
    clouds: Tensor | None,
    query_clouds: Tensor | None,
    layout: str,
    names: str = "xy",
) -> tuple[Tensor, Tensor | None, Tensor, Tensor | None]:
    """Points, query and their lengths. A query that is the points themselves becomes None."""
    name, query_name = (f"{layout}_{side}" for side in names)
    lengths = cloud_lengths(name, clouds, layout, len(points))
    if query_clouds is clouds and points.is_set_to(query):
        return as_rows(points), None, lengths.to(points.device), None
    query_lengths = cloud_lengths(query_name, query_clouds, layout, len(query))
    count = max(len(lengths), len(query_lengths))
    if count > 1 and (clouds is None or query_clouds is None):
        raise ValueError(f"{name} and {query_name} must both be given for {count} clouds")
    # A batch vector cannot show that its last clouds are empty.
    lengths, query_lengths = (
        F.pad(sizes.to(points.device), (0, count - len(sizes)))
        for sizes in (lengths, query_lengths)
    )
    if points.is_set_to(query) and lengths.equal(query_lengths):
        return as_rows(points), None, lengths, None
    return as_rows(points), as_rows(query), lengths, query_lengths
