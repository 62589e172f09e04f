"""Rips diagrams by reducing the whole boundary matrix, and their vectors a bar at a time."""

import itertools
import math
from collections.abc import Sequence

import torch
from torch import Tensor

from gtsops._arguments import Lengths, widen
from gtsops.reference.clouds import clouds_in, sq_length

Simplex = tuple[int, ...]


def persistence_diagram(
    points: Tensor, dimension: int = 1, *, lengths: Lengths = None
) -> Tensor | list[Tensor]:
    """The Rips filtration only. It lists every simplex, so it suits some tens of points."""
    rows = widen(points).flatten(0, -2)
    diagrams = [_diagram(rows[c.rows], dimension) for c in clouds_in(points.shape[:-1], lengths)]
    return diagrams[0] if points.dim() == 2 and lengths is None else diagrams


def _diagram(cloud: Tensor, dimension: int) -> Tensor:
    points = cloud[cloud.isfinite().all(-1)].double()
    sq_distance = sq_length(points[:, None] - points)
    distance = torch.where(sq_distance > 0, sq_distance, 1).sqrt() * (sq_distance > 0)
    table = distance.tolist()

    def longest_edge(simplex: Simplex) -> tuple[float, int, int]:
        return max((table[a][b], a, b) for a in simplex for b in simplex)

    def simplices(dimension: int) -> list[Simplex]:
        return sorted(itertools.combinations(range(len(points)), dimension + 1), key=longest_edge)

    faces = simplices(dimension)
    place = {face: number for number, face in enumerate(faces)}
    columns: dict[int, set[int]] = {}  # Reduced boundaries over Z/2, by their youngest face.
    ends = []
    for simplex in simplices(dimension + 1):
        column = {place[face] for face in itertools.combinations(simplex, dimension + 1)}
        while column and max(column) in columns:
            column ^= columns[max(column)]
        if column:
            columns[max(column)] = column
            birth, death = longest_edge(faces[max(column)]), longest_edge(simplex)
            if birth[0] < death[0]:
                ends.append((birth[1:], death[1:]))

    index = torch.tensor(ends, dtype=torch.int64, device=cloud.device).view(-1, 2, 2)
    bars = distance[index[..., 0], index[..., 1]].to(cloud.dtype)
    # A bar too short for the type stays open.
    shortest = bars[:, :1].detach().nextafter(bars.new_tensor(math.inf))
    bars = bars + torch.nn.functional.pad((shortest - bars[:, 1:].detach()).clamp(min=0), (1, 0))
    if dimension == 0 and len(points):
        bars = torch.cat((bars, bars.new_tensor([[0, math.inf]])))
    return bars[sorted(range(len(bars)), key=bars.tolist().__getitem__)]


def persistence_image(
    diagram: Tensor,
    extent: Sequence[float],
    *,
    size: int = 50,
    sigma: float | None = None,
    scale: float = 10,
    shift: float = 0.5,
) -> Tensor:
    """Of one diagram."""
    sigma = max(extent) / size if sigma is None else sigma
    borders = torch.arange(size + 1).to(diagram) / size
    image = diagram.new_zeros(size, size)
    for birth, death in diagram[diagram.isfinite().all(-1)]:
        rows = torch.special.ndtr((borders * extent[1] - (death - birth)) / sigma).diff()
        columns = torch.special.ndtr((borders * extent[0] - birth) / sigma).diff()
        image = image + torch.sigmoid(scale * (death - birth) - shift) * rows.outer(columns)
    return image


def persistence_bspline_grid(
    diagram: Tensor, extent: Sequence[float], *, size: int = 10, iterations: int = 100
) -> Tensor:
    """Of one diagram."""
    birth, death = diagram[diagram.isfinite().all(-1)].T
    x, z = (birth / extent[0]).clamp(0, 1), ((death - birth) / extent[1]).clamp(0, 1)
    knots = [min(max((i - 3) / (size - 3), 0), 1) for i in range(size + 4)]
    rows, columns = (
        torch.stack([_bspline(at, knots[i : i + 5]) for i in range(size)], 1) for at in (z, x)
    )
    matrix = (rows[:, :, None] * columns[:, None, :]).flatten(1)
    control = diagram.new_zeros(size * size)
    for _ in range(iterations if len(z) else 0):
        control = control + matrix.T @ (z - matrix @ control) / matrix.sum(0).max()
    return control.view(size, size)


def _bspline(at: Tensor, knots: list[float]) -> Tensor:
    """The one B-spline that has these knots. The last span includes its end."""
    first, last = knots[0], knots[-1]
    if len(knots) == 2:
        return ((first <= at) & ((at < last) | (last == 1))).to(at.dtype)
    value = torch.zeros_like(at)
    if first < knots[-2]:
        value = value + (at - first) / (knots[-2] - first) * _bspline(at, knots[:-1])
    if knots[1] < last:
        value = value + (last - at) / (last - knots[1]) * _bspline(at, knots[1:])
    return value
