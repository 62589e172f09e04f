"""Recognises a data set's layout from its folder."""

from pathlib import Path
from typing import Any

from gtsops.models.data.data import Data
from gtsops.models.data.layouts.class_folders import open_class_folders
from gtsops.models.data.layouts.cups import open_cups


def open_dataset(
    source: str | Path, *, num_points: int | None = None, seed: int = 0, **options: Any
) -> Data:
    """Open a folder of classes, or generate "cups"."""
    if num_points is not None:
        options["num_points"] = num_points
    if source == "cups":
        return open_cups(seed=seed, **options)
    return open_class_folders(Path(source), seed=seed, **options)
