"""Labels files with a trained network."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import numpy as np

from gtsops._devices import choose_device
from gtsops.io import SUFFIXES, read_points, write_ply
from gtsops.io.atomic import replacing
from gtsops.models.data.labels import UNLABELLED
from gtsops.models.data.layouts.files import files_under, is_point_file
from gtsops.models.data.progress import tracked
from gtsops.models.data.samples import Sample
from gtsops.models.training import folders
from gtsops.models.training.batches import Location
from gtsops.models.training.checkpoint import Checkpoint, load_checkpoint
from gtsops.models.training.labeller import BLOCKS_AT_A_TIME, Labeller
from gtsops.plots.palette import palette

SUMMARY = "predictions.json"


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
    batch_size: int = BLOCKS_AT_A_TIME,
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
    labeller = Labeller(checkpoint, category, batch_size, choose_device(device))
    files = _list_files(Path(source))
    folder = folders.new_folder(output, Path("predictions", Path(source).resolve().stem))
    names = checkpoint.class_names
    colors = palette(len(names))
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


def predicted_names(path: Path) -> list[str] | None:
    """The names of the labels in a file that `predict` wrote, and None for any other file."""
    path = path.resolve()
    for folder in path.parents:
        if not (folder / SUMMARY).is_file():
            continue
        within = path.relative_to(folder).parts
        try:
            summary = json.loads((folder / SUMMARY).read_bytes())
            # By their ends, since the folder may have moved.
            if any(
                Path(file["output"]).parts[-len(within) :] == within for file in summary["files"]
            ):
                return [entry["name"] for entry in summary["classes"]]
        except (ValueError, LookupError, TypeError):
            continue  # another program's file of the same name
    return None
