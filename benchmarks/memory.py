"""The most memory that a call adds at any moment, its result included."""

import ctypes
import gc
import re
import tracemalloc
from collections.abc import Callable
from pathlib import Path

import torch

_RESET_PEAK = "5"  # see clear_refs in proc(5)


def peak_bytes(run: Callable[[], object], device: torch.device) -> int | None:
    """None where the system cannot tell; on the CPU that takes Linux and glibc."""
    gc.collect()
    return _peak_resident(run) if device.type == "cpu" else _peak_cuda(run, device)


def _peak_cuda(run: Callable[[], object], device: torch.device) -> int:
    torch.cuda.reset_peak_memory_stats(device)
    before = torch.cuda.memory_allocated(device)
    run()
    return torch.cuda.max_memory_allocated(device) - before


def _peak_resident(run: Callable[[], object]) -> int | None:
    """The kernel's high-water mark, which sees every library's allocations, however brief."""
    try:
        # Without a trim, the call could reuse freed pages that are still resident.
        ctypes.CDLL("libc.so.6").malloc_trim(0)
        Path("/proc/self/clear_refs").write_text(_RESET_PEAK)
    except OSError:
        return None
    before = _high_water_mark()
    # The trim leaves some spare pages with worker threads, where NumPy's arrays could hide.
    tracemalloc.start()
    try:
        _held_until_measured = run()
        return max(_high_water_mark() - before, tracemalloc.get_traced_memory()[1])
    finally:
        tracemalloc.stop()


def _high_water_mark() -> int:
    (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kibibytes) * 1024
