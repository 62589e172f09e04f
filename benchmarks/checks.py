"""What the cases' checks share."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from gtsops._arguments import widen

# The twins take quadratic time, so they see a few clouds, and a few rows of a large one.
_SAMPLED_CLOUDS = 3
_SAMPLED_PAIRS = 1 << 20
MIN_SAMPLED_ROWS = 8

# |a|^2 + |b|^2 - 2ab is off by a few roundings of its largest term.
_PRODUCT_ROUNDINGS = 16


class Mismatch(Exception):
    """A contender's result is wrong."""


def require(condition: Tensor | bool, problem: str) -> None:
    # torch 2.4 cannot make a tensor of a NumPy boolean.
    if not (condition.all() if isinstance(condition, Tensor) else condition):
        raise Mismatch(problem)


def require_equal(actual: Tensor, expected: Tensor, what: str) -> None:
    _require_shape(actual, expected, what)
    wrong = int((actual.cpu() != expected).sum())
    require(wrong == 0, f"{wrong:,} of {expected.numel():,} {what} differ from the twin's")


def require_close(actual: Tensor, expected: Tensor, what: str, tolerance: float) -> None:
    """The error's norm is within `tolerance` of the expected norm."""
    _require_shape(actual, expected, what)
    error, size = (actual.detach().cpu().double() - expected).norm(), expected.norm()
    require(error <= tolerance * size, f"{what} differ from the twin's by {error / size:.1e}")


def tolerance_for(dtype: torch.dtype, of_float32: float) -> float:
    """Half types are allowed a few roundings of their own."""
    return max(of_float32, 4 * torch.finfo(dtype).eps)


def require_distinct(index: Tensor) -> None:
    ordered = index.sort().values
    repeats = (ordered[..., 1:] == ordered[..., :-1]) & (ordered[..., 1:] >= 0)
    require(~repeats, "a row repeats a neighbour")


def _require_shape(actual: Tensor, expected: Tensor, what: str) -> None:
    problem = f"{what} have shape {tuple(actual.shape)}, not {tuple(expected.shape)}"
    require(actual.shape == expected.shape, problem)


def spread(total: int, count: int) -> Tensor:
    """Up to `count` indices from the first to the last of `total`."""
    return torch.linspace(0, total - 1, min(count, total), dtype=torch.float64).round().long()


def sampled_clouds(batch: int) -> Tensor:
    return spread(batch, _SAMPLED_CLOUDS)


def sampled_rows(count: int, pairs_a_row: int, least: int = MIN_SAMPLED_ROWS) -> Tensor:
    return spread(count, max(_SAMPLED_PAIRS // pairs_a_row, least))


@dataclass(frozen=True)
class RowSample:
    """The rows of a (B, N, D) batch that a search is checked on. All of it is on the CPU."""

    clouds: Tensor
    rows: Tensor
    points: Tensor  # the sampled clouds, whole
    query: Tensor | None

    @classmethod
    def of(
        cls, points: Tensor, query: Tensor | None = None, least_rows: int = MIN_SAMPLED_ROWS
    ) -> "RowSample":
        batch, count, dims = points.shape
        clouds = sampled_clouds(batch)
        rows = sampled_rows(
            (points if query is None else query).shape[1], count * max(dims // 8, 1), least_rows
        )
        queries = None if query is None else widen(query.cpu()[clouds])
        return cls(clouds, rows, widen(points.cpu()[clouds]), queries)

    @property
    def centres(self) -> Tensor:
        return (self.points if self.query is None else self.query)[:, self.rows]

    def take(self, result: Tensor) -> Tensor:
        """The sampled part of a (B, N, k) result."""
        return result.cpu()[self.clouds][:, self.rows]

    def search(self, twin: Callable[..., tuple[Tensor, Tensor]]) -> tuple[Tensor, Tensor]:
        """Stacks the indices and squared distances that a search of `gtsops.reference` gives."""
        found = []
        for number, cloud in enumerate(self.points):
            separate = {} if self.query is None else {"query": self.query[number]}
            found.append(twin(cloud, rows=self.rows, **separate))
        index, sq_distance = map(torch.stack, zip(*found, strict=True))
        return index, sq_distance

    def require_same(self, actual: tuple[Tensor, Tensor], expected: tuple[Tensor, Tensor]) -> None:
        for ours, twin, what in zip(actual, expected, ("indices", "distances"), strict=True):
            require_equal(self.take(ours), twin, what)


def rounding_allowance(centres: Tensor, sq_distance: Tensor) -> Tensor:
    """How far a float32 product may misjudge squared distances (..., k) from centres (..., D)."""
    largest_term = centres.square().sum(-1, keepdim=True) + sq_distance
    return _PRODUCT_ROUNDINGS * torch.finfo(torch.float32).eps * largest_term
