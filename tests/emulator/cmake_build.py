"""Incremental CMake builds that concurrent test processes can share."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

from filelock import FileLock

CHECKOUT = Path(__file__).resolve().parents[2]


def tool_environment() -> dict[str, str]:
    """The environment for child processes: this Python's tools first, and no preloaded ASan."""
    environment = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
    environment["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    return environment


def build(source: Path, name: str, *, sanitized: bool, **definitions: str) -> Path:
    """Brings the project in `source` up to date, and returns its folder under `build/`."""
    suffix = "-sanitized" if sanitized else ""
    folder = CHECKOUT / "build" / f"{name}-{sys.implementation.cache_tag}{suffix}"
    folder.mkdir(parents=True, exist_ok=True)
    definitions |= {"CMAKE_BUILD_TYPE": "Release", "GTSOPS_SANITIZE": "ON" if sanitized else "OFF"}
    options = [f"-D{variable}={value}" for variable, value in definitions.items()]
    jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(len(os.sched_getaffinity(0)))
    with FileLock(folder / "build.lock"):
        _cmake("-S", str(source), "-B", str(folder), "-G", "Ninja", *options)
        _cmake("--build", str(folder), "--parallel", jobs)
    return folder


def _cmake(*arguments: str) -> None:
    result = subprocess.run(
        ["cmake", *arguments], env=tool_environment(), capture_output=True, text=True, check=False
    )
    if result.returncode != 0:
        raise RuntimeError(f"cmake {' '.join(arguments)} failed:\n{result.stdout}{result.stderr}")
