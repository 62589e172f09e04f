"""Output folders that no other job has used."""

import itertools
import os
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from gtsops.io.atomic import UNFINISHED

_LOCK = ".lock"


def new_folder(chosen: str | os.PathLike[str] | None, default: Path) -> Path:
    """Makes the chosen folder, or else the first of `default`-1, `default`-2... that is free."""
    if chosen is not None:
        Path(chosen).mkdir(parents=True, exist_ok=True)
        require_empty(Path(chosen))
        return Path(chosen)
    default.parent.mkdir(parents=True, exist_ok=True)
    for number in itertools.count(1):
        folder = default.with_name(f"{default.name}-{number}")
        try:
            folder.mkdir()
        except FileExistsError:
            continue
        break
    return folder


def require_empty(folder: Path) -> None:
    """But for what a job leaves if it is killed before its first file is complete."""
    if not all(entry.name.startswith((_LOCK, UNFINISHED)) for entry in folder.iterdir()):
        raise FileExistsError(
            f"{folder} is not empty, and nothing is overwritten; name a new folder"
        )


def lock(folder: Path) -> BaseFileLock:
    """Takes the folder until the lock is released or dropped, or the process dies.

    The unfinished files of a job that was killed there are removed.
    """
    held = FileLock(folder / _LOCK)
    try:
        held.acquire(blocking=False)
    except Timeout:
        raise OSError(f"{folder} is in use by another run") from None
    for unfinished in folder.glob(f"{UNFINISHED}*"):
        unfinished.unlink()
    return held
