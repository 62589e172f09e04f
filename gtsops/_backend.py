"""Loads the compiled kernels and sends each call to its device."""

import importlib
import os
from pathlib import Path
from typing import Any, NamedTuple

import torch  # Before the kernels, so that they share its OpenMP pool.

import gtsops

try:
    core: Any = importlib.import_module("gtsops._core")
except ModuleNotFoundError:
    raise ImportError(
        f"gtsops was imported from {Path(__file__).parent}, which has no compiled kernels for this "
        "Python: start Python outside the checkout, or run `pip install -e .` in it."
    ) from None


def _cpu_level() -> int:
    name = os.environ.get("GTSOPS_CPU") or core.cpu_levels[-1]
    if name not in core.cpu_levels:
        raise ValueError(
            f"GTSOPS_CPU must be one of {', '.join(core.cpu_levels)} on this processor; "
            f"got {name!r}"
        )
    return int(core.cpu_levels.index(name))


CPU_LEVEL = _cpu_level()


class Scratch:
    """Lends a CUDA kernel memory. Torch's allocator reuses it only later on the same stream."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.blocks: list[torch.Tensor] = []

    def __call__(self, size: int) -> int:
        # Never empty: to CUB, a null pointer asks for a size.
        self.blocks.append(torch.empty(max(size, 1), dtype=torch.uint8, device=self.device))
        return self.blocks[-1].data_ptr()


class Target(NamedTuple):
    device: int
    threads: int
    cpu_level: int
    stream: int
    scratch: Scratch | None  # None selects the CPU kernels.


def launch(kernel: str, device: torch.device, *fields: object) -> None:
    if device.type == "cpu":
        target = Target(-1, torch.get_num_threads(), CPU_LEVEL, 0, None)
    elif device.type != "cuda" or torch.version.hip:
        raise RuntimeError(f"gtsops runs on the CPU and on NVIDIA GPUs; got a tensor on {device}")
    elif not core.cuda_archs:
        raise RuntimeError(
            "this gtsops was built without CUDA: with nvcc on PATH, run "
            "`GTSOPS_CUDA=1 pip install --force-reinstall --no-deps .` in its checkout"
        )
    else:
        stream = torch.cuda.current_stream(device).cuda_stream
        target = Target(device.index, 1, CPU_LEVEL, stream, Scratch(device))
    getattr(core, kernel)(target, *fields)


def launch_with_optionals(kernel: str, like: torch.Tensor, *fields: object) -> None:
    """Makes tensors contiguous, and each None a tensor with no rows, of the type of `like`."""
    absent = like.new_empty((0, 1))
    given = (absent if field is None else field for field in fields)
    dense = (field.contiguous() if isinstance(field, torch.Tensor) else field for field in given)
    launch(kernel, like.device, *dense)


def build_info() -> dict[str, Any]:
    """What was built. `cpu` is the level in use, and `cuda_archs` is empty without CUDA."""
    return {
        "version": gtsops.__version__,
        "cpu": core.cpu_levels[CPU_LEVEL],
        "cpu_levels": list(core.cpu_levels),
        "cuda_archs": core.cuda_archs.split(),
        "cuda_toolkit": core.cuda_toolkit or None,
        "compiler": core.compiler,
    }
