"""For each operator, a function from a `Draw` to a call."""

import math
from collections.abc import Callable
from typing import NamedTuple

import meshes
import torch
from compare import twin_of

import gtsops
from gtsops import reference
from gtsops._edge_extremes import edge_extremes
from gtsops._moments import Moments
from gtsops._norm_affine import norm_affine

ANY_SIZE = 32768


class Call(NamedTuple):
    operator: Callable
    arguments: dict
    twin: Callable | None = None  # None where it would decide ties in its own way.


def _with_twin(operator, batch, **options):
    return Call(operator, batch | options, twin_of(operator))


def _searched(draw, separate):
    """A large cloud gets few queries, so it costs little."""
    axes, lone = draw.axes(), draw.chance(0.3)

    def cloud(size):
        queries = draw.randint(0, 7) if lone or size > 600 else draw.centres(256)
        query = {"query": draw.points(queries, axes)} if separate else {}
        return {"points": draw.points(size, axes)} | query

    most = 4096 if axes > 9 else ANY_SIZE
    return draw.batch(cloud, lambda: draw.size(most) if separate else draw.centres(most // 8))


def _radius(draw):
    return draw.pick(0.125, 0.25, 0.5, 1, 2, 3 * draw.random() + 0.01) * draw.scale


def knn(draw):
    return _with_twin(
        gtsops.knn,
        _searched(draw, draw.chance(0.6)),
        k=draw.slots(),
        include_self=draw.chance(0.5),
        metric=draw.pick("euclidean", "euclidean", "manhattan", "cosine"),
    )


def radius_neighbors(draw):
    return _with_twin(
        gtsops.radius_neighbors,
        _searched(draw, draw.chance(0.6)),
        radius=math.inf if draw.chance(0.1) else max(_radius(draw), 5e-324),
        k=None if draw.chance(0.2) else draw.slots(),
        include_self=draw.chance(0.5),
        order=draw.pick("distance", "index", "index"),
    )


def log_polar_neighbors(draw):
    axes = draw.axes()
    return _with_twin(
        gtsops.log_polar_neighbors,
        draw.batch(lambda n: {"points": draw.points(n, axes)}, lambda: draw.centres(384)),
        k=draw.slots(),
        theta=draw.pick(0, 0.1, math.pi / 6, math.pi / 2, math.pi, 3 * draw.random()),
        lam=draw.pick(0.5, 1, 1.25, 1.25, 4, math.inf),
        include_self=draw.chance(0.5),
    )


def farthest_points(draw):
    # The emulator runs 1,024 threads a step on other than three axes.
    axes = draw.axes() if draw.chance(0.3 if draw.emulated else 1) else 3
    most = ANY_SIZE if axes < 16 else 1024
    batch = draw.batch(lambda n: {"points": draw.points(n, axes)}, lambda: draw.size(most))
    points = batch["points"]
    whole = [points.shape[-2]] * math.prod(points.shape[:-2])
    sizes = batch["lengths"].tolist() if "lengths" in batch else whole

    def count():
        if draw.emulated:
            return draw.size(32 if axes == 3 and max(sizes, default=0) < 1000 else 2)
        return draw.near((128, 200)) if max(sizes, default=0) > 150 else draw.slots()

    return _with_twin(
        gtsops.farthest_points,
        batch,
        count=count() if draw.chance(0.7) else [count() for _ in sizes],
        start=0 if draw.chance(0.5) else [draw.randrange(max(size, 1)) for size in sizes],
    )


def _edges(draw, weighted=False):
    channels, k = draw.channels(), draw.slots()

    def cloud(size):
        rows = draw.centres(256 if k < 20 else 32)
        weights = {"weights": draw.values(rows, k)} if weighted else {}
        index = draw.index(rows, k, size)
        return {"features": draw.values(size, channels), "index": index} | weights

    return draw.batch(cloud, lambda: draw.centres(256))


def group(draw):
    batch = _edges(draw)
    if draw.chance(0.15):  # These are copied in pairs.
        batch["features"] = batch["features"].to(draw.pick(torch.float16, torch.bfloat16))
    return _with_twin(gtsops.group, batch)


def neighbor_reduce(draw):
    batch = _edges(draw, weighted=draw.chance(0.5))
    return _with_twin(gtsops.neighbor_reduce, batch, reduce=draw.pick("max", "min", "sum", "mean"))


def interpolate(draw):
    axes, channels = draw.axes(), draw.channels()

    def cloud(size):
        points, query = draw.points(size, axes), draw.points(draw.centres(256), axes)
        return {"features": draw.values(size, channels), "points": points, "query": query}

    batch = draw.batch(cloud, lambda: draw.centres(256))
    return _with_twin(gtsops.interpolate, batch, k=draw.size(16) + 1, power=draw.pick(1, 2, 0.7))


def _faces(draw, size):
    if size < 4 or draw.chance(0.5):
        return meshes.soup(size, draw.pick(0, 1, size // 3, size, 2 * size, min(9 * size, 300)))
    if size < 600 and draw.chance(0.3):
        return meshes.fan(size - 1)
    rows = draw.randint(2, math.isqrt(size))
    return meshes.sheet(rows, size // rows, wrap=draw.chance(0.5))


def ring_neighbors(draw):
    k = draw.slots()
    batch = draw.batch(
        lambda n: {"faces": _faces(draw, n), "num_points": n},
        lambda: draw.centres(ANY_SIZE if k < 6 else 512),
    )
    return _with_twin(gtsops.ring_neighbors, batch, k=k, seed=draw.getrandbits(63))


def mesh_neighbors(draw):
    axes = draw.axes()
    batch = draw.batch(
        lambda n: {"points": draw.points(n, axes), "faces": _faces(draw, n)},
        lambda: draw.centres(512),
    )
    return _with_twin(gtsops.mesh_neighbors, batch, k=draw.slots(), seed=draw.getrandbits(63))


def geoconv_aggregate(draw):
    channels, limits = draw.channels(), torch.finfo(draw.dtype)
    batch = draw.batch(
        lambda n: {"features": draw.values(n, 6, channels), "points": draw.points(n)},
        lambda: draw.centres(384 if channels < 6 else 32),
    )
    return _with_twin(
        gtsops.geoconv_aggregate,
        batch,
        radius=min(max(_radius(draw), limits.tiny), limits.max),
        weighting=draw.pick("cosine", "plateau"),
    )


def edge_values(u, index, signs, with_moments, v=None):
    picked, _, moments = edge_extremes(u, v, index, signs.long(), with_moments)
    # Beside a NaN variance, the mean is infinite or NaN by the size of a device's chunks.
    mean = moments.mean.where(moments.variance.isfinite(), torch.nan)
    return torch.cat([part.flatten() for part in (picked, mean, moments.variance)])


def edge_conv(draw):
    """The layer's kernels, which it would not use on so few edges."""
    clouds, channels, k = draw.randint(0, 3), draw.channels(), draw.size(32)
    size, centres = draw.centres(256), draw.centres(256)
    arguments = {
        "u": draw.values(clouds, size, channels),
        "index": draw.index(clouds * centres, k, size).view(clouds, centres, k),
        "signs": torch.randint(-1, 2, (channels,)),
        "with_moments": draw.chance(0.6),
    }
    v = {"v": draw.values(clouds, centres, channels)} if draw.chance(0.7) else {}
    return Call(edge_values, arguments | v)


def affine_values(size, mean, spread, groups, weight=None, bias=None):
    moments = Moments(size.to(mean.dtype), mean, spread.square())
    return torch.cat([part.flatten() for part in norm_affine(moments, weight, bias, groups, 0.5)])


def norm_moments(draw):
    clouds, groups = draw.randint(0, 5), draw.pick(0, 0, 1, 3)
    channels = draw.channels() * max(groups, 1)
    arguments = {
        "size": torch.randint(4, (clouds, 1)),
        "mean": draw.values(clouds, channels),
        "spread": draw.values(clouds, channels),
        "groups": groups,
    }
    parameters = {name: draw.values(channels) for name in ("weight", "bias") if draw.chance(0.7)}
    return Call(affine_values, arguments | parameters)


def _patches(draw, with_normals=False):
    k = draw.size(16)

    def cloud(size):
        normals = {"normals": draw.values(size, 3)} if with_normals else {}
        return {"points": draw.points(size), "index": draw.index(size, k, size)} | normals

    return draw.batch(cloud, lambda: draw.centres(256))


def estimate_normals(draw):
    viewpoint = draw.pick(None, (0.25, -2.0, 3.0))
    return Call(gtsops.estimate_normals, _patches(draw) | {"viewpoint": viewpoint})


def local_geometry(draw):
    return Call(gtsops.local_geometry, _patches(draw, with_normals=draw.chance(0.7)))


def adaptive_neighbors(draw):
    batch = draw.batch(lambda n: {"points": draw.points(n)}, lambda: draw.centres(256))
    options = {"k": draw.size(16), "min_k": draw.randint(1, 9), "eta": draw.pick(0, 0.32, 1e200)}
    return Call(gtsops.adaptive_neighbors, batch | options)


def reconstruct_surface(draw):
    # Extreme magnitudes take integers of 85 words.
    most = 256 if draw.moderate else 8
    batch = draw.batch(lambda n: {"points": draw.points(n)}, lambda: draw.size(most))
    return Call(gtsops.reconstruct_surface, batch)


def bars_by(diagram):
    def bars(points, **options):
        found = diagram(points, **options)
        none = points.flatten()[:0].view(0, 2)  # Gives a gradient even with no clouds.
        return torch.cat([none, *found] if isinstance(found, list) else [none, found])

    return bars


def persistence_diagram(draw):
    axes, small = draw.axes(), draw.chance(0.3)
    most = 8 if small else 512 if axes < 4 else 64
    batch = draw.batch(lambda n: {"points": draw.points(n, axes)}, lambda: draw.size(most))
    twin = bars_by(reference.persistence_diagram) if small and draw.moderate else None
    return Call(
        bars_by(gtsops.persistence_diagram), batch | {"dimension": draw.pick(0, 1, 1)}, twin
    )


# The searches have the most routes, so they come up more often.
ON_BOTH_DEVICES = (
    *(knn, radius_neighbors) * 3,
    log_polar_neighbors,
    farthest_points,
    group,
    *(neighbor_reduce,) * 2,
    interpolate,
    ring_neighbors,
    mesh_neighbors,
    geoconv_aggregate,
    edge_conv,
    norm_moments,
    estimate_normals,
    local_geometry,
    adaptive_neighbors,
)
ON_THE_HOST = (reconstruct_surface, persistence_diagram)
