"""Runs host-only geometry a cloud at a time, on torch's number of threads, until Ctrl-C."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch
from torch import Tensor

from gtsops import _backend
from gtsops._arguments import Lengths, check_points, check_tensor, lengths_tensor, widen
from gtsops._batches import check_size, listed_lengths

Result = TypeVar("Result")

# A smaller cloud takes less time than handing it over, and most of that holds the GIL.
_POINTS_WORTH_A_THREAD = 64


def split_clouds(points: Tensor, lengths: Lengths, dims: int | None = None) -> list[Tensor]:
    """Checks a batch, and gives each cloud's real rows, on their device and differentiable."""
    check_tensor("points", points)
    points = widen(points)
    check_points("points", points, dims)
    check_size(points.shape[:-1])
    lengths = lengths_tensor(lengths)
    if lengths is None:
        return list(points.unbind()) if points.dim() == 3 else [points]
    sizes = listed_lengths(lengths, points.shape[:-1])
    if points.dim() == 2:
        return list(points.split(sizes))
    return [cloud[:size] for cloud, size in zip(points.unbind(), sizes, strict=True)]


class HostKernels:
    """Calls kernels that stop soon after `stop`."""

    def __init__(self) -> None:
        self._stopped = torch.zeros(1, dtype=torch.int64, device="cpu")

    def __call__(self, kernel: str, cloud: Tensor, *arguments: object) -> Tensor:
        """The kernel's rows of indices, on the CPU."""
        run = getattr(_backend.core, kernel)
        return torch.from_numpy(run(self._stopped, cloud.contiguous(), *arguments))

    def stop(self) -> None:
        self._stopped.fill_(1)


def map_clouds(
    function: Callable[[HostKernels, Tensor], Result], clouds: Sequence[Tensor]
) -> list[Result]:
    """`[function(kernels, cloud) for cloud in clouds]`, on other threads unless all are tiny.

    The calling thread only waits, even for one cloud, since Python handles signals there alone.
    The other threads have their own grad mode and CUDA stream, so give them detached CPU tensors.
    """
    kernels = HostKernels()
    if all(len(cloud) <= _POINTS_WORTH_A_THREAD for cloud in clouds):
        return [function(kernels, cloud) for cloud in clouds]
    pool = ThreadPoolExecutor(torch.get_num_threads())
    try:
        return list(pool.map(lambda cloud: function(kernels, cloud), clouds))
    finally:
        kernels.stop()
        pool.shutdown(cancel_futures=True)
