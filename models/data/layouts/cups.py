"""Flat cups with and without a handle, after appendix A.3 of the GTS-CNN paper."""

from functools import partial

import numpy as np

from gtsops.io import PointData
from gtsops.models.data.data import SPLITS, Data
from gtsops.models.data.preprocessing import Preprocessing
from gtsops.models.data.samples import Sample
from gtsops.models.data.shapes import shape_readers

CUPS = "cups"

_VALIDATION_CUPS, _TEST_CUPS = 600, 1000
_CUP_POINTS = 1000
_HANDLE_POINTS = 50
_HANDLE_RADII = (0.1, 0.3)
_HANDLE_NOISE = 0.01
# The least and greatest full lengths of the two axes.
_ELLIPSE_AXES = ((0.8, 0.2), (2.8, 1.0))
_RECTANGLE_AXES = ((0.4, 0.2), (3.4, 1.5))


def generate_cup(seed: tuple[int, ...], *, is_ellipse: bool, has_handle: bool) -> PointData:
    """The body's points, then the handle's, whose two ends touch a long side of the body."""
    generator = np.random.default_rng(seed)
    axes = generator.uniform(*(_ELLIPSE_AXES if is_ellipse else _RECTANGLE_AXES))
    minor, major = np.sort(axes) / 2
    count = _CUP_POINTS - _HANDLE_POINTS * has_handle
    # Points are complex numbers until the end.
    if is_ellipse:
        unit = np.sqrt(generator.random(count)) * np.exp(2j * np.pi * generator.random(count))
    else:
        unit = generator.uniform(-1, 1, count) + 1j * generator.uniform(-1, 1, count)
    points = major * unit.real + 1j * minor * unit.imag
    if has_handle:
        radius = min(generator.uniform(*_HANDLE_RADII), major)
        height = minor * np.sqrt(1 - (radius / major) ** 2) if is_ellipse else minor
        arc = 1j * height + radius * np.exp(1j * np.pi * generator.random(_HANDLE_POINTS))
        noise = generator.normal(0, _HANDLE_NOISE, (_HANDLE_POINTS, 2)) @ np.array([1, 1j])
        points = np.concatenate([points, arc + noise])
    points *= np.exp(2j * np.pi * generator.random())
    return PointData(np.column_stack([points.real, points.imag, np.zeros(_CUP_POINTS)]))


def open_cups(*, num_points: int = _CUP_POINTS, train_cups: int = 4000, seed: int) -> Data:
    """The paper trains on 280 cups."""
    if train_cups < 2:
        raise ValueError(f"train_cups must be at least 2; got {train_cups}")
    counts = (train_cups, _VALIDATION_CUPS, _TEST_CUPS)

    def cup(split: int, index: int) -> Sample:
        kind = {"has_handle": index % 2 == 1, "is_ellipse": index % 4 >= 2}
        return Sample(
            f"cup {index}", partial(generate_cup, (seed, split, index), **kind), index % 2
        )

    splits = {
        name: [cup(split, index) for index in range(counts[split])]
        for split, name in enumerate(SPLITS)
    }
    # All cups share one unit of length, and a handle's size in it is what tells it from a gap.
    preprocessing = Preprocessing("classify", num_points, unit_ball=False)
    readers = shape_readers(splits, preprocessing, seed)
    return Data(CUPS, preprocessing, ["no handle", "handle"], readers)
