"""Labels a cloud's points with a trained network."""

from dataclasses import replace

import numpy as np
import torch

from gtsops.io import PointData
from gtsops.io.point_data import Array
from gtsops.models.data import collate
from gtsops.models.data.labels import UNLABELLED
from gtsops.models.training.batches import check_batch_size, in_order, infer
from gtsops.models.training.checkpoint import Checkpoint
from gtsops.models.training.metrics import within_parts

BLOCKS_AT_A_TIME = 8


class Labeller:
    """Takes clouds of any size, `batch_size` blocks at a time."""

    def __init__(
        self, checkpoint: Checkpoint, category: str | None, batch_size: int, device: torch.device
    ) -> None:
        check_batch_size(batch_size)
        self._category = _category_number(checkpoint, category)
        self._checkpoint, self._batch_size, self._device = checkpoint, batch_size, device
        self._model = checkpoint.build_network().to(device)

    def __call__(self, cloud: PointData) -> tuple[Array, Array, float | None]:
        """The points, their labels, and a classifier's probability."""
        if self._checkpoint.task != "classify":
            return cloud.points, self._segment(cloud), None
        batch = collate([self._checkpoint.preprocessing.shape(cloud)])
        probability, label = infer(self._model, batch, self._device)[0].softmax(0).max(0)
        return cloud.points, np.full(len(cloud.points), int(label)), float(probability)

    def _segment(self, cloud: PointData) -> Array:
        blocks = self._checkpoint.preprocessing.blocks(replace(cloud, labels=None))
        labels = np.full(len(cloud.points), UNLABELLED, np.int32)
        for indices in in_order(len(blocks), self._batch_size):
            batch = collate([blocks[index] for index in indices])
            if self._category is not None:
                batch["category"] = torch.full((len(indices),), self._category)
            logits = infer(self._model, batch, self._device)[batch["counted"]]
            if self._category is not None:
                logits = within_parts(logits, self._checkpoint.parts_of_category[self._category])
            labels[batch["rows"][batch["counted"]].numpy()] = logits.argmax(-1).numpy()
        return labels


def _category_number(checkpoint: Checkpoint, category: str | None) -> int | None:
    names = checkpoint.category_names
    if checkpoint.task != "parts":
        if category is not None:
            raise ValueError(f"only part segmenters take a category; the task is {checkpoint.task}")
        return None
    if category is None and len(names) == 1:
        return 0
    if category is None or category not in names:
        raise ValueError(f"category must be one of {', '.join(names)}; got {category!r}")
    return names.index(category)
