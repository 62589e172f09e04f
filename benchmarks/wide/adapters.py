"""The functions of `gtsops.compat`, against the rivals of the operator that each one wraps."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

import gtsops
from gtsops.benchmarks import rivals
from gtsops.benchmarks.baselines import sampling as baseline
from gtsops.benchmarks.baselines.networks import plain_dgcnn
from gtsops.benchmarks.case import Case, Contender, Kind, describe_shape
from gtsops.benchmarks.cases import farthest, knn, radius
from gtsops.benchmarks.cases.aggregation import linear_case
from gtsops.benchmarks.inputs import Clouds
from gtsops.compat import dgcnn, pointnet2, pointops, pytorch3d, torch_cluster


def _through(
    adapter: str, case: Case, run: Callable[[], Any], check: Callable[[Any], float | None]
) -> Case:
    others = [each for each in case.contenders if each.kind is not Kind.OURS]
    ours = Contender("gtsops", Kind.OURS, run, check)
    return replace(case, title=f"{case.title}, as {adapter}", contenders=[ours, *others])


def knn_graph(clouds: Clouds, k: int) -> Case:
    points = clouds.points
    (rows, batch), check = rivals.pack(points), knn.KnnCheck(points, k)
    return _through(
        "torch_cluster.knn_graph",
        knn.search(clouds, k),
        partial(torch_cluster.knn_graph, rows, k, batch, loop=True),
        lambda edges: check.up_to_rounding(rivals.edges_to_index(edges.flip(0), points, points, k)),
    )


def radius_graph(clouds: Clouds, reach: float, k: int) -> Case:
    points = clouds.points
    (rows, batch), check = rivals.pack(points), radius.BallCheck(points, reach, k, "index")
    return _through(
        "torch_cluster.radius_graph",
        radius.search(clouds, reach, k, "index"),
        partial(torch_cluster.radius_graph, rows, reach, batch, True, k),
        lambda edges: check.up_to_choice(rivals.edges_to_index(edges.flip(0), points, points, k)),
    )


def fps(clouds: Clouds) -> Case:
    points, count = clouds.points, clouds.points.shape[1] // 4
    run = partial(torch_cluster.fps, *rivals.pack(points), 0.25, random_start=False)
    check = partial(farthest.require_covering, points, count)
    return _through("torch_cluster.fps", farthest.sampling(clouds, count), run, check)


def knn_points(clouds: Clouds, k: int, query: Tensor) -> Case:
    check = knn.KnnCheck(clouds.points, k, query)
    return _through(
        "pytorch3d.ops.knn_points",
        knn.search(clouds, k, query),
        partial(pytorch3d.knn_points, query, clouds.points, K=k),
        lambda found: check.exact((found.idx, found.dists)),
    )


def knn_query(clouds: Clouds, k: int) -> Case:
    points = clouds.points
    (rows, batch), check = rivals.pack(points), knn.KnnCheck(points, k)
    return _through(
        "pointops.knn_query",
        knn.search(clouds, k),
        partial(pointops.knn_query, k, rows, pointops.batch2offset(batch)),
        lambda found: check.up_to_rounding(found[0].view(len(points), -1, k) % points.shape[1]),
    )


def ball_query(clouds: Clouds, reach: float, k: int, query: Tensor) -> Case:
    check = radius.BallCheck(clouds.points, reach, k, "index", query)

    def check_filled(index: Tensor) -> None:
        repeats = index.diff(prepend=index[..., :1] - 1).cummin(-1).values <= 0
        check.up_to_choice(index.long().masked_fill(repeats, -1))

    return _through(
        "pointnet2.ball_query",
        radius.search(clouds, reach, k, "index", query),
        partial(pointnet2.ball_query, reach, k, clouds.points, query),
        check_filled,
    )


def _gather(features: Tensor, index: Tensor) -> Tensor:
    """(B, C, N) at (B, M, k), as (B, C, M, k)."""
    flat = index.flatten(1).long()[:, None].expand(-1, features.shape[1], -1)
    return torch.unflatten(features.gather(2, flat), 2, index.shape[1:])


def _channels_first(
    adapter: Callable[..., Tensor],
    forms: dict[str, Callable[..., Tensor]],
    clouds: Clouds,
    channels: int,
    *others: Tensor,
    searches: bool = False,
) -> Case:
    """The first of `forms` is the twin."""
    batch, count, _ = clouds.points.shape
    arguments = clouds.random(batch, channels, count, seed=0), *others
    title = f"{adapter.__name__} {{}}, {describe_shape(clouds.points.shape)}, C {channels}"
    operators = adapter, next(iter(forms.values()))
    return linear_case(title, clouds, operators, forms, arguments, searches=searches)


def grouping_operation(clouds: Clouds, channels: int, k: int) -> Case:
    def by_rows(features: Tensor, index: Tensor) -> Tensor:
        return baseline.group(features.mT.contiguous(), index).permute(0, 3, 1, 2).contiguous()

    index = gtsops.knn(clouds.points, k, clouds.points[:, ::4]).index.int()
    forms: dict[str, Callable[..., Tensor]] = {"gather": _gather, "index_select": by_rows}
    return _channels_first(pointnet2.grouping_operation, forms, clouds, channels, index)


def three_interpolate(clouds: Clouds, channels: int, query: Tensor) -> Case:
    def by_gather(features: Tensor, index: Tensor, weights: Tensor) -> Tensor:
        return (_gather(features, index.mT) * weights.mT[:, None]).sum(2)

    def by_bag(features: Tensor, index: Tensor, weights: Tensor) -> Tensor:
        return baseline.weighted_sum(features.mT.contiguous(), index, weights).mT.contiguous()

    distance, index = pointnet2.three_nn(query, clouds.points)
    forms: dict[str, Callable[..., Tensor]] = {"gather": by_gather, "embedding_bag": by_bag}
    weights = torch.softmax(-distance, -1)
    return _channels_first(pointnet2.three_interpolate, forms, clouds, channels, index, weights)


def graph_feature(clouds: Clouds, channels: int) -> Case:
    def get_graph_feature(features: Tensor) -> Tensor:
        return dgcnn.get_graph_feature(features, 10)

    def twin(features: Tensor) -> Tensor:
        return plain_dgcnn.get_graph_feature(features.double(), 10)

    forms = {"topk + index_select": partial(plain_dgcnn.get_graph_feature, k=10)}
    batch, count, _ = clouds.points.shape
    title = f"get_graph_feature {{}}, {describe_shape(clouds.points.shape)}, C {channels}"
    features = clouds.random(batch, channels, count, seed=0)
    return linear_case(title, clouds, (get_graph_feature, twin), forms, [features], searches=True)
