"""Runs the CUDA sources on the CPU, in a second copy of the core. See docs/emulator.md."""

import ctypes
import functools
import importlib.util
import os
import subprocess
import sys
from importlib.machinery import EXTENSION_SUFFIXES, ExtensionFileLoader, FileFinder
from pathlib import Path
from types import ModuleType

import pybind11

import gtsops

from .cmake_build import CHECKOUT, build

ORDERS = ("forward", "reverse", "random")  # As in runtime/schedule.h.


def is_sanitized() -> bool:
    return os.environ.get("GTSOPS_SANITIZE") == "1"


def build_core(*, sanitized: bool) -> Path:
    """The sanitized build also holds the CPU kernels, at the level that gtsops is using."""
    return build(
        CHECKOUT,
        "emulator",
        sanitized=sanitized,
        GTSOPS_EMULATOR="ON",
        GTSOPS_EMULATOR_CPU=gtsops.build_info()["cpu"] if sanitized else "",
        Python_EXECUTABLE=sys.executable,
        pybind11_DIR=pybind11.get_cmake_dir(),
    )


def sanitizer_environment() -> dict[str, str]:
    """The variables with which a new Python loads the sanitized build."""
    compiler = os.environ.get("CXX", "g++")
    libraries = [
        subprocess.check_output([compiler, f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    # New memory is filled, so that an element that no kernel writes shows.
    fill = "malloc_fill_byte=90:max_malloc_fill_size=1048576"
    options = f"detect_leaks=0:malloc_context_size=2:quarantine_size_mb=16:{fill}"
    return {"GTSOPS_SANITIZE": "1", "LD_PRELOAD": " ".join(libraries), "ASAN_OPTIONS": options}


@functools.cache
def load() -> ModuleType:
    """Builds and imports the emulated `_core`, whose CUDA entry points take CPU tensors.

    `GTSOPS_SANITIZE=1` selects the sanitized build, for which libasan must be preloaded.
    """
    if is_sanitized() and not hasattr(ctypes.CDLL(None), "__asan_init"):
        # Importing the module would end the process.
        raise RuntimeError("GTSOPS_SANITIZE=1 needs libasan in LD_PRELOAD; see docs/emulator.md")
    folder = build_core(sanitized=is_sanitized())
    finder = FileFinder(str(folder), (ExtensionFileLoader, EXTENSION_SUFFIXES))
    spec = finder.find_spec("emulator._core")
    if spec is None or spec.loader is None:
        raise ImportError(f"the build left no _core module in {folder}")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def schedule(order: str, seed: int = 0) -> None:
    """Sets the order in which blocks, warps and lanes run in all later launches."""
    if order not in ORDERS:
        raise ValueError(f"order must be one of {ORDERS}, got {order!r}")
    _library().emulator_set_schedule(ORDERS.index(order), ctypes.c_uint64(seed))


@functools.cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL(load().__file__)
