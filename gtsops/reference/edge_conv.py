"""EdgeConv on a list of all the valid edges."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from gtsops._arguments import Lengths
from gtsops.reference.clouds import clouds_in


def edge_conv(
    features: Tensor,
    index: Tensor,
    layers: Iterable[nn.Module],
    *,
    lengths: Lengths = None,
    centre_first: bool = False,
) -> Tensor:
    """`layers` are those of a Conv2d network. A group norm sees each cloud's edges apart."""
    flat, listed = features.flatten(0, -2), index.flatten(0, -2)
    rows, owner = torch.full_like(listed, -1), listed.new_zeros(len(listed))
    for number, cloud in enumerate(clouds_in(features.shape[:-1], lengths)):
        own = listed[cloud.rows]
        rows[cloud.rows] = own.where(own < 0, own - cloud.base + cloud.rows.start)
        owner[cloud.rows] = number
    centre, slot = (rows >= 0).nonzero(as_tuple=True)
    halves = flat[rows[centre, slot]] - flat[centre], flat[centre]
    edges = torch.cat(halves[::-1] if centre_first else halves, 1).T[None, ..., None]

    for layer in layers:
        if isinstance(layer, nn.GroupNorm):
            parts = edges.split(owner[centre].bincount().tolist(), 2)
            edges = torch.cat([layer(part) for part in parts if part.numel()], 2)
        else:
            edges = layer(edges)

    table = edges.new_full((*rows.shape, edges.shape[1]), -torch.inf)
    most = table.index_put((centre, slot), edges[0, ..., 0].T).max(1).values
    return most.where((rows >= 0).any(1, keepdim=True), 0).view(*features.shape[:-1], -1)
