"""Runs the CUDA sources on the CPU, in a second copy of the core. See docs/emulator.md."""

import ctypes
import functools
import importlib.util
import os
import sys
from importlib.machinery import EXTENSION_SUFFIXES, ExtensionFileLoader, FileFinder
from types import ModuleType

import pybind11

from .cmake_build import CHECKOUT, build

ORDERS = ("forward", "reverse", "random")  # As in runtime/schedule.h.


@functools.cache
def load() -> ModuleType:
    """Builds and imports the emulated `_core`, whose CUDA entry points take CPU tensors.

    `GTSOPS_SANITIZE=1` selects the sanitized build, for which libasan must be preloaded.
    """
    sanitized = os.environ.get("GTSOPS_SANITIZE") == "1"
    if sanitized and not hasattr(ctypes.CDLL(None), "__asan_init"):
        # Importing the module would end the process.
        raise RuntimeError("GTSOPS_SANITIZE=1 needs libasan in LD_PRELOAD; see docs/emulator.md")
    folder = build(
        CHECKOUT,
        "emulator",
        sanitized=sanitized,
        GTSOPS_EMULATOR="ON",
        Python_EXECUTABLE=sys.executable,
        pybind11_DIR=pybind11.get_cmake_dir(),
    )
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
    ctypes.CDLL(load().__file__).emulator_set_schedule(ORDERS.index(order), ctypes.c_uint64(seed))
