"""Finding a layout's files."""

import re
import warnings
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from gtsops.io import SUFFIXES
from gtsops.io.parsing import content_lines, read_text
from gtsops.models.data.data import SPLITS
from gtsops.models.data.samples import Sample
from gtsops.models.data.splits import UNSPLIT

CLASSES_FILE = "classes.txt"
SPLIT_FOLDERS = {
    "train": "train",
    "training": "train",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
    "test": "test",
    "testing": "test",
}
_LITTER = re.compile(
    r"(\.|~\$|__MACOSX).*|thumbs\.db|desktop\.ini|icon\r|@eaDir|\$recycle\.bin|lost\+found"
    r"|system volume information",
    re.IGNORECASE,
)
_NOTICE = re.compile(
    r"(readme.*|licen[cs]es?)\.(txt|md|rst|pdf|html)|readme|licen[cs]e", re.IGNORECASE
)


def visible(folder: Path) -> list[Path]:
    """A folder's entries in order, without notices and what archivers and file managers add."""
    entries = (
        path
        for path in folder.iterdir()
        if not (_LITTER.fullmatch(path.name) or (_NOTICE.fullmatch(path.name) and path.is_file()))
    )
    return sorted(entries, key=lambda path: path.name)


def files_in(folder: Path, suffix: str) -> list[Path]:
    """Those with this suffix in either case; none if there is no such folder."""
    return [p for p in visible(folder) if p.suffix.lower() == suffix] if folder.is_dir() else []


def files_under(folder: Path, _above: tuple[Path, ...] = ()) -> list[Path]:
    """Unlike `Path.rglob`, this follows links, of which data sets are often put together."""
    if (real := folder.resolve()) in _above:  # a loop would list each file many times
        return []
    above = (*_above, real)
    return [f for p in visible(folder) for f in (files_under(p, above) if p.is_dir() else [p])]


def is_point_file(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and path.name != CLASSES_FILE


def read_list(path: Path) -> list[str]:
    return content_lines(read_text(path))


def split_of(root: Path, files: Sequence[Path]) -> list[str]:
    """The split that each file's folders name, or `UNSPLIT` if none of the files' do."""
    splits = [
        next(filter(None, (SPLIT_FOLDERS.get(name.lower()) for name in folders)), UNSPLIT)
        for folders in (path.parts[len(root.parts) : -1] for path in files)
    ]
    if UNSPLIT in splits and len(set(splits)) > 1:
        stray = files[splits.index(UNSPLIT)]
        raise ValueError(
            f"{stray} is in no train, validation or test folder, while other files are"
        )
    return splits


def split_by_lists(
    root: Path, present: Mapping[str, Sample], lists: Mapping[str, Collection[str]]
) -> dict[str, list[Sample]]:
    """Follows a publisher's lists of names, and warns wherever they and the folder disagree."""
    if not lists:
        return {UNSPLIT: list(present.values())}
    listings = Counter(name for names in lists.values() for name in set(names))
    warn_unused(root, sorted(listings.keys() - present.keys()), "are listed but have no file")
    warn_unused(root, sorted(present.keys() - listings.keys()), "are in no split's list")
    if shared := [name for name in present if listings[name] > 1]:
        warnings.warn(
            f"{root}: listed in several splits, and kept in the first: {_some(shared)}",
            stacklevel=2,
        )
    # Training comes first, so that nothing that it has seen is scored.
    unclaimed = dict(present)
    return {
        split: [unclaimed.pop(name) for name in sorted(unclaimed.keys() & set(lists[split]))]
        for split in SPLITS
        if split in lists
    }


def warn_unused(root: Path, names: Sequence[object], reason: str) -> None:
    if names:
        warnings.warn(f"{root}: left out those that {reason}: {_some(names)}", stacklevel=2)


def _some(names: Sequence[object]) -> str:
    shown = ", ".join(map(str, names[:3]))
    return f"{shown} and {len(names) - 3} more" if len(names) > 3 else shown
