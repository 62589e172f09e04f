"""Adds each item's mesh and persistence diagram, computed once."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from gtsops import persistence_diagram, reconstruct_surface
from gtsops.io.point_data import Array
from gtsops.models.data.cache import Cache, cloud_key
from gtsops.models.data.items import Item, Items


def _faces(clouds: Tensor) -> list[Array]:
    padded = reconstruct_surface(clouds, method="advancing_front").numpy()
    index_type = np.min_scalar_type(clouds.shape[1] - 1)
    return [faces[faces[:, 0] >= 0].astype(index_type) for faces in padded]


def _diagrams(clouds: Tensor) -> list[Array]:
    return [bars.numpy() for bars in persistence_diagram(clouds, 1, filtration="rips")]


class _Recipe(NamedTuple):
    name: str
    compute: Callable[[Tensor], list[Array]]
    dtype: type[np.generic]


_RECIPES = {
    "faces": _Recipe("faces-advancing-front-1", _faces, np.int64),
    "diagrams": _Recipe("diagrams-rips-h1-1", _diagrams, np.float32),
}


class _WithTables(Items):
    def __init__(self, dataset: Dataset[Item], count: int, tables: dict[str, list[Array]]) -> None:
        self._dataset, self._count, self._tables = dataset, count, tables

    def __len__(self) -> int:
        return self._count

    def _item(self, index: int) -> Item:
        return self._dataset[index] | {
            name: torch.from_numpy(tables[index].astype(_RECIPES[name].dtype))
            for name, tables in self._tables.items()
        }


def with_topology(
    dataset: Dataset[Item],
    *,
    faces: bool,
    diagrams: bool,
    cache: Path | None = None,
    progress: bool = True,
) -> Items:
    """Add "faces", (F, 3) int64, and "diagrams", (n, 2) float32 of Rips H1, to every item.

    What the folder `cache` lacks is computed now, on torch's number of threads, and stored there.
    It defaults to `$GTSOPS_CACHE`, or else `gtsops` in the user's cache folder.
    """
    count = len(dataset)  # type: ignore[arg-type]
    names = [name for name, wanted in (("faces", faces), ("diagrams", diagrams)) if wanted]
    keys = [cloud_key(dataset[index]["points"].numpy()) for index in range(count)] if names else []

    def tables(recipe: _Recipe) -> list[Array]:
        def compute(indices: list[int]) -> list[Array]:
            return recipe.compute(torch.stack([dataset[index]["points"] for index in indices]))

        return Cache(cache, recipe.name).tables(keys, compute, progress=progress)

    return _WithTables(dataset, count, {name: tables(_RECIPES[name]) for name in names})
