"""The hardware and versions that figures depend on."""

import os
import platform
import re
from importlib import metadata
from pathlib import Path
from typing import Any

import torch

import gtsops

_PACKAGES = (
    "numpy",
    "scipy",
    "pykdtree",
    "napf",
    "faiss-cpu",
    "torch-cluster",
    "torch-quickfps",
    "fpsample",
    "torch-fps",
    "pykeops",
    "flashlib",
    "jztree",
    "jax",
    "triton",
    "redzed-tda",
    "gudhi",
    "ripser",
    "open3d",
    "cgal",
)


def describe_environment(device: torch.device) -> dict[str, Any]:
    installed = {name: version for name in _PACKAGES if (version := _installed_version(name))}
    return {
        "device": str(device),
        "threads": torch.get_num_threads(),
        "hardware": {
            "cpu": _cpu_name(),
            "logical_cores": os.cpu_count(),
            "gpu": torch.cuda.get_device_name(device) if device.type == "cuda" else None,
            "system": platform.platform(),
        },
        "versions": {
            "python": platform.python_version(),
            "torch": torch.__version__,
            "torch_cuda": torch.version.cuda,
            **installed,
        },
        "build": gtsops.build_info(),
    }


def _installed_version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def _cpu_name() -> str:
    listing = Path("/proc/cpuinfo")
    names = re.findall(r"model name\s*: (.+)", listing.read_text()) if listing.exists() else []
    return str(names[0]) if names else platform.processor() or platform.machine()
