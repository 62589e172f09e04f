"""Finding a layout's files."""

import warnings
from collections.abc import Sequence
from pathlib import Path

from gtsops.io import SUFFIXES

SPLIT_FOLDERS = {
    "train": "train",
    "training": "train",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
    "test": "test",
    "testing": "test",
}


def visible(folder: Path) -> list[Path]:
    """A folder's entries in order, without those that archivers and file managers add."""
    entries = (path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX")))
    return sorted(entries, key=lambda path: path.name)


def files_under(folder: Path) -> list[Path]:
    """Unlike `Path.rglob`, this follows links, of which data sets are often put together."""
    return [f for path in visible(folder) for f in (files_under(path) if path.is_dir() else [path])]


def is_point_file(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def split_of(root: Path, files: Sequence[Path]) -> list[str]:
    """The split that each file's folders name, or "all" if none of the files' do."""
    splits = [
        next(filter(None, (SPLIT_FOLDERS.get(name.lower()) for name in folders)), "all")
        for folders in (path.parts[len(root.parts) : -1] for path in files)
    ]
    if "all" in splits and len(set(splits)) > 1:
        stray = files[splits.index("all")]
        raise ValueError(
            f"{stray} is in no train, validation or test folder, while other files are"
        )
    return splits


def warn_unused(root: Path, names: Sequence[object], reason: str) -> None:
    if names:
        shown = ", ".join(map(str, names[:3])) + (", ..." if len(names) > 3 else "")
        warnings.warn(f"{root}: left out {len(names)} that {reason}: {shown}", stacklevel=2)
