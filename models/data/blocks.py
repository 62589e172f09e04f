"""Items of equal size that together cover every point of a cloud."""

import numpy as np
import torch

from gtsops.io.point_data import Array
from gtsops.models.data.items import Item, Items


class Blocks(Items):
    """Consecutive runs of `size` points. The arrays are in that order, and `rows` says whence.

    The last block is filled with the points before it, or with repeats in a cloud of less than one
    block. Those are not counted.
    """

    def __init__(self, size: int, rows: Array, points: Array, labels: Array | None) -> None:
        self._size = size
        self._points = points.astype(np.float32)
        self._rows = _narrowed(rows)
        self._labels = None if labels is None else _narrowed(labels)

    def __len__(self) -> int:
        return -(-len(self._rows) // self._size)

    def _item(self, index: int) -> Item:
        count, first = len(self._rows), index * self._size
        start = min(first, max(count - self._size, 0))
        places = np.arange(start, start + self._size)
        counted = (first <= places) & (places < count)
        places %= count
        arrays = self._inputs(places)
        arrays |= {"rows": self._rows[places].astype(np.int64), "counted": counted}
        if self._labels is not None:
            arrays["label"] = self._labels[places].astype(np.int64)
        return {name: torch.from_numpy(array) for name, array in arrays.items()}

    def _inputs(self, places: Array) -> dict[str, Array]:
        return {"points": self._points[places]}


class SceneBlocks(Blocks):
    """Blocks centred in plan. Their features are uint8 `colors` and the position in `bounds`."""

    def __init__(
        self,
        size: int,
        rows: Array,
        points: Array,
        labels: Array | None,
        colors: Array | None,
        bounds: Array,
    ) -> None:
        super().__init__(size, rows, points, labels)
        self._colors = colors
        self._corner = bounds[0]
        self._extent = np.where(bounds[1] > bounds[0], bounds[1] - bounds[0], 1)

    def _inputs(self, places: Array) -> dict[str, Array]:
        points = self._points[places]
        features = [] if self._colors is None else [self._colors[places] / 255]
        features.append((points - self._corner) / self._extent)
        points[:, :2] -= (points[:, :2].min(axis=0) + points[:, :2].max(axis=0)) / 2
        return {"points": points, "features": np.hstack(features, dtype=np.float32)}


def _narrowed(integers: Array) -> Array:
    """In the smallest type that holds them: scenes have hundreds of millions of points."""
    return integers.astype(np.min_scalar_type(-1 - max(int(integers.max()), -int(integers.min()))))
