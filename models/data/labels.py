"""From the numbers that a scene's file holds to classes."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from gtsops.io import PointData, read_points
from gtsops.io.parsing import content_lines, read_text
from gtsops.io.point_data import Array

UNLABELLED = -1


@dataclass(frozen=True)
class Classes:
    """The file values of each class, by name, and those that mean no label, as negatives do."""

    values: Mapping[str, Collection[int]]
    unlabelled: Collection[int] = ()

    @property
    def names(self) -> list[str]:
        return list(self.values)

    @property
    def label_of(self) -> dict[int, int]:
        labels = {v: label for label, values in enumerate(self.values.values()) for v in values}
        return dict.fromkeys(self.unlabelled, UNLABELLED) | labels

    def read(self, path: Path) -> PointData:
        """The scene, with the index of each point's class as its label."""
        scene = read_points(path)
        return replace(scene, labels=self.labels(scene))

    def labels(self, scene: PointData) -> Array:
        if scene.labels is None:
            raise ValueError("the points have no labels")
        present, label_of = np.unique(scene.labels), self.label_of
        if unknown := [value for value in present.tolist() if value >= 0 and value not in label_of]:
            raise ValueError(f"the labels {unknown} belong to none of the classes {self.names}")
        labels = np.array([label_of.get(value, UNLABELLED) for value in present.tolist()])
        return labels[np.searchsorted(present, scene.labels)]


def read_classes(path: Path) -> Classes:
    """Lines of a value and a name. Values may share a name, and "unlabelled" is no class."""
    values: dict[str, list[int]] = {}
    for line in content_lines(read_text(path)):
        value, *name = line.split(maxsplit=1)
        if not (name and value.removeprefix("-").isdecimal()):
            raise ValueError(f"{path}: expected a whole number and a name, got {line!r}")
        if any(int(value) in taken for taken in values.values()):
            raise ValueError(f"{path}: {value} is listed twice")
        values.setdefault(name[0], []).append(int(value))
    unlabelled = values.pop("unlabelled", []) + values.pop("unlabeled", [])
    return Classes(values, unlabelled)
