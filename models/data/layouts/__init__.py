"""Recognises a data set's layout from its folder, and opens it."""

import inspect
import os
from collections.abc import Callable
from dataclasses import replace
from numbers import Integral, Real
from pathlib import Path
from types import UnionType
from typing import Any

from gtsops.io import read_points
from gtsops.models.data.data import Data
from gtsops.models.data.layouts import (
    class_folders,
    cups,
    hdf5,
    labelled_scenes,
    modelnet_text,
    paris_lille,
    s3dis,
    s3dis_hdf5,
    scannet,
    shapenet,
)
from gtsops.models.data.layouts.files import SPLIT_FOLDERS, visible

LAYOUTS: dict[str, Callable[..., Data]] = {
    "class-folders": class_folders.open_class_folders,
    "hdf5": hdf5.open_hdf5,
    "modelnet-text": modelnet_text.open_modelnet_text,
    "paris-lille": paris_lille.open_paris_lille,
    "s3dis": s3dis.open_s3dis,
    "s3dis-hdf5": s3dis_hdf5.open_s3dis_hdf5,
    "scannet": scannet.open_scannet,
    "scenes": labelled_scenes.open_labelled_scenes,
    "shapenet": shapenet.open_shapenet,
}

# In the order of trial.
_PUBLISHERS_MARKS: dict[str, Callable[[Path], object]] = {
    "s3dis-hdf5": lambda root: (root / "room_filelist.txt").is_file(),
    "hdf5": hdf5.hdf5_files,
    "modelnet-text": modelnet_text.subsets,
    "shapenet": lambda root: (root / "synsetoffset2category.txt").is_file(),
    "s3dis": lambda root: any(root.glob("Area_*/*/Annotations")),
    "scannet": scannet.labelled_scans,
    "paris-lille": paris_lille.street_scans,
}

# By an option's annotation.
_OPTION_KINDS: dict[object, tuple[type | UnionType, str]] = {
    bool: (Integral, "true or false"),
    int: (Integral, "a whole number"),
    int | None: (Integral, "a whole number"),
    float: (Real, "a number"),
    str: (str, "text"),
    Path | None: (str | os.PathLike, "a folder's path"),
}


def open_dataset(
    source: str | os.PathLike[str],
    *,
    num_points: int | None = None,
    seed: int = 0,
    layout: str | None = None,
    cache: Path | None = None,
    **options: Any,
) -> Data:
    """Open a data set's folder or one labelled scene, or generate "cups". See docs/data.md.

    Args:
        num_points: in each item; by default, the number usual for the task.
        seed: chooses the validation data where the publisher gives none, and draws the cups.
        layout: one of `LAYOUTS`, where the folder would be taken for another.
        cache: as for `with_topology`. It keeps the points taken from files that are slow to parse.
        options: the layout's own, such as `test_area` for S3DIS. None stands for the default.
    """
    if source == cups.CUPS:
        opener: Callable[..., Data] = cups.open_cups
        layout, arguments = cups.CUPS, []
    else:
        root = Path(lasting_name(source))
        if not root.exists():
            raise FileNotFoundError(f'{source} is neither a file, nor a folder, nor "cups"')
        if layout is None:
            layout, root = _recognise(root)
        if layout not in tuple(LAYOUTS):
            raise ValueError(f"layout must be one of {', '.join(LAYOUTS)}, got {layout!r}")
        opener, arguments = LAYOUTS[layout], [root]

    parameters = inspect.signature(opener).parameters
    accepted = parameters.keys() - {"root"}
    options |= {"num_points": num_points, "cache": cache if "cache" in accepted else None}
    options = {name: value for name, value in options.items() if value is not None}
    if unknown := sorted(options.keys() - accepted):
        raise ValueError(
            f"{source} has the layout {layout}, which takes {', '.join(sorted(accepted))}, "
            f"and not {', '.join(unknown)}"
        )
    options["seed"] = seed
    for name, value in options.items():
        kind, description = _OPTION_KINDS.get(parameters[name].annotation, (object, ""))
        if not isinstance(value, kind):
            raise ValueError(f"{name} must be {description}, got {value!r}")
    data = opener(*arguments, **options)
    if not data.splits:
        raise ValueError(f"{source} holds no data in the layout {layout}")
    settings = {name: options.get(name, parameters[name].default) for name in accepted - {"cache"}}
    return replace(data, options={"layout": layout, **settings})


def lasting_name(source: str | os.PathLike[str]) -> str:
    """A name that holds from any working folder."""
    if source == cups.CUPS:
        return cups.CUPS
    # Not `resolve`: a link's own name and neighbours are the ones that its maker meant.
    return os.path.abspath(Path(source).expanduser())  # noqa: PTH100


def _recognise(root: Path) -> tuple[str, Path]:
    if root.is_file():
        return "scannet" if scannet.labelled_scans(root) else "scenes", root
    for layout, has_mark in _PUBLISHERS_MARKS.items():
        if has_mark(root):
            return layout, root
    entries = visible(root)
    # Archives unpack into a folder of their own.
    if len(entries) == 1 and entries[0].is_dir() and entries[0].name.lower() not in SPLIT_FOLDERS:
        return _recognise(entries[0])
    return "class-folders" if _has_class_folders(root) else "scenes", root


def _has_class_folders(root: Path) -> bool:
    """Scenes may be sorted into folders too, but their points have several labels."""
    files = labelled_scenes.scene_files(root)
    if len({class_folders.class_of(root, path) for path in files} - {None}) < 2:
        return False
    if files[0].suffix.lower() not in labelled_scenes.SCAN_SUFFIXES:
        return True
    labels = read_points(files[0]).labels
    return labels is None or bool(labels.min() == labels.max())
