"""A file's labels with their names, for a picture of them."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from gtsops._devices import choose_device
from gtsops.io import PointData
from gtsops.io.point_data import Array
from gtsops.models.data.labels import UNLABELLED
from gtsops.models.data.layouts.labelled_scenes import classes_of
from gtsops.models.data.samples import Sample
from gtsops.models.training.checkpoint import load_checkpoint
from gtsops.models.training.labeller import BLOCKS_AT_A_TIME, Labeller
from gtsops.models.training.prediction import predicted_names


class NamedLabels(NamedTuple):
    """An index into `names`, or -1, for each point; and who labelled them."""

    labels: Array
    names: list[str]
    origin: str


def predicted_labels(
    path: Path, cloud: PointData, checkpoint: Path, category: str | None, device: str | None
) -> NamedLabels:
    loaded = load_checkpoint(checkpoint)
    labeller = Labeller(loaded, category, BLOCKS_AT_A_TIME, choose_device(device))
    _, labels, probability = Sample(str(path), lambda: cloud).prepare(labeller)
    origin = f"model-labelled, by {loaded.network}"
    if probability is not None:
        origin += f", as {loaded.class_names[labels[0]]} ({probability:.1%})"
    return NamedLabels(labels, loaded.class_names, origin)


def stored_labels(path: Path, cloud: PointData) -> NamedLabels:
    """Named as `predict` listed them, or else as they would be in training."""
    if cloud.labels is None:
        raise ValueError(f"{path} has no labels; a network can supply them, with --checkpoint")
    if (
        names := predicted_names(path)
    ) and UNLABELLED <= cloud.labels.min() <= cloud.labels.max() < len(names):
        return NamedLabels(cloud.labels, names, "model-labelled")
    values = set(np.unique(cloud.labels).tolist())
    classes = classes_of(path.parent, values, {path.suffix.lower()})
    labels = Sample(str(path), lambda: cloud).prepare(classes.labels)
    return NamedLabels(labels, classes.names, "its own labels")
