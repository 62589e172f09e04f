"""Starts and resumes training runs."""

import json
import operator
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from gtsops._optional import remedy
from gtsops.models.data import open_dataset
from gtsops.models.data.layouts import lasting_name
from gtsops.models.data.layouts.cups import CUPS
from gtsops.models.training import folders
from gtsops.models.training.batches import Location
from gtsops.models.training.checkpoint import LAST, Checkpoint, load_checkpoint
from gtsops.models.training.checkpoint_data import open_matching_data, take_cache
from gtsops.models.training.loop import PRECISIONS, Loop, clouds_per_process
from gtsops.models.training.network_options import (
    complete_options,
    default_network,
    make_network,
)
from gtsops.models.training.processes import Processes
from gtsops.models.training.recipes import Recipe, named_recipe
from gtsops.models.training.run_files import best_record, can_plot, save_epoch


@dataclass(frozen=True)
class Run:
    """A finished run: a record for each epoch, and the record of the one in `best.pt`."""

    folder: Path
    history: list[dict[str, Any]]
    best: dict[str, Any]


def train(
    data: Location = CUPS,
    *,
    network: str | None = None,
    output: Location | None = None,
    recipe: str | Recipe | None = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    weight_decay: float | None = None,
    label_smoothing: float | None = None,
    network_options: Mapping[str, Any] | None = None,
    data_options: Mapping[str, Any] | None = None,
    seed: int = 0,
    precision: str = "float32",
    device: str | None = None,
    workers: int = 0,
    cache: Path | None = None,
    progress: bool = True,
) -> Run:
    """Train a new network, scoring each epoch on the validation split. Seeds torch's generators.

    Args:
        data: A data set's folder, or "cups". Its layout sets the task.
        network: By default "pinet" for cups, "dgcnn" for scenes, and otherwise "gts".
        output: A new or empty folder. By default, a new one under `runs`.
        recipe: "paper", "short" or a `Recipe`. By default "short" for cups, otherwise "paper".
        epochs: Replaces the recipe's total, which its stages share in proportion.
        batch_size: Replaces the recipe's. It counts the clouds of all processes together.
        learning_rate, weight_decay, label_smoothing: Replace the recipe's, in every stage.
        network_options: Arguments of the network's constructor.
        data_options: Arguments of `open_dataset`.
        seed: For weights, order and augmentation. The splits have theirs in `data_options`.
        precision: "float32", or mixed with "bfloat16" or "float16".
        device: By default, the GPU if there is one.
        workers: Processes that load data, for each one that trains.
        cache: Where meshes and diagrams are kept.
    """
    if precision not in PRECISIONS:
        raise ValueError(f"precision must be one of {', '.join(PRECISIONS)}; got {precision!r}")
    seed = operator.index(seed)
    if not 0 <= seed < 2**64:
        raise ValueError(f"seed must be from 0 to 2**64 - 1; got {seed}")
    processes = Processes.join(device)
    if output is not None and Path(output).is_dir():  # now, and not after reading the data
        processes.on_first(lambda: folders.require_empty(Path(output)))
    source = lasting_name(data)
    data_options, cache = take_cache(_plain(data_options), cache)
    opened = open_dataset(source, cache=cache, **data_options)
    train_size = len(opened.split("train"))

    network = str(network or default_network(source, opened.task))
    options = complete_options(source, opened, network, _plain(network_options))
    torch.manual_seed(seed)
    model = make_network(opened.task, network, options)

    if not isinstance(recipe, Recipe):
        name = recipe or ("short" if source == CUPS else "paper")
        recipe = named_recipe(name, model)
    recipe.check_suits(model)
    if epochs is not None:
        recipe = recipe.with_epochs(epochs)
    if learning_rate is not None:
        recipe = recipe.with_learning_rate(learning_rate)
    changes = {
        "batch_size": batch_size,
        "weight_decay": weight_decay,
        "label_smoothing": label_smoothing,
    }
    given = {name: value for name, value in changes.items() if value is not None}
    recipe = Recipe.from_dict(_plain(asdict(recipe) | given))
    clouds_per_process(recipe.batch_size, train_size, processes.count)

    checkpoint = Checkpoint(
        task=opened.task,
        network=network,
        network_options=options,
        class_names=list(opened.class_names),
        category_names=list(opened.category_names),
        parts_of_category=[list(parts) for parts in opened.parts_of_category],
        preprocessing=opened.preprocessing,
        data=source,
        data_options=data_options,
        train_size=train_size,
        recipe=recipe,
        seed=seed,
        precision=str(precision),
        stage=None,
        weights=model.state_dict(),
        history=[],
        optimizer_state=None,
    )
    default = Path("runs", f"{Path(source).name}-{network}")
    folder = processes.on_first(lambda: folders.new_folder(output, default))
    with _holding(folder, processes):
        processes.on_first(lambda: folders.require_empty(folder))
        processes.on_first(lambda: checkpoint.save(folder / LAST))
        return _finish(folder, Loop(checkpoint, opened, processes, workers, cache, progress))


def resume(
    folder: Location,
    data: Location | None = None,
    *,
    device: str | None = None,
    workers: int = 0,
    cache: Path | None = None,
    progress: bool = True,
) -> Run:
    """Finish a run from its last checkpoint, with the settings that it began with.

    `data` says where the data set is now, if it has moved. The rest is as for `train`.
    """
    folder = Path(folder)
    if not (folder / LAST).is_file():
        raise FileNotFoundError(
            f"{folder} is not a folder with a {LAST}; there is no run to resume"
        )
    processes = Processes.join(device)
    with _holding(folder, processes):
        checkpoint = load_checkpoint(folder / LAST)
        if data is not None:
            checkpoint = replace(checkpoint, data=lasting_name(data))
        opened = open_matching_data(checkpoint, checkpoint.data, {}, cache)
        train_size = len(opened.split("train"))
        if train_size != checkpoint.train_size:
            raise ValueError(
                f"the training split of {checkpoint.data} has {train_size} items, "
                f"but had {checkpoint.train_size} when the run began"
            )
        return _finish(folder, Loop(checkpoint, opened, processes, workers, cache, progress))


def _finish(folder: Path, loop: Loop) -> Run:
    def say(line: str) -> None:
        if loop.progress:
            print(line, flush=True)

    start = loop.checkpoint
    epochs = start.recipe.epochs
    say(f"Training {start.network} on {start.data} ({loop.processes.device}) in {folder}")
    if not loop.validates:
        say("There is no labelled validation data, so the last epoch counts as the best.")
    if not can_plot():
        say(f"For curves, {remedy('matplotlib')}.")
    for checkpoint in loop.epochs():
        loop.processes.on_first(partial(save_epoch, folder, checkpoint))
        record = checkpoint.history[-1]
        say(
            f"Epoch {record['epoch']}/{epochs}: {record['seconds']:.1f} s, "
            f"loss {record['train_loss']:.4f}{_validation(record)}"
        )
    best = best_record(loop.checkpoint)
    say(f"Best: epoch {best['epoch']}{_validation(best)}\nScore it with: gtsops evaluate {folder}")
    return Run(folder, loop.checkpoint.history, best)


def _validation(record: dict[str, Any]) -> str:
    scores = ", ".join(f"{name} {value:.4f}" for name, value in record["validation"].items())
    return scores and f"; validation {scores}"


@contextmanager
def _holding(folder: Path, processes: Processes) -> Iterator[None]:
    with ExitStack() as stack:

        def hold() -> None:
            stack.callback(folders.lock(folder).release)

        processes.on_first(hold)
        yield


def _plain(options: Mapping[str, Any] | None) -> dict[str, Any]:
    """Anything else, a NumPy number say, would make a checkpoint that cannot be loaded."""

    def convert(value: Any) -> Any:
        return value.tolist() if isinstance(value, np.generic | np.ndarray) else os.fspath(value)

    try:
        return dict(json.loads(json.dumps(dict(options or {}), default=convert)))
    except TypeError as error:
        raise ValueError(f"options must be numbers, text, paths or lists; got {options}") from error
