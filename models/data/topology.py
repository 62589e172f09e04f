"""Adds each item's mesh and persistence diagram, computed once."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from gtsops import persistence_diagram, reconstruct_surface
from gtsops.io.point_data import Array
from gtsops.models.data.cache import Cache, cloud_key, default_folder
from gtsops.models.data.items import Item, Items
from gtsops.models.data.progress import tracked

# Enough to keep many threads busy, and little to lose to an interruption.
_CLOUDS_A_PACK = 256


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


# A name ends in a revision, to be raised whenever the operator's results change.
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
    folder = default_folder() if cache is None else Path(cache)
    tables = {name: _tables(dataset, keys, name, folder, progress) for name in names}
    return _WithTables(dataset, count, tables)


def _tables(
    dataset: Dataset[Item], keys: Sequence[bytes], name: str, folder: Path, progress: bool
) -> list[Array]:
    recipe = _RECIPES[name]
    cache = Cache(folder, recipe.name)
    index_of = {key: index for index, key in enumerate(keys)}
    tables = cache.read_new(index_of)
    missing = [key for key in index_of if key not in tables]
    batches = [missing[i : i + _CLOUDS_A_PACK] for i in range(0, len(missing), _CLOUDS_A_PACK)]
    # Processes that start together take the batches in different orders, and so share the work.
    np.random.default_rng().shuffle(batches)
    for batch in tracked(batches, f"Computing {name} of {len(missing):,} clouds", show=progress):
        tables |= cache.read_new(index_of)
        if batch := [key for key in batch if key not in tables]:
            clouds = torch.stack([dataset[index_of[key]]["points"] for key in batch])
            computed = dict(zip(batch, recipe.compute(clouds), strict=True))
            cache.write(computed)
            tables |= computed
    return [tables[key] for key in keys]
