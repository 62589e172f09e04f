"""Prints how time and memory grow with the size of one cloud, as Markdown tables.

python tools/time_scaling.py
"""

import statistics
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

import gtsops
from gtsops.benchmarks.inputs import FULL, Inputs, Shape
from gtsops.benchmarks.inputs.awkward import KINDS
from gtsops.benchmarks.memory import peak_bytes
from gtsops.benchmarks.timing import sample_times

_CPU = torch.device("cpu")
_K = 16
_GEOCONV_CHANNELS = 16


def cloud(size: int, kind: str = "surface") -> Tensor:
    return Inputs([], FULL, _CPU, seed=1).generate(Shape(1, size, kind)).points


def milliseconds(run: Callable[[], object]) -> float:
    return 1000 * statistics.median(sample_times(run, _CPU, 0.1))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def table(*headers: str) -> None:
    print()
    row(*headers)
    row("---", *["---:"] * (len(headers) - 1))


def knn_by_size() -> None:
    table("Points", "KNN, ms", "Growth", "MiB", "Growth")
    before = None
    for size in (10**4, 10**5, 10**6, 10**7):
        run = partial(gtsops.knn, cloud(size), _K)
        memory, time = (peak_bytes(run, _CPU) or 0) / 2**20, milliseconds(run)
        growth = (f"{time / before[0]:.1f}x", f"{memory / before[1]:.1f}x") if before else ("", "")
        row(f"{size:,}", f"{time:,.1f}", growth[0], f"{memory:,.1f}", growth[1])
        before = time, memory


def searches_by_kind() -> None:
    """A quadratic search would grow a hundredfold. A radius of 1 holds much of a cloud."""
    searches: dict[str, Callable[[Tensor], object]] = {
        "KNN": lambda points: gtsops.knn(points, _K),
        "Radius, by distance": lambda points: gtsops.radius_neighbors(points, 1, _K),
        "Radius, by index": lambda points: gtsops.radius_neighbors(points, 1, _K, order="index"),
        "Log-polar": lambda points: gtsops.log_polar_neighbors(points, _K),
        "Farthest": lambda points: gtsops.farthest_points(points, points.shape[1] // 4),
    }
    table("ms at 400,000 points (growth from 40,000)", *searches)
    for kind in KINDS:
        clouds = cloud(40_000, kind), cloud(400_000, kind)
        times = [[milliseconds(partial(run, each)) for each in clouds] for run in searches.values()]
        row(kind, *(f"{large:,.0f} ({large / small:.0f}x)" for small, large in times))


def geoconv_by_pairs() -> None:
    table("Points", "Radius", "Pairs in range", "GeoConv, ms", "ns a pair")
    for size, radius in ((10**4, 0.08), (10**5, 0.025), (10**5, 0.08), (10**6, 0.008)):
        points = cloud(size)
        sample = gtsops.radius_neighbors(points, radius, query=points[:, :1000]).index
        pairs = int((sample >= 0).sum()) * size // 1000
        features = torch.randn(1, size, 6, _GEOCONV_CHANNELS)
        time = milliseconds(partial(gtsops.geoconv_aggregate, features, points, radius))
        row(
            f"{size:,}", radius, f"{pairs / 1e6:.1f} M", f"{time:,.1f}", f"{time * 1e6 / pairs:.1f}"
        )


if __name__ == "__main__":
    knn_by_size()
    searches_by_kind()
    geoconv_by_pairs()
