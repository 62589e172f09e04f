"""Stands in for `torch.cuda`. All work is done by the time its call returns."""

import contextlib
import functools
import time
from types import SimpleNamespace

import torch

from .memory import card_storage
from .state import state

NAME = "emulated card"


def _nothing(*_arguments, **_options):
    return None


class Stream:
    cuda_stream = 0
    __init__ = synchronize = wait_stream = _nothing


class Event:
    __init__ = synchronize = _nothing

    def record(self, _stream=None):
        self.seconds = time.perf_counter()

    def elapsed_time(self, end):
        return (end.seconds - self.seconds) * 1000


class Graph:
    """Repeats the operators and launches of its capture, without the Python between them."""

    def __init__(self):
        self.work = []

    @torch.no_grad()
    def replay(self):
        for repeat in self.work:
            repeat()


@contextlib.contextmanager
def _capture(graph, stream=None):
    state.captured = graph.work
    try:
        yield
    finally:
        state.captured = None


def _set_sync_debug_mode(mode):
    state.forbids_waits = mode == "error"


def _reset_peak(_device=None):
    state.peak = state.allocated


_REPLACED = {
    "_lazy_init": _nothing,
    "_sleep": _nothing,
    "empty_cache": _nothing,
    "set_device": _nothing,
    "synchronize": _nothing,
    "_exchange_device": lambda _: 0,
    "_maybe_exchange_device": lambda _: 0,
    "is_available": lambda: True,
    "is_bf16_supported": lambda *_, **__: True,
    "is_current_stream_capturing": lambda: state.captured is not None,
    "device_count": lambda: 1,
    "current_device": lambda: 0,
    "get_device_name": lambda _=None: NAME,
    "get_device_capability": lambda _=None: (9, 0),
    "get_device_properties": lambda _=None: SimpleNamespace(name=NAME, major=9, minor=0),
    "Stream": Stream,
    "Event": Event,
    "CUDAGraph": Graph,
    "graph": _capture,
    "current_stream": Stream,
    "stream": contextlib.nullcontext,
    "get_rng_state": lambda _=None: torch.get_rng_state(),
    "set_rng_state": lambda saved, _=None: torch.set_rng_state(saved),
    "set_sync_debug_mode": _set_sync_debug_mode,
    "memory_allocated": lambda _=None: state.allocated,
    "max_memory_allocated": lambda _=None: state.peak,
    "reset_peak_memory_stats": _reset_peak,
}


def install():
    torch._C._ensureCUDADeviceGuardSet()
    torch.autograd.set_multithreading_enabled(False)
    torch.backends.cudnn.enabled = False
    for name, value in _REPLACED.items():
        # Dynamo refuses one function under two names.
        setattr(torch.cuda, name, functools.partial(value) if value is _nothing else value)
    clone = torch.UntypedStorage.clone
    torch.UntypedStorage.clone = lambda self: (
        card_storage(clone(self.host)) if self.is_cuda else clone(self)
    )
