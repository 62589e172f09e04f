"""Scores a network on a split."""

import operator
from collections.abc import Mapping
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import torch

from gtsops.models.data import Item, Items
from gtsops.models.data.labels import UNLABELLED
from gtsops.models.networks import Network
from gtsops.models.training.batches import (
    Location,
    check_batch_size,
    in_order,
    infer,
    load_batches,
    with_inputs,
)
from gtsops.models.training.checkpoint import Checkpoint, load_checkpoint
from gtsops.models.training.checkpoint_data import open_scored_split, take_cache
from gtsops.models.training.metrics import Evaluation, Tally
from gtsops.models.training.processes import Processes


def evaluate(
    checkpoint: Checkpoint | Location,
    data: Location | None = None,
    *,
    split: str = "test",
    points: int | None = None,
    data_options: Mapping[str, Any] | None = None,
    batch_size: int | None = None,
    device: str | None = None,
    workers: int = 0,
    cache: Path | None = None,
    progress: bool = True,
) -> Evaluation:
    """Score a checkpoint in float32. Under `torchrun`, every process gets the whole result.

    Args:
        checkpoint: A checkpoint, its file, or a run's folder for its best one.
        data: By default, the data that it was trained on.
        split: "train", "validation" or "test".
        points: Keeps this many random points of each shape, and builds meshes and diagrams anew.
        data_options: Replace those that `open_dataset` was given in training. Those that could
            put training data into the split are refused.
        batch_size: Clouds in one process's batch. By default, the recipe's.
    """
    if not isinstance(checkpoint, Checkpoint):
        checkpoint = load_checkpoint(checkpoint)
    if points is not None and checkpoint.task == "scenes":
        raise ValueError("scenes are scored on every point; only shapes can be subsampled")
    batch_size = checkpoint.recipe.batch_size if batch_size is None else batch_size
    check_batch_size(batch_size)
    processes = Processes.join(device)
    progress = progress and processes.is_first
    options, cache = take_cache(data_options or {}, cache)
    dataset = open_scored_split(checkpoint, data, split, options, cache)
    if points is not None:
        dataset = Subsampled(dataset, points)
    model = checkpoint.build_network().to(processes.device)
    dataset = with_inputs(dataset, model, cache, progress)
    return score(model, dataset, checkpoint, processes, batch_size, workers, progress)


def score(
    model: Network,
    dataset: Items,
    checkpoint: Checkpoint,
    processes: Processes,
    batch_size: int,
    workers: int,
    progress: bool,
) -> Evaluation:
    model.eval()
    tally = Tally.empty(len(checkpoint.class_names))
    # Whole batches are dealt out, with no padding: they are the ones that one process would see.
    mine = in_order(len(dataset), batch_size)[processes.rank :: processes.count]
    for batch in load_batches(dataset, mine, workers, "Scoring", progress):
        logits, labels = infer(model, batch, processes.device), batch["label"]
        if "counted" in batch:
            labels = labels.where(batch["counted"], UNLABELLED)
        if checkpoint.task == "parts":
            for i, category in enumerate(batch["category"].tolist()):
                parts = checkpoint.parts_of_category[category]
                tally.add_shape(logits[i], labels[i], category, parts)
        else:
            tally.add(logits, labels)
    total = reduce(operator.add, processes.gather(tally))
    return total.summarise(checkpoint.task, checkpoint.class_names, checkpoint.category_names)


class Subsampled(Items):
    """The same random points of each shape every time; fewer are a subset of more."""

    def __init__(self, shapes: Items, points: int) -> None:
        available = len(shapes[0]["points"])
        if not 1 <= points <= available:
            raise ValueError(f"points must be from 1 to a shape's {available}; got {points}")
        self._shapes, self._points = shapes, points

    def __len__(self) -> int:
        return len(self._shapes)

    def _item(self, index: int) -> Item:
        item = self._shapes[index]
        order = np.random.default_rng(index).permutation(len(item["points"]))
        kept = torch.from_numpy(order[: self._points])
        return {name: value[kept] if value.ndim else value for name, value in item.items()}
