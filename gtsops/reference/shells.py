"""Shell-linear, a shell at a time."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from gtsops._arguments import Lengths, widen
from gtsops._shells import scaled_boundary
from gtsops.reference.clouds import clouds_in, sq_length


def shell_linear(
    features: Tensor,
    points: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    lengths: Lengths = None,
    boundaries: Sequence[float] = (0.5,),
) -> Tensor:
    flat = widen(points).flatten(0, -2)
    shell = torch.full((len(flat),), -1, device=points.device)
    for cloud in clouds_in(points.shape[:-1], lengths):
        shell[cloud.rows] = torch.where(flat[cloud.rows].isfinite().all(-1), 0, -1)
    for boundary in boundaries:
        scale, radius = scaled_boundary(boundary, flat.dtype)
        shell += (shell >= 0) & (sq_length(flat * scale) >= flat.new_tensor(radius).square())

    out = features.new_zeros((len(flat), weight.shape[1]))
    for number in range(len(weight)):
        own_bias = None if bias is None else bias.expand(weight.shape[:2])[number]
        values = F.linear(features.flatten(0, -2)[shell == number], weight[number], own_bias)
        out = out.to(values.dtype).index_put((shell == number,), values)
    return out.view(*points.shape[:-1], weight.shape[1])
