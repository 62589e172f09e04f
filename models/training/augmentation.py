"""Random changes to training clouds."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Augmentation:
    """Draws from torch's generator. The default changes nothing.

    Attributes:
        scale: Each axis of each cloud is scaled by a uniform factor from 1 / scale to scale.
        shift: Each cloud moves by up to this much along each axis.
        jitter: The standard deviation of the noise on each coordinate.
    """

    scale: float = 1.0
    shift: float = 0.0
    jitter: float = 0.0

    def __call__(self, points: Tensor) -> Tensor:
        each_axis = (len(points), 1, points.shape[-1])
        factor = points.new_empty(each_axis).uniform_(1 / self.scale, self.scale)
        offset = points.new_empty(each_axis).uniform_(-self.shift, self.shift)
        return points * factor + offset + self.jitter * torch.randn_like(points)
