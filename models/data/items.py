"""Items, data sets of them, and batches."""

import bisect
import itertools
from collections.abc import Iterator, Sequence
from typing import TypeAlias

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import Dataset

Item: TypeAlias = dict[str, Tensor]

_PADDING = {"faces": -1, "diagrams": torch.nan}


class Items(Dataset[Item]):
    """A data set with a length. An item's tensors are its own, so they may be changed in place."""

    def __len__(self) -> int:
        raise NotImplementedError

    def _item(self, index: int) -> Item:
        raise NotImplementedError

    def __getitem__(self, index: int) -> Item:
        return self._item(range(len(self))[index])

    def __iter__(self) -> Iterator[Item]:
        return map(self._item, range(len(self)))


class Stacked(Items):
    """Items of equal shapes, held in a few large tensors, which worker processes can share."""

    def __init__(self, items: Sequence[Item]) -> None:
        self._columns = collate(items)

    def __len__(self) -> int:
        return len(self._columns["points"])

    def _item(self, index: int) -> Item:
        return {name: column[index].clone() for name, column in self._columns.items()}


class Joined(Items):
    """Data sets one after another."""

    def __init__(self, parts: Sequence[Items]) -> None:
        self._parts = parts
        self._starts = [0, *itertools.accumulate(map(len, parts))]

    def __len__(self) -> int:
        return self._starts[-1]

    def _item(self, index: int) -> Item:
        part = bisect.bisect_right(self._starts, index) - 1
        return self._parts[part][index - self._starts[part]]


def collate(items: Sequence[Item]) -> Item:
    """Stack items into a batch, padding "faces" with -1 and "diagrams" with NaN."""

    def stack(name: str) -> Tensor:
        tensors = [item[name] for item in items]
        if name in _PADDING:
            return pad_sequence(tensors, batch_first=True, padding_value=_PADDING[name])
        return torch.stack(tensors)

    return {name: stack(name) for name in items[0]}
