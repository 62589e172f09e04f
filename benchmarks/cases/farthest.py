"""Farthest-point sampling against the libraries that prune by buckets."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from scipy.spatial import cKDTree
from torch import Tensor

import gtsops
from gtsops import reference
from gtsops.benchmarks import rivals
from gtsops.benchmarks.baselines import sampling as baseline
from gtsops.benchmarks.case import Case, CaseTable, Contender, Kind, describe_shape
from gtsops.benchmarks.checks import require, require_equal, sampled_clouds
from gtsops.benchmarks.inputs import Clouds, Inputs

# The twin's work for each cloud, in distances. It checks as many of the first picks as that allows.
_TWIN_PAIRS = 1 << 23
_MAX_CPU_PAIRS = 1 << 28
_LARGE_POINTS = 100_000
_MOST_FPSAMPLE_AXES = 8
_ON_THE_HOST = ("fpsample", "torch-quickfps")  # The second's wheel on PyPI has no CUDA kernels.


def require_covering(points: Tensor, count: int, index: Any) -> None:
    """From any start, no point is farther from the picks than any two picks are apart."""
    index = index.cpu() if isinstance(index, Tensor) else torch.from_numpy(np.stack(index))
    index = index.long().view(len(points), count) % points.shape[1]
    for number in sampled_clouds(len(points)):
        # A rival may repeat a pick, but only once it has picked every distinct point.
        cloud = points[number].cpu().double().numpy()
        picks = cKDTree(cloud[index[number].numpy()])
        spacing = picks.query(picks.data, 2)[0][:, 1].min()
        require(picks.query(cloud)[0].max() <= spacing * (1 + 1e-5), "the picks leave a gap")


def _bucket_levels(points: Tensor) -> int:
    """About sqrt(N) / 3 buckets are quickest in both libraries, and quicker than their defaults."""
    return max(round(math.log2(math.sqrt(points.shape[1]) / 3)), 1)


def _quickfps(points: Tensor, count: int) -> Callable[[], Any]:
    from torch_quickfps import sample_idx

    return partial(sample_idx, points.cpu(), count, h=_bucket_levels(points), start_idx=0)


def _fpsample(points: Tensor, count: int) -> Callable[[], Any]:
    from fpsample import bucket_fps_kdline_sampling

    # It holds the GIL, so threads would not help.
    clouds, levels = points.cpu().numpy(), _bucket_levels(points)
    return lambda: [bucket_fps_kdline_sampling(cloud, count, levels, 0) for cloud in clouds]


def _torch_fps(points: Tensor, count: int) -> Callable[[], Any]:
    from torch_fps import farthest_point_sampling

    real = torch.ones_like(points[..., 0], dtype=torch.bool)
    unchecked = {"validate": False, "assume_finite": True, "precision": points.dtype}
    return partial(farthest_point_sampling, points, real, count, random_start=False, **unchecked)


def _torch_cluster(points: Tensor, count: int) -> Callable[[], Any]:
    from torch_cluster import fps

    ratio = (count - 0.5) / points.shape[1]  # It rounds up.
    return partial(fps, *rivals.pack(points), ratio, random_start=False, batch_size=len(points))


def sampling(clouds: Clouds, count: int) -> Case:
    count = min(count, clouds.points.shape[1])
    points, sampled = clouds.points, sampled_clouds(len(clouds.points))
    checked = min(count, _TWIN_PAIRS // points.shape[1])
    twin = reference.farthest_points(points.cpu()[sampled], checked)
    covers = partial(require_covering, points, count)

    def check(index: Tensor) -> None:
        require_equal(index.cpu()[sampled, :checked], twin, "picks")
        covers(index)

    ours = partial(gtsops.farthest_points, points, count)
    contenders = [Contender("gtsops", Kind.OURS, ours, check)]
    makers = {"torch-quickfps": _quickfps}
    if points.shape[-1] <= _MOST_FPSAMPLE_AXES:
        makers["fpsample"] = _fpsample
    if points.is_cuda:
        makers |= {"torch-fps": _torch_fps, "torch-cluster": _torch_cluster}
    runs, notes = rivals.load({name: partial(make, points, count) for name, make in makers.items()})
    if points.is_cuda or points[..., 0].numel() * count <= _MAX_CPU_PAIRS:
        loop = partial(baseline.farthest_points, points, count)
        contenders.append(Contender("PyTorch loop", Kind.PYTORCH, loop, covers))
    else:
        notes.append("PyTorch is left out: its loop would take many seconds on a CPU.")
    for name, run in runs.items():
        contenders.append(Contender(name, Kind.RIVAL, run, covers, on_host=name in _ON_THE_HOST))
    title = f"Farthest points, {describe_shape(points.shape)} -> {count:,}"
    return Case(title, clouds.source, contenders, notes)


def _small(inputs: Inputs) -> Case:
    sizes = replace(inputs.sizes, clouds=2 * inputs.sizes.clouds)
    clouds = replace(inputs, sizes=sizes).dense_clouds
    return sampling(clouds, clouds.points.shape[1] // 2)


def _large(inputs: Inputs) -> Case:
    points, source = inputs.large_cloud
    points = points[:, :_LARGE_POINTS]
    return sampling(Clouds(points, source), points.shape[1] // 4)


CASES: CaseTable = {"farthest-small": _small, "farthest-large": _large}
