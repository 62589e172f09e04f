"""The quickest way that torch has to apply a linear map to every point."""

import math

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
    out = F.conv2d(_image(features), weight[..., None, None], bias)
    return out.permute(0, 2, 3, 1).reshape(*features.shape[:-1], -1)


def gram(features: Tensor) -> Tensor:
    """The sum of each row's outer product with itself, as a convolution's weight gradient."""
    image, channels = _image(features), features.shape[-1]
    product: Tensor = torch.nn.grad.conv2d_weight(image, (channels, channels, 1, 1), image)
    return product.flatten(1)


def _image(features: Tensor) -> Tensor:
    """Channels last. On one thread, torch turns a batch of under 16 images back over to BLAS."""
    rows = features.flatten(0, -2)
    return rows.reshape(math.gcd(len(rows), 16), -1, 1, rows.shape[1]).permute(0, 3, 1, 2)
