"""The colours of labels, alike in files and pictures."""

import colorsys

import numpy as np

from gtsops.io.point_data import Array

_GOLDEN_TURN = 0.618034  # keeps successive hues far apart
_GREY = (128, 128, 128)


def palette(classes: int) -> Array:
    """A uint8 colour for each label, and a last row of grey, which -1 selects."""
    shades = [
        colorsys.hsv_to_rgb(label * _GOLDEN_TURN % 1, 0.75, (240, 190, 140)[label % 3])
        for label in range(classes)
    ]
    return np.array([*shades, _GREY]).round().astype(np.uint8)
