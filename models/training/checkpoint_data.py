"""Opens data for a checkpoint, and refuses what would give a wrong score or a different run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gtsops.models.data import Data, Items, open_dataset
from gtsops.models.data.layouts import lasting_name
from gtsops.models.data.layouts.cups import CUPS
from gtsops.models.data.layouts.files import SPLIT_FOLDERS
from gtsops.models.training.batches import Location
from gtsops.models.training.checkpoint import Checkpoint

# These move nothing between splits, and `open_matching_data` checks their effect.
_PREPARATION_OPTIONS = ("num_points", "block_width", "colors")


def take_cache(
    options: Mapping[str, Any], cache: Path | None
) -> tuple[dict[str, Any], Path | None]:
    """The data options that a checkpoint may store, and the cache, which is the machine's own."""
    rest = dict(options)
    if "source" in rest:
        raise ValueError("source is no data option; give the data set as the argument")
    chosen = rest.pop("cache", None)
    if chosen is None:
        return rest, cache
    if not isinstance(chosen, Location):
        raise ValueError(f"cache must be a folder's path, got {chosen!r}")
    chosen = Path(chosen).expanduser()  # a shell leaves the ~ of cache=~/x in an argument
    if cache is not None and Path(cache) != chosen:
        raise ValueError(f"the cache is given twice, as {cache} and as {chosen}")
    return rest, chosen


def open_matching_data(
    checkpoint: Checkpoint, source: Location, options: Mapping[str, Any], cache: Path | None
) -> Data:
    """Refuses data whose labels or preparation are not those that the network learnt."""
    data = open_dataset(source, cache=cache, **{**checkpoint.data_options, **options})
    for what, found, expected in (
        ("task", data.task, checkpoint.task),
        ("classes", list(data.class_names), checkpoint.class_names),
        ("categories", list(data.category_names), checkpoint.category_names),
        ("preprocessing", data.preprocessing, checkpoint.preprocessing),
    ):
        if found != expected:
            raise ValueError(f"{source} has the {what} {found}, but the checkpoint has {expected}")
    return data


def open_scored_split(
    checkpoint: Checkpoint,
    source: Location | None,
    split: str,
    options: Mapping[str, Any],
    cache: Path | None,
) -> Items:
    """Refuses a validation or test split that may hold what the network trained on."""
    source = lasting_name(checkpoint.data if source is None else source)
    data = open_matching_data(checkpoint, source, options, cache)
    # Each split of the cups has cups of its own, whatever the options.
    if split != "train" and split in data.splits and source != CUPS:
        as_trained = _open_as_trained(checkpoint, source, cache) if options else data
        if cause := _leak(checkpoint, Path(source), as_trained, data, split):
            raise ValueError(
                f"the {split} split may hold data that the network trained on: {cause}"
            )
    return data.split(split)


def _open_as_trained(checkpoint: Checkpoint, source: str, cache: Path | None) -> Data | None:
    """None if the options of training do not suit the data, which is then other data."""
    try:
        return open_dataset(source, cache=cache, **checkpoint.data_options)
    except ValueError:
        if Path(source).resolve() == Path(checkpoint.data).resolve():
            raise
        return None


def _leak(
    checkpoint: Checkpoint, source: Path, as_trained: Data | None, data: Data, split: str
) -> str | None:
    home, path = Path(checkpoint.data).resolve(), source.resolve()
    folders = path.relative_to(home).parts if path.is_relative_to(home) else ()
    if any(SPLIT_FOLDERS.get(name.lower()) == "train" for name in folders):
        return f"{source} is among its training files"
    if as_trained is None:
        return None

    is_drawn = split in data.readers.drawn
    changes = [
        f"{name} was {before!r} and is now {data.options.get(name)!r}"
        for name, before in sorted(as_trained.options.items())
        if before != data.options.get(name)
        and name not in _PREPARATION_OPTIONS
        and (name != "seed" or (split == "validation" and is_drawn))
    ]
    # A copy elsewhere is known by its size.
    if changes and (path == home or _train_size(as_trained) == checkpoint.train_size):
        return f"{', '.join(changes)}. Keep the options of training, or train with the new ones"
    if path == home and is_drawn and (size := _train_size(as_trained)) != checkpoint.train_size:
        return (
            f"it is drawn from files that have changed, as the training split has {size} items "
            f"and had {checkpoint.train_size}. Restore them, or put the files to score in a "
            "folder named test, in a data set of their own"
        )
    return None


def _train_size(data: Data) -> int:
    return len(data.split("train")) if "train" in data.splits else 0
