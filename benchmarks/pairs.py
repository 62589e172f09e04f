"""Whether a contender that scores every pair is worth its time."""

from torch import Tensor

MOST_AXES_FOR_TREES = 16
# Two seconds a call on two cores. With few axes, k-d trees lead by far well before that.
_MAX_CPU_PAIRS = 1 << 31
_MAX_CPU_PAIRS_BESIDE_TREES = 1 << 27
# A LiDAR sweep's pairs are admitted, and a million points' are not.
_MAX_GPU_PAIRS = 1 << 35
TOO_MANY_PAIRS = "PyTorch is left out: scoring every pair would take far longer."


def count_pairs(points: Tensor, query: Tensor | None) -> int:
    return len(points) * points.shape[1] * (points if query is None else query).shape[1]


def can_score_all_pairs(points: Tensor, query: Tensor | None = None) -> bool:
    has_trees = points.shape[-1] <= MOST_AXES_FOR_TREES
    most_on_cpu = _MAX_CPU_PAIRS_BESIDE_TREES if has_trees else _MAX_CPU_PAIRS
    return count_pairs(points, query) <= (_MAX_GPU_PAIRS if points.is_cuda else most_on_cpu)
