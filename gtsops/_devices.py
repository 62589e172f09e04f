"""The device that a command runs on."""

import re

import torch

import gtsops


def choose_device(name: str | None) -> torch.device:
    """The named device; by default the GPU, if both torch and this build can use one."""
    has_kernels = bool(gtsops.build_info()["cuda_archs"])
    if name is None:
        name = "cuda" if has_kernels and torch.cuda.is_available() else "cpu"
    if not re.fullmatch(r"cpu|cuda(:(0|[1-9]\d?))?", name):
        raise ValueError(f"expected cpu, cuda or cuda:N, got {name!r}")
    device = torch.device(name)
    if device.type == "cuda":
        if (device.index or 0) >= (count := torch.cuda.device_count()):
            raise ValueError(f"{name} is not there: torch {torch.__version__} sees {count} GPUs")
        if not has_kernels:
            raise ValueError("gtsops was built without CUDA; reinstall it with nvcc on the PATH")
    return device
