"""Times calls on the CPU by the clock, and on a GPU by events."""

import math
import time
from collections.abc import Callable

import torch

# Shorter calls are timed back to back, so that the timer's own cost does not count.
_MIN_SAMPLE_SECONDS = 0.002
# Longer calls gain nothing from a warm-up.
_LONG_SECONDS = 0.3


def time_calls(run: Callable[[], object], device: torch.device, calls: int = 1) -> float:
    """Seconds a call, over `calls` consecutive calls."""
    if device.type == "cpu":
        started = time.perf_counter()
        for _ in range(calls):
            run()
        return (time.perf_counter() - started) / calls
    stream = torch.cuda.current_stream(device)
    torch.cuda.synchronize(device)
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record(stream)
    for _ in range(calls):
        run()
    end.record(stream)
    end.synchronize()
    return float(start.elapsed_time(end)) / 1000 / calls


def sample_times(run: Callable[[], object], device: torch.device, seconds: float) -> list[float]:
    """At least one sample, and more until `seconds` have passed."""
    warm_up = time_calls(run, device)
    if warm_up > max(_LONG_SECONDS, seconds):
        return [warm_up]
    calls = math.ceil(_MIN_SAMPLE_SECONDS / max(warm_up, 1e-6))
    deadline = time.perf_counter() + seconds
    samples = [time_calls(run, device, calls)]
    while time.perf_counter() < deadline:
        samples.append(time_calls(run, device, calls))
    return samples
