"""An opened data set."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from gtsops.models.data.items import Items
from gtsops.models.data.preprocessing import Preprocessing, Task

SPLITS = ("train", "validation", "test")


class Readers(NamedTuple):
    """A function that reads each split that is not empty, and the splits that are held out here."""

    of_split: Mapping[str, Callable[[], Items]]
    drawn: frozenset[str]


@dataclass(frozen=True, eq=False)
class Data:
    """What `open_dataset` returns.

    Attributes:
        class_names: of each label: classes of shapes or of points, or all categories' parts.
        category_names: for parts, of each "category".
        parts_of_category: for parts, the labels that each category's points can have.
        options: the layout and its options, defaults included.
    """

    name: str
    preprocessing: Preprocessing
    class_names: Sequence[str]
    readers: Readers = field(repr=False)
    category_names: Sequence[str] = ()
    parts_of_category: Sequence[Sequence[int]] = ()
    options: Mapping[str, Any] = field(default_factory=dict)
    _read: dict[str, Items] = field(default_factory=dict, init=False, repr=False)

    @property
    def task(self) -> Task:
        return self.preprocessing.task

    @property
    def feature_channels(self) -> int:
        """The columns of a scene's "features"."""
        return self.preprocessing.feature_channels

    @property
    def splits(self) -> tuple[str, ...]:
        """The splits that are not empty. Some publishers keep their test labels to themselves."""
        return tuple(name for name in SPLITS if name in self.readers.of_split)

    def split(self, name: str) -> Items:
        """The items of "train", "validation" or "test", read into memory on first use."""
        if name not in SPLITS:
            raise ValueError(f"split must be one of {', '.join(SPLITS)}, got {name!r}")
        if name not in self.splits:
            raise ValueError(f"{self.name} has no {name} data, only {', '.join(self.splits)}")
        if name not in self._read:
            self._read[name] = self.readers.of_split[name]()
        return self._read[name]
