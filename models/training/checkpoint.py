"""The checkpoint file: tensors and plain values only, so that loading one runs no code.

Every release must open the files of every earlier one. A change of layout takes a new `VERSION`,
and a step in `load_checkpoint` that converts the old layout. So does a change to a network's
defaults or to the names of its weights.
"""

import copy
import io
import os
import pickle
import zipfile
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from gtsops.io.atomic import replacing
from gtsops.models.data import Preprocessing
from gtsops.models.data.cache import ARCHIVE_ERRORS
from gtsops.models.networks import Network
from gtsops.models.training.network_options import make_network
from gtsops.models.training.recipes import Recipe, choose_branches

FORMAT = "gtsops-checkpoint"
VERSION = 1
BEST = "best.pt"
LAST = "last.pt"


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """A network, with all that is needed to use it and to say how it was trained.

    Attributes:
        network_options: The arguments of its constructor.
        data, data_options: The arguments of `open_dataset`.
        train_size: Items in the training split.
        stage: The GTS-CNN classifier's branches in use, or None for the whole network.
        history: A record for each finished epoch.
        optimizer_state: What resuming needs besides; None at the start and in `best.pt`.
    """

    task: str
    network: str
    network_options: dict[str, Any]
    class_names: list[str]
    category_names: list[str]
    parts_of_category: list[list[int]]
    preprocessing: Preprocessing
    data: str
    data_options: dict[str, Any]
    train_size: int
    recipe: Recipe
    seed: int
    precision: str
    stage: str | None
    weights: dict[str, Tensor]
    history: list[dict[str, Any]]
    optimizer_state: dict[str, Any] | None

    def build_network(self) -> Network:
        """The network with these weights, on the CPU and in evaluation mode."""
        with torch.random.fork_rng(devices=[]):
            model = make_network(self.task, self.network, self.network_options)
        model.load_state_dict(self.weights)
        choose_branches(model, self.stage)
        return model.eval()

    def save(self, path: Path) -> None:
        stored = {field.name: getattr(self, field.name) for field in fields(self)}
        stored |= {"preprocessing": asdict(self.preprocessing), "recipe": asdict(self.recipe)}
        stored = _on_the_cpu(stored)  # Or `torch.load` would need the GPU that trained it.
        # torch would report a full disk as a failed assertion of its own.
        content = io.BytesIO()
        torch.save({"format": FORMAT, "version": VERSION, **stored}, content)
        with replacing(path) as temporary:
            temporary.write_bytes(content.getbuffer())


def _on_the_cpu(value: Any) -> Any:
    if not isinstance(value, dict):
        return value.cpu() if isinstance(value, Tensor) else value
    moved = copy.copy(value)  # A `state_dict` keeps its modules' versions in an attribute.
    moved.update((key, _on_the_cpu(item)) for key, item in value.items())
    return moved


def load_checkpoint(path: str | os.PathLike[str]) -> Checkpoint:
    """Read a checkpoint file, or the best checkpoint of a run's folder.

    Raises:
        ValueError: the file is damaged, is not a checkpoint, or needs a later release.
        OSError: the file cannot be opened.
    """
    path = Path(path)
    if path.is_dir():
        if (path / LAST).is_file() and not (path / BEST).exists():
            raise FileNotFoundError(
                f"{path} has no {BEST} yet; finish its run with: gtsops train --resume {path}"
            )
        path /= BEST
    with path.open("rb") as file:
        try:
            # torch does not check the archive's checksums.
            if damaged := zipfile.ZipFile(file).testzip():
                raise zipfile.BadZipFile(damaged)
            file.seek(0)
            stored = torch.load(file, map_location="cpu", weights_only=True)
        except (*ARCHIVE_ERRORS, pickle.UnpicklingError) as error:
            raise ValueError(f"{path} is damaged, or is not a gtsops checkpoint") from error
    if not isinstance(stored, dict) or stored.pop("format", None) != FORMAT:
        raise ValueError(f"{path} is not a gtsops checkpoint")
    if (version := stored.pop("version")) > VERSION:
        raise ValueError(
            f"{path} has checkpoint version {version}, and this release reads up to {VERSION}; "
            "upgrade gtsops"
        )
    stored["preprocessing"] = Preprocessing(**stored["preprocessing"])
    stored["recipe"] = Recipe.from_dict(stored["recipe"])
    return Checkpoint(**stored)
