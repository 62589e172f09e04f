"""The shapes and scenes that a layout lists, and their way into splits."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np
import torch

from gtsops.io import PointData, PointFileError
from gtsops.models.data.items import Item, Items, Joined, Stacked
from gtsops.models.data.preprocessing import Preprocessing
from gtsops.models.data.progress import tracked

Member = TypeVar("Member")
Prepared = TypeVar("Prepared")

VALIDATION_SHARE = 0.1
TEST_SHARE = 0.2


@dataclass(frozen=True)
class Sample:
    """A shape or scene that is not read yet. `group` is a shape's class or category."""

    name: str
    read: Callable[[], PointData]
    group: int = 0


def hold_out(
    members: Sequence[Member], groups: Sequence[int], share: float, seed: int
) -> tuple[list[Member], list[Member]]:
    """The rest, and a share of each group: at least one member, but never a group's only one."""
    by_group = defaultdict(list)
    for index in np.random.default_rng(seed).permutation(len(members)).tolist():
        by_group[groups[index]].append(index)
    held = set()
    for indices in by_group.values():
        held.update(indices[: min(max(round(share * len(indices)), 1), len(indices) - 1)])
    rest = [member for index, member in enumerate(members) if index not in held]
    return rest, [members[index] for index in sorted(held)]


def complete_splits(
    given: Mapping[str, Sequence[Member]], seed: int, group: Callable[[Member], int] = lambda _: 0
) -> dict[str, Sequence[Member]]:
    """Cuts validation from train if there is none. Members under "all" give the test split too."""
    splits = {name: members for name, members in given.items() if members}
    if unsplit := splits.pop("all", None):
        splits["train"], splits["test"] = hold_out(
            unsplit, [*map(group, unsplit)], TEST_SHARE, seed
        )
    if "validation" not in splits and (train := splits.get("train")):
        groups = [*map(group, train)]
        splits["train"], splits["validation"] = hold_out(train, groups, VALIDATION_SHARE, seed)
    return {name: members for name, members in splits.items() if members}


def split_readers(
    given: Mapping[str, Sequence[Sample]], preprocessing: Preprocessing, seed: int
) -> dict[str, Callable[[], Items]]:
    splits = complete_splits(given, seed, lambda sample: sample.group)
    return {name: partial(_read, name, samples, preprocessing) for name, samples in splits.items()}


def _read(split: str, samples: Sequence[Sample], preprocessing: Preprocessing) -> Items:
    progress = tracked(samples, f"Reading the {split} split")
    if preprocessing.task == "scenes":
        return Joined([prepare(sample, preprocessing.blocks) for sample in progress])

    def shape(sample: Sample) -> Item:
        if preprocessing.task == "classify":
            return prepare(sample, preprocessing.shape) | {"label": torch.tensor(sample.group)}
        return prepare(sample, preprocessing.blocks)[0] | {"category": torch.tensor(sample.group)}

    return Stacked([shape(sample) for sample in progress])


def prepare(sample: Sample, step: Callable[[PointData], Prepared]) -> Prepared:
    """`step(sample.read())`, with the sample's name on each error and warning."""
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            prepared = step(sample.read())
    except PointFileError:
        raise
    except ValueError as error:
        raise PointFileError(f"{sample.name}: {error}") from error
    for warning in caught:
        warnings.warn(f"{sample.name}: {warning.message}", warning.category, stacklevel=2)
    return prepared
