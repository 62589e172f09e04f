"""Labels files with a trained network."""

import colorsys
import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from gtsops._devices import choose_device
from gtsops.io import SUFFIXES, PointData, read_points, write_ply
from gtsops.io.atomic import replacing
from gtsops.io.point_data import Array
from gtsops.models.data import collate
from gtsops.models.data.layouts.files import files_under, is_point_file
from gtsops.models.data.progress import tracked
from gtsops.models.data.samples import Sample
from gtsops.models.training import folders
from gtsops.models.training.batches import Location, check_batch_size, in_order, infer
from gtsops.models.training.checkpoint import Checkpoint, load_checkpoint
from gtsops.models.training.metrics import UNLABELLED, within_parts

SUMMARY = "predictions.json"
_GOLDEN_TURN = 0.618034  # keeps successive hues far apart
_GREY = (128, 128, 128)


@dataclass(frozen=True)
class Prediction:
    """What one file was labelled.

    Attributes:
        output: The PLY file.
        counts: Points, by the name of their class.
        probability: A classifier's, for the class that it chose.
    """

    source: Path
    output: Path
    counts: dict[str, int]
    probability: float | None


def predict(
    checkpoint: Checkpoint | Location,
    source: Location,
    output: Location | None = None,
    *,
    category: str | None = None,
    batch_size: int = 8,
    device: str | None = None,
    progress: bool = True,
    on_error: Callable[[Exception], None] | None = None,
) -> list[Prediction]:
    """Label every point of a file, or of each point file under a folder.

    Each gives a PLY file with its own coordinates and order. `predictions.json` lists them, with
    each label's name and colour.

    Args:
        checkpoint: A checkpoint, its file, or a run's folder for its best one.
        output: A new or empty folder. By default, a new one under `predictions`.
        category: The shapes' category, which a part segmenter needs.
        batch_size: Blocks of a large cloud at a time.
        on_error: Is told of each file that cannot be labelled, and the rest go on. By default, the
            first such file raises.
    """
    if not isinstance(checkpoint, Checkpoint):
        checkpoint = load_checkpoint(checkpoint)
    labeller = _Labeller(checkpoint, category, batch_size, choose_device(device))
    files = _list_files(Path(source))
    folder = folders.new_folder(output, Path("predictions", Path(source).resolve().stem))
    names = checkpoint.class_names
    colors = _palette(len(names))
    predictions = []
    with folders.lock(folder):
        folders.require_empty(folder)
        for path, relative in tracked(files, "Labelling", show=progress):
            try:
                sample = Sample(str(path), partial(read_points, path))
                points, labels, probability = sample.prepare(labeller)
            except (ValueError, OSError, ImportError) as error:
                if on_error is None:
                    raise
                on_error(error)
                continue
            # With the old suffix kept, chair.off and chair.xyz have different results.
            written = folder / f"{relative}.ply"
            written.parent.mkdir(parents=True, exist_ok=True)
            write_ply(written, points, labels=labels, colors=colors[labels])
            found = np.bincount(labels[labels != UNLABELLED]).tolist()
            counts = {names[label]: count for label, count in enumerate(found) if count}
            predictions.append(Prediction(path, written, counts, probability))
        summary = {
            "note": f"model-labelled, by {checkpoint.network}",
            "classes": [
                {"label": label, "name": name, "color": colors[label].tolist()}
                for label, name in enumerate(names)
            ],
            "files": [asdict(prediction) for prediction in predictions],
        }
        with replacing(folder / SUMMARY) as temporary:
            temporary.write_text(json.dumps(summary, indent=2, default=str) + "\n")
    return predictions


class _Labeller:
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


def _list_files(source: Path) -> list[tuple[Path, Path]]:
    """Each point file, and its path within the source."""
    if not source.exists():
        raise FileNotFoundError(f"{source} does not exist")
    if not source.is_dir():
        return [(source, Path(source.name))]
    files = [(p, p.relative_to(source)) for p in files_under(source) if is_point_file(p)]
    if not files:
        raise ValueError(f"{source} has no point files ({', '.join(SUFFIXES)})")
    return files


def _palette(classes: int) -> Array:
    """A colour for each label, and a last row of grey, which -1 selects."""
    shades = [
        colorsys.hsv_to_rgb(label * _GOLDEN_TURN % 1, 0.75, (240, 190, 140)[label % 3])
        for label in range(classes)
    ]
    return np.array([*shades, _GREY]).round().astype(np.uint8)
