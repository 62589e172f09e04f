"""Where a test's operators run."""

import contextlib
from dataclasses import dataclass
from unittest import mock

import emulator
import torch

from gtsops import _backend

DEVICES = ("cpu", "emulated", "cuda")


@dataclass(frozen=True)
class Device:
    name: str

    @property
    def torch(self):
        return torch.device("cuda" if self.name == "cuda" else "cpu")

    def __call__(self, value):
        """Moves a tensor or module here; other values pass through."""
        return value.to(self.torch) if isinstance(value, torch.Tensor | torch.nn.Module) else value


class PoisonedScratch(_backend.Scratch):
    def __call__(self, size):
        address = super().__call__(size)
        self.blocks[-1].fill_(0x5A)
        return address


def launch_emulated(kernel, device, *fields):
    target = _backend.Target(-1, 1, 0, 0, PoisonedScratch(device))
    getattr(emulator.load(), kernel)(target, *fields)


@contextlib.contextmanager
def activate(name, seed=0):
    with contextlib.ExitStack() as patches:
        if emulator.is_sanitized():
            patches.enter_context(mock.patch.object(_backend, "core", emulator.load()))
        if name == "emulated":
            emulator.schedule(emulator.ORDERS[seed % len(emulator.ORDERS)], seed)
            patches.enter_context(mock.patch.object(_backend, "launch", launch_emulated))
        yield Device(name)
