"""The wide sweep: the main suite's jobs on other sizes, kinds and types of input."""

from collections.abc import Callable
from typing import Any

from torch import bfloat16, float16, float64

from gtsops.benchmarks.case import Case, CaseTable
from gtsops.benchmarks.cases import (
    aggregation,
    chamfer,
    edge_conv,
    farthest,
    geoconv,
    geometry,
    knn,
    log_polar,
    mesh_neighbors,
    persistence,
    ported,
    radius,
    spherical_geoconv,
    steps,
    surface,
)
from gtsops.benchmarks.inputs import Inputs, Shape
from gtsops.benchmarks.wide import adapters, commands, uneven

_AWKWARD = ("filled", "sorted", "grid", "flat", "line", "clustered", "outliers", "sweep")
_QUERY_NOISE = 0.01


def _on(
    build: Callable[..., Case],
    shape: Shape,
    *options: Any,
    queries: int = 0,
    shift: float = 0,
    **more: Any,
) -> Callable[[Inputs], Case]:
    """`queries` are noisy copies of that many of the points, moved by `shift` along each axis."""

    def case(inputs: Inputs) -> Case:
        clouds = inputs.generate(shape)
        if not queries:
            return build(clouds, *options, **more)
        batch, count, dims = clouds.points.shape
        wanted = min(queries, inputs.sizes.points) if inputs.sizes.is_tiny else queries
        near = clouds.points.repeat(1, -(-wanted // count), 1)[:, :wanted]
        query = near + shift + _QUERY_NOISE * clouds.random(batch, wanted, dims, seed=inputs.seed)
        return build(clouds, *options, query=query, **more)

    return case


def _compiled_too(shape: Shape, widths: list[int]) -> Callable[[Inputs], Case]:
    return lambda inputs: edge_conv.layer(
        inputs.generate(shape), widths, 16, edge_conv.every_form(inputs)[1:]
    )


_KNN: CaseTable = {
    "1x16": _on(knn.search, Shape(1, 16), 4),
    "1x80": _on(knn.search, Shape(1, 80), 8),
    "1x300": _on(knn.search, Shape(1, 300), 16),
    "1x1500": _on(knn.search, Shape(1, 1500), 24),
    "4096x16": _on(knn.search, Shape(4096, 16), 5),
    "1000x90": _on(knn.search, Shape(1000, 90), 10),
    "7x5000": _on(knn.search, Shape(7, 5000), 30),
    "100k": _on(knn.search, Shape(1, 100_000), 16),
    "1m": _on(knn.search, Shape(1, 1_000_000), 16),
    "uneven": uneven.nearest,
    "uneven-queries": uneven.queried,
    "k1": _on(knn.search, Shape(8, 3000), 1, queries=3000),
    "k3": _on(knn.search, Shape(8, 3000), 3),
    "k100": _on(knn.search, Shape(4, 3000), 100),
    "k512": _on(knn.search, Shape(2, 3000), 512),
    "k512-of-600": _on(knn.search, Shape(4, 600), 512),
    "k512-large": _on(knn.search, Shape(1, 50_000), 512, queries=4000),
    **{f"d{d}": _on(knn.search, Shape(8, 1500, dims=d), 12) for d in (2, 6, 9, 64)},
    **{f"d{d}-large": _on(knn.search, Shape(1, 60_000, dims=d), 12) for d in (2, 6, 9)},
    **{f"d{d}-filled": _on(knn.search, Shape(1, 9000, "filled", d), 12) for d in (6, 9, 64)},
    "d64-large": _on(knn.search, Shape(1, 20_000, dims=64), 12),
    "d64-tiny": _on(knn.search, Shape(1, 50, dims=64), 8),
    "d64-many": _on(knn.search, Shape(1000, 40, dims=64), 8),
    "d64-k300": _on(knn.search, Shape(2, 1500, dims=64), 300),
    **{
        f"d64-{kind}": _on(knn.search, Shape(4, 1200, kind, 64), 12)
        for kind in ("clustered", "duplicate", "outliers")
    },
    "d512": _on(knn.search, Shape(4, 900, dims=512), 12),
    "d512-filled": _on(knn.search, Shape(2, 1500, "filled", 512), 40),
    **{kind: _on(knn.search, Shape(1, 40_000, kind), 14) for kind in _AWKWARD},
    "duplicate": _on(knn.search, Shape(2, 3000, "duplicate"), 14),
    **{f"query-{m}": _on(knn.search, Shape(1, 300_000), 8, queries=m) for m in (1, 20, 300, 5000)},
    "query-d64-1": _on(knn.search, Shape(1, 50_000, dims=64), 8, queries=1),
    "query-d64-50": _on(knn.search, Shape(1, 50_000, dims=64), 8, queries=50),
    "query-far": _on(knn.search, Shape(1, 30_000), 8, queries=10_000, shift=5),
    "query-many": _on(knn.search, Shape(1, 24), 1, queries=300_000),
    "query-batch": _on(knn.search, Shape(64, 4000), 8, queries=4),
    "float64": _on(knn.search, Shape(6, 4000, dtype=float64), 18),
    "float64-d64": _on(knn.search, Shape(4, 1200, dims=64, dtype=float64), 18),
    "float16": _on(knn.search, Shape(6, 4000, dtype=float16), 18),
    "bfloat16-d64": _on(knn.search, Shape(4, 1200, dims=64, dtype=bfloat16), 18),
}

_RADIUS: CaseTable = {
    "1x40": _on(radius.search, Shape(1, 40), 0.5, 8),
    "2000x30": _on(radius.search, Shape(2000, 30), 0.5, 8, "index"),
    "200k": _on(radius.search, Shape(1, 200_000, "sweep"), 0.4, 24),
    "uneven": uneven.in_radius,
    "empty-balls": _on(radius.search, Shape(4, 6000), 0.002, 48),
    "huge-ball": _on(radius.search, Shape(2, 2000), 10, 16),
    "huge-ball-index": _on(radius.search, Shape(2, 2000), 10, 16, "index"),
    "k256-index": _on(radius.search, Shape(4, 3000), 0.4, 256, "index", queries=500),
    "sorted-index": _on(radius.search, Shape(1, 8000, "sorted"), 0.15, 24, "index"),
    "duplicate": _on(radius.search, Shape(2, 2000, "duplicate"), 0.1, 16, "index"),
    "query-10": _on(radius.search, Shape(1, 200_000), 0.05, 32, "index", queries=10),
    "d6": _on(radius.search, Shape(4, 3000, dims=6), 0.15, 24),
    "d64-index": _on(radius.search, Shape(4, 1200, "filled", 64), 5.5, 24, "index"),
    "float64": _on(radius.search, Shape(4, 3000, dtype=float64), 0.1, 24),
}

_FARTHEST: CaseTable = {
    "1x32": _on(farthest.sampling, Shape(1, 32), 8),
    "1x700": _on(farthest.sampling, Shape(1, 700), 200),
    "2000x48": _on(farthest.sampling, Shape(2000, 48), 12),
    "100k": _on(farthest.sampling, Shape(1, 100_000), 25_000),
    "1m-few": _on(farthest.sampling, Shape(1, 1_000_000), 24),
    "1m": _on(farthest.sampling, Shape(1, 1_000_000), 4000),
    "200k-120": _on(farthest.sampling, Shape(1, 200_000), 120),
    "uneven": uneven.sampling,
    **{
        kind: _on(farthest.sampling, Shape(2, 20_000, kind), 3000)
        for kind in ("grid", "clustered", "outliers")
    },
    "duplicate": _on(farthest.sampling, Shape(2, 3000, "duplicate"), 300),
    "d6": _on(farthest.sampling, Shape(4, 5000, dims=6), 1000),
    "d64": _on(farthest.sampling, Shape(4, 3000, dims=64), 300),
    "float64": _on(farthest.sampling, Shape(4, 5000, dtype=float64), 1000),
}

_LOG_POLAR: CaseTable = {
    "1x24": _on(log_polar.selection, Shape(1, 24), 4),
    "500x60": _on(log_polar.selection, Shape(500, 60), 8),
    "k1": _on(log_polar.selection, Shape(4, 2500), 1),
    "k64": _on(log_polar.selection, Shape(1, 1500), 64),
    "100k": _on(log_polar.beside_knn, Shape(1, 100_000), 12),
    **{
        kind: _on(log_polar.selection, Shape(1, 2000, kind), 12)
        for kind in ("grid", "line", "clustered", "duplicate")
    },
    **{f"d{d}": _on(log_polar.selection, Shape(2, 900, dims=d), 12) for d in (2, 9, 64)},
    "float64": _on(log_polar.selection, Shape(2, 2500, dtype=float64), 12),
}

_GEOCONV: CaseTable = {
    "1x24": _on(geoconv.aggregation, Shape(1, 24), 8, 0.6),
    "600x40": _on(geoconv.aggregation, Shape(600, 40), 20, 0.5),
    "c3": _on(geoconv.aggregation, Shape(4, 1500), 3, 0.2),
    "c50": _on(geoconv.aggregation, Shape(4, 1500), 50, 0.2),
    "c200": _on(geoconv.aggregation, Shape(2, 1500), 200, 0.15),
    "10k": _on(geoconv.aggregation, Shape(1, 10_000), 24, 0.05),
    "whole-cloud": _on(geoconv.aggregation, Shape(4, 250), 40, 3),
    "float64": _on(geoconv.aggregation, Shape(2, 1500, dtype=float64), 24, 0.2),
    "bfloat16": _on(geoconv.aggregation, Shape(2, 1500, dtype=bfloat16), 24, 0.2),
    "layer-1x60": _on(spherical_geoconv.layer_step, Shape(1, 60), 12, 20, 0.5),
    "layer": _on(spherical_geoconv.layer_step, Shape(6, 700), 40, 100, 0.25),
}

_AGGREGATION: CaseTable = {
    "group-1x32": _on(aggregation.grouping, Shape(1, 32), 6, 4, False),
    "group-c1": _on(aggregation.grouping, Shape(8, 3000), 1, 12),
    "group-c9": _on(aggregation.grouping, Shape(8, 3000), 9, 12),
    "group-100k": _on(aggregation.grouping, Shape(1, 100_000), 20, 8),
    "group-forward": _on(aggregation.grouping, Shape(4, 1500), 50, 12, False),
    "group-bfloat16": _on(aggregation.grouping, Shape(4, 1500, dtype=bfloat16), 35, 12),
    "reduce-1x32": _on(aggregation.reduction, Shape(1, 32), 6, 4),
    "reduce-c3": _on(aggregation.reduction, Shape(8, 3000), 3, 12),
    "reduce-c131": _on(aggregation.reduction, Shape(4, 1500), 131, 12),
    "reduce-100k": _on(aggregation.reduction, Shape(1, 100_000), 24, 10),
    "reduce-k200": _on(aggregation.reduction, Shape(2, 1000), 40, 200),
    "reduce-sum": _on(aggregation.reduction, Shape(6, 2500), 50, 12, "sum"),
    "reduce-sum-forward": _on(aggregation.reduction, Shape(6, 2500), 50, 12, "sum", False),
    "reduce-mean-float64": _on(
        aggregation.reduction, Shape(4, 1500, dtype=float64), 30, 12, "mean"
    ),
    "reduce-float16": _on(
        aggregation.reduction, Shape(4, 1500, dtype=float16), 50, 12, "max", False
    ),
    "interpolate-1x64": _on(aggregation.interpolation, Shape(1, 64), 10),
    "interpolate-c250": _on(aggregation.interpolation, Shape(4, 600), 250),
    "interpolate-forward": _on(aggregation.interpolation, Shape(1, 4000), 13, False),
    "chamfer-1x50": _on(chamfer.loss, Shape(1, 50)),
    "chamfer-500x60": _on(chamfer.loss, Shape(500, 60)),
    "chamfer-80k": _on(chamfer.loss, Shape(1, 80_000)),
    "chamfer-few": _on(chamfer.loss, Shape(1, 200_000), queries=30),
    "chamfer-far": _on(chamfer.loss, Shape(2, 6000), queries=6000, shift=2),
}

_EDGE_CONV: CaseTable = {
    "1x40": _on(edge_conv.layer, Shape(1, 40), [6, 10], 5),
    "1x300-inference": _on(edge_conv.layer, Shape(1, 300), [20, 40], 8, training=False),
    "c3": _on(edge_conv.layer, Shape(6, 1500), [3, 50], 12),
    "c67": _on(edge_conv.layer, Shape(4, 1500), [67, 100], 12),
    "500x30": _on(edge_conv.layer, Shape(500, 30), [20, 40], 8),
    "30k": _on(edge_conv.layer, Shape(1, 30_000), [20, 40], 8),
    "inference": _on(edge_conv.layer, Shape(4, 1500), [67, 100], 12, training=False),
    "float64": _on(edge_conv.layer, Shape(2, 1500, dtype=float64), [20, 40], 12),
    "bfloat16": _on(edge_conv.layer, Shape(4, 1500, dtype=bfloat16), [40, 72], 12),
    "two-1x100": _on(edge_conv.layer, Shape(1, 100), [6, 20, 20], 8),
    "two": _compiled_too(Shape(4, 1500), [9, 40, 72]),
    "two-inference": _on(edge_conv.layer, Shape(4, 1500), [9, 40, 72], 16, training=False),
    "three": _on(edge_conv.layer, Shape(4, 700), [9, 32, 32, 72], 16),
}

_SHAPE_AND_TOPOLOGY: CaseTable = {
    "normals-1x60": _on(geometry.normals, Shape(1, 60), 10),
    "normals-30k": _on(geometry.normals, Shape(1, 30_000), 40),
    "descriptor-1x100": _on(geometry.descriptors, Shape(1, 100), 12),
    "descriptor-20k": _on(geometry.descriptors, Shape(1, 20_000), 30),
    "adaptive": _on(geometry.adaptive, Shape(2, 2500), 24),
    "mesh-neighbors-1x100": _on(mesh_neighbors.neighborhoods, Shape(1, 100), 6),
    "mesh-neighbors-k48": _on(mesh_neighbors.neighborhoods, Shape(2, 1500), 48),
    "surface-1x4000": _on(surface.reconstruction, Shape(1, 4000)),
    "rips-20x40": _on(persistence.rips, Shape(20, 40), 20, 1, ["redzed-tda", "Ripser"]),
    "rips-1x1500": _on(persistence.rips, Shape(1, 1500), 1, 1, ["redzed-tda"]),
}

_ADAPTERS: CaseTable = {
    "knn-graph-1x100": _on(adapters.knn_graph, Shape(1, 100), 6),
    "knn-graph": _on(adapters.knn_graph, Shape(12, 1700), 14),
    "radius-graph-1x100": _on(adapters.radius_graph, Shape(1, 100), 0.4, 12),
    "radius-graph": _on(adapters.radius_graph, Shape(12, 1700), 0.12, 24),
    "fps-1x100": _on(adapters.fps, Shape(1, 100)),
    "fps": _on(adapters.fps, Shape(12, 1700)),
    "knn-points-1x100": _on(adapters.knn_points, Shape(1, 100), 6, queries=50),
    "knn-points": _on(adapters.knn_points, Shape(12, 1700), 6, queries=900),
    "knn-query": _on(adapters.knn_query, Shape(3, 9000), 8),
    "ball-query": _on(adapters.ball_query, Shape(12, 1700), 0.15, 24, queries=400),
    "grouping": _on(adapters.grouping_operation, Shape(6, 1700), 35, 24),
    "three-interpolate": _on(adapters.three_interpolate, Shape(6, 400), 100, queries=1700),
    "graph-feature": _on(adapters.graph_feature, Shape(4, 700), 24),
}

_NETWORKS: CaseTable = {
    "dgcnn-4x100": _on(steps.dgcnn, Shape(4, 100)),
    "dgcnn-3x1500": _on(steps.dgcnn, Shape(3, 1500)),
    "dgcnn-inference": _on(steps.dgcnn, Shape(1, 1500), False),
    "gts-4x100": _on(steps.gts, Shape(4, 100)),
    "gts-3x1500": _on(steps.gts, Shape(3, 1500)),
    "gts-inference": _on(steps.gts, Shape(1, 1500), False),
    **{
        f"ported-{name}": _on(ported.training_step, Shape(3, 640), port)
        for name, port in ported.PORTS.items()
    },
    "command-train": _on(commands.train, Shape(10, 300)),
    "command-predict": _on(commands.predict, Shape(6, 600)),
}

CASES: CaseTable = {
    prefix + name: case
    for prefix, table in (
        ("knn-", _KNN),
        ("radius-", _RADIUS),
        ("farthest-", _FARTHEST),
        ("log-polar-", _LOG_POLAR),
        ("geoconv-", _GEOCONV),
        ("", _AGGREGATION),
        ("edgeconv-", _EDGE_CONV),
        ("", _SHAPE_AND_TOPOLOGY),
        ("compat-", _ADAPTERS),
        ("", _NETWORKS),
    )
    for name, case in table.items()
}
