"""Reads splits of scenes as blocks, holding data out by place."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial

import numpy as np

from gtsops.io import PointData
from gtsops.models.data.data import Readers
from gtsops.models.data.items import Items, Joined
from gtsops.models.data.partition import order_by_place
from gtsops.models.data.preprocessing import Preprocessing, finite_rows
from gtsops.models.data.progress import tracked
from gtsops.models.data.samples import Sample
from gtsops.models.data.splits import UNSPLIT, complete_splits, drawn_splits

SCENE_POINTS = 4096

# With fewer, one whole place would be too large a share to hold out.
_FEWEST_PLACES = 10
_TILES = 20


def scene_readers(
    given: Mapping[str, Sequence[Sample]], preprocessing: Preprocessing, seed: int
) -> Readers:
    def read(split: str, places: Sequence[Sequence[Sample]]) -> Items:
        scenes = tracked([scene for place in places for scene in place], f"Reading {split} scenes")
        return Joined([scene.prepare(preprocessing.blocks) for scene in scenes])

    places = {split: _by_place(scenes) for split, scenes in given.items() if scenes}
    to_cut = UNSPLIT if UNSPLIT in places else None if "validation" in places else "train"
    readers = {}
    if to_cut in places and len(places[to_cut]) < _FEWEST_PLACES:
        del places[to_cut]
        readers = _tile_readers(given[to_cut], to_cut, preprocessing, seed)
    for split, held in complete_splits(places, seed).items():
        readers[split] = partial(read, split, held)
    return Readers(readers, drawn_splits(given))


def _by_place(scenes: Sequence[Sample]) -> list[list[Sample]]:
    places = defaultdict(list)
    for scene in scenes:
        places[scene.place or scene.name].append(scene)
    return list(places.values())


def _tile_readers(
    scenes: Sequence[Sample], split: str, preprocessing: Preprocessing, seed: int
) -> dict[str, Callable[[], Items]]:
    """Cuts each scene into tiles of equally many points, and holds out tiles."""
    tiles_of = complete_splits({split: range(_TILES)}, seed)

    def cut(scene: PointData) -> list[Items]:
        rows = finite_rows(scene)
        if len(rows) < _TILES**2:
            raise ValueError(f"{len(rows)} points are too few to split; it takes {_TILES**2}")
        size = -(-len(rows) // _TILES)
        rows = rows[order_by_place(scene.points[rows], size, width=0)]
        tile = np.arange(len(rows)) // size
        return preprocessing.regions(scene, [rows[np.isin(tile, t)] for t in tiles_of.values()])

    @cache
    def read_all() -> list[list[Items]]:
        return [scene.prepare(cut) for scene in tracked(scenes, "Reading scenes")]

    def read(index: int) -> Items:
        return Joined([regions[index] for regions in read_all()])

    return {name: partial(read, index) for index, name in enumerate(tiles_of)}
