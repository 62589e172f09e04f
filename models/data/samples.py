"""The shapes and scenes that a layout lists."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from gtsops.io import PointData, PointFileError

Prepared = TypeVar("Prepared")


@dataclass(frozen=True)
class Sample:
    """A shape or scene that is not read yet.

    Attributes:
        name: its path, where it has one.
        group: a shape's class or category.
        place: shared by scenes that overlap, which are never split apart.
    """

    name: str
    read: Callable[[], PointData]
    group: int = 0
    place: str | None = None

    def prepare(self, step: Callable[[PointData], Prepared]) -> Prepared:
        """`step(self.read())`, with the name on each error and warning."""
        try:
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                prepared = step(self.read())
        except PointFileError:
            raise
        except ValueError as error:
            raise PointFileError(f"{self.name}: {error}") from error
        for warning in caught:
            warnings.warn(f"{self.name}: {warning.message}", warning.category, stacklevel=2)
        return prepared
