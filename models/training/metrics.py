"""Scores of the three tasks. Each depends on the set of batches alone, not on their order."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from gtsops.models.data.labels import UNLABELLED

# The score that chooses a run's best checkpoint.
MAIN_SCORE = {"classify": "accuracy", "parts": "instance_miou", "scenes": "miou"}


@dataclass(frozen=True)
class Evaluation:
    """The result of scoring a split.

    Attributes:
        scores: Fractions, by name.
        per_class: Accuracy for classification, mIoU by category for parts, IoU for scenes.
        loss: Mean cross-entropy, without label smoothing.
        count: The shapes scored; for scenes, the labelled points.
    """

    scores: dict[str, float]
    per_class: dict[str, float]
    loss: float
    count: int


@dataclass
class Tally:
    """Counts over batches, which add up across processes without rounding.

    Attributes:
        confusion: Rows are true classes, and columns predicted ones.
        losses: Each batch's summed loss.
        shapes: Each part-labelled shape's category and mIoU.
    """

    confusion: Tensor
    losses: list[float] = field(default_factory=list)
    shapes: list[tuple[int, float]] = field(default_factory=list)

    @classmethod
    def empty(cls, classes: int) -> "Tally":
        return cls(torch.zeros(classes, classes, dtype=torch.int64))

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.confusion + other.confusion, self.losses + other.losses, self.shapes + other.shapes
        )

    def add(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Counts the labelled entries, and returns their confusion matrix."""
        labelled = labels != UNLABELLED
        logits, labels = logits[labelled], labels[labelled]
        classes = len(self.confusion)
        pairs = torch.bincount(labels * classes + logits.argmax(-1), minlength=classes**2)
        confusion = pairs.view(classes, classes)
        self.confusion += confusion
        self.losses.append(cross_entropy(logits, labels, reduction="sum").item())
        return confusion

    def add_shape(self, logits: Tensor, labels: Tensor, category: int, parts: list[int]) -> None:
        """A part that is neither present nor predicted has an IoU of 1, as in PointNet."""
        confusion = self.add(within_parts(logits, parts), labels)
        if confusion.any():
            self.shapes.append((category, _ious(confusion)[parts].nan_to_num(1).mean().item()))

    def summarise(
        self, task: str, class_names: Sequence[str], category_names: Sequence[str]
    ) -> Evaluation:
        true = self.confusion.sum(1).double()
        right = self.confusion.diagonal()
        count = total = int(true.sum())
        if total == 0:
            raise ValueError("there is nothing labelled to score")
        accuracy = int(right.sum()) / total
        if task == "classify":
            per_class = _by_name(class_names, right / true)
            scores = {"accuracy": accuracy, "class_mean_accuracy": fmean(per_class.values())}
        elif task == "parts":
            count = len(self.shapes)
            per_class = {
                category_names[category]: fmean([iou for c, iou in self.shapes if c == category])
                for category in sorted({category for category, _ in self.shapes})
            }
            scores = {
                "instance_miou": fmean([iou for _, iou in self.shapes]),
                "class_miou": fmean(per_class.values()),
                "accuracy": accuracy,
            }
        else:
            # Only classes that occur count, so a score and its baseline average over the same ones.
            per_class = _by_name(class_names, _ious(self.confusion).where(true > 0, math.nan))
            majority = int(true.max()) / total
            scores = {
                "miou": fmean(per_class.values()),
                "accuracy": accuracy,
                "majority_miou": majority / len(per_class),
                "majority_accuracy": majority,
            }
        return Evaluation(scores, per_class, math.fsum(self.losses) / total, count)


def within_parts(logits: Tensor, parts: list[int]) -> Tensor:
    """Rules out the parts of other categories."""
    allowed = torch.full_like(logits, -math.inf)
    allowed[..., parts] = logits[..., parts]
    return allowed


def _ious(confusion: Tensor) -> Tensor:
    right = confusion.diagonal().double()
    return right / (confusion.sum(0) + confusion.sum(1) - right)


def _by_name(names: Sequence[str], values: Tensor) -> dict[str, float]:
    pairs = zip(names, values.tolist(), strict=True)
    return {name: value for name, value in pairs if not math.isnan(value)}
