"""A pretended GPU, on which the Python for `cuda` runs with no driver. See docs/emulator.md."""

import functools

import torch

import emulator
from gtsops import _backend

from . import operators, runtime
from .rules import failing_as_a_gpu
from .state import record


def _launch(name, on_host, first, *others):
    if not isinstance(first, _backend.Target) or first.scratch is None:
        return on_host(first, *others)
    work = functools.partial(getattr(emulator.load(), name), first, *others)
    record(work)
    with failing_as_a_gpu():
        return work()


def is_installed():
    return _backend.core.cuda_toolkit == runtime.NAME


def install():
    """For the rest of this process."""
    if torch.version.cuda is None or torch.cuda.is_available():
        raise RuntimeError("the emulated card needs a CUDA build of torch, and no GPU")
    operators.install()
    runtime.install()
    core = _backend.core
    for name, kernel in list(vars(core).items()):
        if callable(kernel):
            setattr(core, name, functools.partial(_launch, name, kernel))
    core.cuda_archs, core.cuda_toolkit = core.cuda_archs or "90", runtime.NAME
