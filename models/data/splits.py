"""Holds out the splits that a data set does not come with."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

import numpy as np

Member = TypeVar("Member")

# The split of members that were not given one.
UNSPLIT = "unsplit"

_VALIDATION_SHARE = 0.1
_TEST_SHARE = 0.2


def drawn_splits(given: Mapping[str, Sequence[Member]]) -> frozenset[str]:
    """Those that `complete_splits` holds out, and which therefore change with the files."""
    if given.get(UNSPLIT):
        return frozenset({"validation", "test"})
    return frozenset() if given.get("validation") else frozenset({"validation"})


def complete_splits(
    given: Mapping[str, Sequence[Member]], seed: int, group: Callable[[Member], int] = lambda _: 0
) -> dict[str, Sequence[Member]]:
    """The splits that are not empty, with test cut from `UNSPLIT` and validation from train."""
    splits = {name: members for name, members in given.items() if members}
    if unsplit := splits.pop(UNSPLIT, None):
        # A fixed seed, so that no run's test data is another's training data.
        splits["train"], splits["test"] = _hold_out(unsplit, group, _TEST_SHARE, seed=0)
    if "validation" not in splits and (train := splits.get("train")):
        splits["train"], splits["validation"] = _hold_out(train, group, _VALIDATION_SHARE, seed)
    return {name: members for name, members in splits.items() if members}


def _hold_out(
    members: Sequence[Member], group: Callable[[Member], int], share: float, seed: int
) -> tuple[list[Member], list[Member]]:
    """The rest, and a share of each group: at least one member, but never a group's only one."""
    by_group = defaultdict(list)
    for index in np.random.default_rng(seed).permutation(len(members)).tolist():
        by_group[group(members[index])].append(index)
    held = set()
    for indices in by_group.values():
        held.update(indices[: min(max(round(share * len(indices)), 1), len(indices) - 1)])
    rest = [member for index, member in enumerate(members) if index not in held]
    return rest, [members[index] for index in sorted(held)]
