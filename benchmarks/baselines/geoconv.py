"""GeoConv aggregation, with gradients for the features."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from gtsops.benchmarks.baselines.knn import tile_pairs


def aggregate_edge_list(
    features: Tensor, points: Tensor, radius: float, plateau: bool = False
) -> Tensor:
    """(B, N, 6, C) features to (B, N, C), by embedding_bag over the pairs in range."""
    output: Tensor = _EdgeListAggregate.apply(features, points, radius, plateau)
    return output


def aggregate_dense(features: Tensor, points: Tensor, radius: float) -> Tensor:
    """The same by dense matrix products: more arithmetic, but no waiting for an edge count."""
    coordinates = points.permute(2, 0, 1).contiguous()
    offsets = coordinates[:, :, None, :] - coordinates[:, :, :, None]
    shares, weight = _axis_shares(offsets, radius)
    # j is on the plus side of i just when i is on the minus side of j.
    plus_side = shares.mul_(offsets.gt_(0))
    plus, minus = features.unflatten(2, (3, 2)).permute(3, 2, 0, 1, 4)
    total: Tensor = (plus_side @ plus + plus_side.mT @ minus).sum(0)
    return total * _reciprocal_or_zero(weight.sum(-1, keepdim=True))


class _Edges(NamedTuple):
    """Pairs in range, sorted by centre. Rows count across the clouds of one tile."""

    starts: Tensor  # (rows,) each centre's first edge
    neighbor: Tensor  # (E,)
    is_minus: Tensor  # (3, E) the neighbour is on the minus side of that axis
    shares: Tensor  # (3, E)
    scale: Tensor  # (rows, 1) 1 / Z


class _EdgeListAggregate(torch.autograd.Function):
    """The ball is symmetric, so the backward pass gathers too; autograd's scatter is far slower."""

    @staticmethod
    def forward(ctx: Any, features: Tensor, points: Tensor, radius: float, plateau: bool) -> Tensor:
        ctx.step = max(tile_pairs(points.device) // points.shape[1] ** 2, 1)
        ctx.tiles = []
        output = torch.empty_like(features[:, :, 0])
        half_axes = torch.arange(0, 6, 2, device=points.device)[:, None]
        for clouds, slices, out in zip(
            *(x.split(ctx.step) for x in (points, features, output)), strict=True
        ):
            edges = _find_edges(clouds, radius, plateau)
            ctx.tiles.append(edges)
            table = slices.detach().flatten(0, 2)
            rows = half_axes.add(edges.neighbor, alpha=6).add_(edges.is_minus)
            x, y, z = (_bags(table, rows[a], edges.starts, edges.shares[a]) for a in range(3))
            torch.mul(x.add_(y).add_(z), edges.scale, out=out.flatten(0, 1))
        return output

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        batch, count, channels = gradient.shape
        result = gradient.new_empty(batch, count, 6, channels)
        for edges, incoming, out in zip(
            ctx.tiles, gradient.split(ctx.step), result.split(ctx.step), strict=True
        ):
            table = incoming.flatten(0, 1) * edges.scale
            seen_as_plus = edges.shares * edges.is_minus
            sides = (seen_as_plus, edges.shares - seen_as_plus)
            slices = [
                _bags(table, edges.neighbor, edges.starts, side[axis])
                for axis in range(3)
                for side in sides
            ]
            torch.stack(slices, 1, out=out.flatten(0, 1))
        return result, None, None, None


def _find_edges(points: Tensor, radius: float, plateau: bool) -> _Edges:
    batch, count, _ = points.shape
    # The product's rounding only moves pairs at the rim, where the weight is zero.
    norms = points.square().sum(-1)
    scores = torch.baddbmm(norms[:, None], points, points.mT, alpha=-2)
    in_range = scores < (radius**2 - norms)[:, :, None]
    centre, neighbor = in_range.flatten(0, 1).nonzero().T.contiguous()
    if batch > 1:
        neighbor += centre // count * count
    coordinates = points.flatten(0, 1).T.contiguous()
    offsets = coordinates.gather(1, neighbor.expand(3, -1))
    offsets -= coordinates.gather(1, centre.expand(3, -1))
    shares, weight = (_plateau_shares if plateau else _axis_shares)(offsets, radius)
    bounds = torch.searchsorted(centre, torch.arange(batch * count + 1, device=points.device))
    total = torch.segment_reduce(weight, "sum", offsets=bounds, unsafe=True) + plateau
    return _Edges(bounds[:-1], neighbor, offsets < 0, shares, _reciprocal_or_zero(total)[:, None])


def _axis_shares(offsets: Tensor, radius: float) -> tuple[Tensor, Tensor]:
    """For (3, ...) offsets: w times each axis's squared cosine, and w itself."""
    squares = offsets.square()
    sq_length = squares.sum(0)
    weight = sq_length.sqrt().sub_(radius).clamp_(max=0).square_().mul_(sq_length.sign())
    return squares.mul_((weight / sq_length).nan_to_num_()), weight


def _plateau_shares(offsets: Tensor, radius: float) -> tuple[Tensor, Tensor]:
    sq_length = offsets.square().sum(0)
    weight = (radius**2 - sq_length).div_(0.75 * radius**2).clamp_(0, 1).mul_(sq_length.sign())
    return offsets.abs().mul_((weight * sq_length.rsqrt()).nan_to_num_()), weight


def _bags(table: Tensor, rows: Tensor, starts: Tensor, weights: Tensor) -> Tensor:
    return embedding_bag(rows, table, starts, mode="sum", per_sample_weights=weights)


def _reciprocal_or_zero(total: Tensor) -> Tensor:
    return total.reciprocal().nan_to_num_(posinf=0)
