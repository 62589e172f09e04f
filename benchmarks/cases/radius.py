"""Capped radius search, in both orders, against matrix products and k-d trees."""

from functools import partial

import torch
from torch import Tensor

import gtsops
from gtsops import reference
from gtsops.benchmarks import rivals
from gtsops.benchmarks.baselines import sampling as baseline
from gtsops.benchmarks.case import Case, CaseTable, Contender, Kind, describe_shape
from gtsops.benchmarks.checks import RowSample, require, require_distinct, rounding_allowance
from gtsops.benchmarks.inputs import Inputs

# The first level of PointNet++.
RADIUS = 0.2
K = 32


def require_full_balls(sample: RowSample, index: Tensor) -> None:
    """Up to rounding, each row lists only points of its ball, and as many as it can."""
    index, points = sample.take(index), sample.points.double()
    index = index.where((index >= 0) & (index < points.shape[1]), -1)
    require_distinct(index)
    centres = points[:, sample.rows]
    sq_distance = torch.cdist(centres, points).square()
    excess, allowance = sq_distance - RADIUS**2, rounding_allowance(centres, sq_distance)
    inside = (excess <= allowance).gather(-1, index.clamp(min=0))
    require(inside | (index < 0), "a neighbour is outside the ball")
    least = (excess < -allowance).sum(-1).clamp(max=K)
    require((index >= 0).sum(-1) >= least, "a row is missing neighbours")


def _case(inputs: Inputs, order: str) -> Case:
    points, source = inputs.small_clouds
    sample = RowSample.of(points)
    twin = sample.search(
        lambda cloud, rows: reference.radius_neighbors(cloud, RADIUS, K, order=order, rows=rows)
    )
    loosely = partial(require_full_balls, sample)

    def check_rival(search: rivals.RivalSearch, result: object) -> None:
        loosely(search.to_index(result))

    ours = partial(gtsops.radius_neighbors, points, RADIUS, K, order=order)
    searches, notes = rivals.radius_searches(points, K, RADIUS)
    if order == "index":
        name, form = "PyTorch matmul + cumsum", baseline.lowest_in_ball
        # The k-d trees have no such order.
        searches = {name: search for name, search in searches.items() if not search.on_host}
    else:
        name, form = "PyTorch matmul + topk", baseline.nearest_in_ball
    contenders = [
        Contender("gtsops", Kind.OURS, ours, lambda result: sample.require_same(result, twin)),
        Contender(name, Kind.PYTORCH, partial(form, points, RADIUS, K), loosely),
    ] + [
        Contender(name, Kind.RIVAL, search.run, partial(check_rival, search), search.on_host)
        for name, search in searches.items()
    ]
    title = f"Radius search by {order}, {describe_shape(points.shape)}, radius {RADIUS}, k {K}"
    return Case(title, source, contenders, notes)


CASES: CaseTable = {
    "radius-nearest": partial(_case, order="distance"),
    "radius-lowest": partial(_case, order="index"),
}
