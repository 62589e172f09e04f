"""The quickest way that torch has to apply a linear map to every point."""

import torch
import torch.nn.functional as F
from torch import Tensor

# Below this many multiplications, a convolution's set-up costs more than it saves.
_LEAST_WORK = 1 << 24


def linear(features: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """As `F.linear`. On a CPU that calls BLAS, which may take twice as long as a convolution."""
    eager_cpu = features.is_cpu and not torch.compiler.is_compiling()
    fits = features.dtype == weight.dtype == torch.float32 and features.shape[-1] == weight.shape[1]
    if not eager_cpu or not fits or features.numel() * len(weight) < _LEAST_WORK:
        return F.linear(features, weight, bias)
    image = features.reshape(1, -1, 1, features.shape[-1]).permute(0, 3, 1, 2)
    out = F.conv2d(image, weight[..., None, None], bias)
    return out.permute(0, 2, 3, 1).view(*features.shape[:-1], -1)
