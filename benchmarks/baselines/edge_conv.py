"""EdgeConv as DGCNN has it, and with its first product moved before the gather."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def gather(features: Tensor, index: Tensor) -> Tensor:
    batch, count, channels = features.shape
    starts = torch.arange(batch, device=index.device)[:, None, None] * count
    rows = features.reshape(-1, channels).index_select(0, (index + starts).flatten())
    return rows.view(*index.shape, channels)


def dgcnn(block: nn.Sequential, features: Tensor, index: Tensor) -> Tensor:
    """(B, N, C) to (B, N, out). The edges are channels last, which is the faster layout."""
    centres = features[:, :, None].expand(*index.shape, -1)
    edges = torch.cat((gather(features, index) - centres, centres), -1)
    out: Tensor = block(edges.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
    return out.max(2).values


def reordered(block: nn.Sequential, features: Tensor, index: Tensor) -> Tensor:
    first, *rest = block
    assert isinstance(first, nn.Conv2d)
    for_offset, for_centre = first.weight.chunk(2, 1)
    image = features[:, :, None].permute(0, 3, 1, 2)
    theirs = F.conv2d(image, for_offset).permute(0, 2, 3, 1).squeeze(2)
    own = F.conv2d(image, for_centre - for_offset, first.bias)
    edges = gather(theirs, index).permute(0, 3, 1, 2) + own
    for layer in rest[:-1]:
        edges = layer(edges)
    # The last activation rises, so it can follow the maximum.
    out: Tensor = rest[-1](edges.permute(0, 2, 3, 1).max(2).values)
    return out
