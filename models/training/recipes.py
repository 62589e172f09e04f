"""How long, how fast and on what augmented data each network trains."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal

import torch

from gtsops.models.networks import GTSClassifier, GTSPartSegmenter, Network, PINet
from gtsops.models.networks.blocks import check_choice
from gtsops.models.training.augmentation import Augmentation

_STEP_FACTOR = 0.6
_STEP_EPOCHS = 10
_COSINE_FLOOR = 0.01
_SGD_MOMENTUM = 0.9


@dataclass(frozen=True)
class Stage:
    """A run of epochs with an optimiser and a schedule of its own.

    Attributes:
        branches: Those of the GTS-CNN classifier that train, as in its `set_stage`. None is all.
        body_learning_rate: Replaces `learning_rate` for the GTS-CNN classifier's branches.
    """

    epochs: int
    learning_rate: float
    branches: str | None = None
    body_learning_rate: float | None = None


@dataclass(frozen=True)
class Recipe:
    """The settings of a training run.

    Attributes:
        schedule: "step" multiplies the rate by 0.6 every 10 epochs; "cosine" takes it down to a
            hundredth over the stage.
        batch_size: Clouds in a step, over all processes together.
    """

    stages: tuple[Stage, ...]
    optimizer: Literal["adam", "sgd"] = "adam"
    schedule: Literal["step", "cosine"] = "step"
    weight_decay: float = 1e-5
    label_smoothing: float = 0.0
    batch_size: int = 32
    augmentation: Augmentation = Augmentation(jitter=0.01)  # noqa: RUF009 (it is frozen)

    def __post_init__(self) -> None:
        if not self.stages or min(stage.epochs for stage in self.stages) < 1:
            raise ValueError("a recipe needs at least one stage, and each stage an epoch")
        if self.optimizer not in ("adam", "sgd"):
            raise ValueError(f"the optimizer must be adam or sgd; got {self.optimizer!r}")
        if self.schedule not in ("step", "cosine"):
            raise ValueError(f"the schedule must be step or cosine; got {self.schedule!r}")
        if not all(0 <= stage.learning_rate < math.inf for stage in self.stages):
            raise ValueError("the learning rate must be finite, and not negative")
        if not 0 <= self.weight_decay < math.inf:
            raise ValueError(
                f"weight decay must be finite, and not negative; got {self.weight_decay}"
            )
        if not 0 <= self.label_smoothing <= 1:
            raise ValueError(f"label smoothing must be from 0 to 1; got {self.label_smoothing}")

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "Recipe":
        """The inverse of `dataclasses.asdict`."""
        stages = tuple(Stage(**stage) for stage in values["stages"])
        augmentation = Augmentation(**values["augmentation"])
        values = values | {"stages": stages, "augmentation": augmentation}
        return cls(**values)

    @property
    def epochs(self) -> int:
        return sum(stage.epochs for stage in self.stages)

    def with_epochs(self, epochs: int) -> "Recipe":
        """Shares a new total among the stages, in proportion."""
        if epochs < len(self.stages):
            raise ValueError(
                f"epochs must be at least {len(self.stages)}, one for each stage of the recipe; "
                f"got {epochs}. The short recipe has one stage"
            )
        shares = [1] * len(self.stages)
        for _ in range(epochs - len(shares)):
            behind = min(range(len(shares)), key=lambda i: shares[i] / self.stages[i].epochs)
            shares[behind] += 1
        pairs = zip(self.stages, shares, strict=True)
        return replace(self, stages=tuple(replace(stage, epochs=n) for stage, n in pairs))

    def with_learning_rate(self, rate: float) -> "Recipe":
        """For every stage. A `body_learning_rate` stays as it is."""
        return replace(
            self, stages=tuple(replace(stage, learning_rate=rate) for stage in self.stages)
        )

    def check_suits(self, model: Network) -> None:
        for stage in self.stages:
            if stage.branches is not None or stage.body_learning_rate is not None:
                check_choice("branches", stage.branches or "joint", _staged(model).stages)

    def make_optimizer(self, model: Network, stage: Stage) -> torch.optim.Optimizer:
        rates = [(model.parameters(), stage.learning_rate)]
        if stage.body_learning_rate is not None:
            model = _staged(model)
            rates = [
                (model.head_parameters(), stage.learning_rate),
                (model.body_parameters(), stage.body_learning_rate),
            ]
        groups = [{"params": group, "lr": rate, "initial_lr": rate} for group, rate in rates]
        if self.optimizer == "sgd":
            return torch.optim.SGD(groups, momentum=_SGD_MOMENTUM, weight_decay=self.weight_decay)
        return torch.optim.Adam(groups, weight_decay=self.weight_decay)

    def rate_factor(self, stage: Stage, epochs_done: float) -> float:
        """The share of the first learning rate, this far into the stage."""
        if self.schedule == "step":
            return math.pow(_STEP_FACTOR, epochs_done // _STEP_EPOCHS)
        wave = (1 + math.cos(math.pi * epochs_done / stage.epochs)) / 2
        return _COSINE_FLOOR + (1 - _COSINE_FLOOR) * wave


_GTS_CLASSIFIER = Recipe(
    (
        Stage(100, 1e-3, "points"),
        Stage(50, 1e-3, "topology"),
        Stage(60, 1e-3, "joint", body_learning_rate=1e-5),
    )
)
# The paper gives no length for the segmenter. This is that of the classifier's point branches.
_GTS_SEGMENTER = Recipe((Stage(100, 1e-3),))
_PINET = Recipe((Stage(50, 1e-3),))
_DGCNN = Recipe(
    (Stage(250, 0.1),),
    optimizer="sgd",
    schedule="cosine",
    weight_decay=1e-4,
    label_smoothing=0.2,
    augmentation=Augmentation(scale=1.5, shift=0.2),
)
_SHORT = Recipe((Stage(20, 1e-3),), schedule="cosine")


def named_recipe(name: str, model: Network) -> Recipe:
    """The recipe called "paper" or "short", for this network."""
    if name == "short":
        return _SHORT
    if name != "paper":
        raise ValueError(f"unknown recipe {name!r}; expected paper or short")
    if isinstance(model, GTSClassifier):
        stages = tuple(stage for stage in _GTS_CLASSIFIER.stages if stage.branches in model.stages)
        return replace(_GTS_CLASSIFIER, stages=stages)
    if isinstance(model, GTSPartSegmenter):
        return _GTS_SEGMENTER
    return _PINET if isinstance(model, PINet) else _DGCNN


def choose_branches(model: Network, branches: str | None) -> None:
    if isinstance(model, GTSClassifier):
        model.set_stage(branches or "joint")


def _staged(model: Network) -> GTSClassifier:
    if not isinstance(model, GTSClassifier):
        raise ValueError("only the GTS-CNN classifier has branches and a body_learning_rate")
    return model
