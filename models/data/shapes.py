"""Reads splits of shapes, for classification and part segmentation."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import torch

from gtsops.io.point_data import Array
from gtsops.models.data.cache import Cache, file_key
from gtsops.models.data.data import Readers
from gtsops.models.data.items import Item, Items, Stacked
from gtsops.models.data.preprocessing import Preprocessing
from gtsops.models.data.progress import tracked
from gtsops.models.data.samples import Sample
from gtsops.models.data.splits import complete_splits, drawn_splits

SHAPE_POINTS = 1024


def shape_readers(
    given: Mapping[str, Sequence[Sample]],
    preprocessing: Preprocessing,
    seed: int,
    cache: Cache | None = None,
) -> Readers:
    """`cache` keeps a classifier's points, by the content of the file that each sample names."""

    def item(sample: Sample) -> Item:
        group = torch.tensor(sample.group)
        if preprocessing.task == "classify":
            return sample.prepare(preprocessing.shape) | {"label": group}
        return sample.prepare(preprocessing.blocks)[0] | {"category": group}

    def read(split: str, samples: Sequence[Sample]) -> Items:
        progress = tracked(samples, f"Reading the {split} split")
        if cache is None:
            return Stacked([item(sample) for sample in progress])

        def compute(indices: list[int]) -> list[Array]:
            return [item(samples[index])["points"].numpy() for index in indices]

        clouds = cache.tables([file_key(Path(sample.name)) for sample in progress], compute)
        return Stacked(
            [
                {"points": torch.from_numpy(points), "label": torch.tensor(sample.group)}
                for points, sample in zip(clouds, samples, strict=True)
            ]
        )

    splits = complete_splits(given, seed, lambda sample: sample.group)
    readers = {name: partial(read, name, samples) for name, samples in splits.items()}
    return Readers(readers, drawn_splits(given))
