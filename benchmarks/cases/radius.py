"""Capped radius search, in both orders, against matrix products and k-d trees."""

from functools import partial

import torch
from torch import Tensor

import gtsops
from gtsops import reference
from gtsops.benchmarks import rivals
from gtsops.benchmarks.baselines import sampling as baseline
from gtsops.benchmarks.case import Case, CaseTable, Contender, Kind
from gtsops.benchmarks.cases.knn import describe_search
from gtsops.benchmarks.checks import RowSample, require, require_distinct, rounding_allowance
from gtsops.benchmarks.inputs import Clouds
from gtsops.benchmarks.pairs import TOO_MANY_PAIRS, can_score_all_pairs

# A search that lists whole balls is left out if they hold more points than this, on average.
_MOST_IN_A_WHOLE_BALL = 512


class BallCheck:
    def __init__(
        self, points: Tensor, radius: float, k: int, order: str, query: Tensor | None = None
    ) -> None:
        self._sample, self._k = RowSample.of(points, query), k
        self._twin = partial(reference.radius_neighbors, radius=radius, k=k, order=order)
        centres = self._sample.centres.double()
        sq_distance = torch.cdist(centres, self._sample.points.double()).square()
        excess, allowance = sq_distance - radius**2, rounding_allowance(centres, sq_distance)
        self._may_be_inside, self.sizes = excess <= allowance, (excess < -allowance).sum(-1)

    def exact(self, neighbors: tuple[Tensor, Tensor]) -> None:
        self._sample.require_same(neighbors, self._sample.search(self._twin))

    def up_to_choice(self, index: Tensor) -> None:
        """Up to rounding, each row lists only points of its ball, and as many as it can."""
        index = self._sample.take(index)
        index = index.where((index >= 0) & (index < self._sample.points.shape[1]), -1)
        require_distinct(index)
        inside = self._may_be_inside.gather(-1, index.clamp(min=0))
        require(inside | (index < 0), "a neighbour is outside the ball")
        require((index >= 0).sum(-1) >= self.sizes.clamp(max=self._k), "a row lacks neighbours")


def search(
    clouds: Clouds, radius: float, k: int, order: str = "distance", query: Tensor | None = None
) -> Case:
    points, source = clouds
    check = BallCheck(points, radius, k, order, query)

    ours = partial(gtsops.radius_neighbors, points, radius, k, query, order=order)
    contenders = [Contender("gtsops", Kind.OURS, ours, check.exact)]
    whole_balls = bool(check.sizes.double().mean() <= _MOST_IN_A_WHOLE_BALL)
    searches, notes = rivals.radius_searches(points, k, radius, query, whole_balls=whole_balls)
    if order == "index":
        name, form = "PyTorch matmul + cumsum", baseline.lowest_in_ball
        # The k-d trees have no such order.
        searches = {name: search for name, search in searches.items() if not search.on_host}
    else:
        name, form = "PyTorch matmul + topk", baseline.nearest_in_ball
    if can_score_all_pairs(points, query):
        plain = partial(form, points, points if query is None else query, radius, k)
        contenders.append(Contender(name, Kind.PYTORCH, plain, check.up_to_choice))
    else:
        notes.append(TOO_MANY_PAIRS)
    contenders += [search.contender(name, check.up_to_choice) for name, search in searches.items()]
    title = f"Radius search by {order}, {describe_search(points, query)}, radius {radius}, k {k}"
    return Case(title, source, contenders, notes)


# The first level of PointNet++.
CASES: CaseTable = {
    "radius-nearest": lambda inputs: search(inputs.small_clouds, 0.2, 32),
    "radius-lowest": lambda inputs: search(inputs.small_clouds, 0.2, 32, "index"),
}
