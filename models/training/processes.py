"""The processes that share a job: one, or those of `torchrun` or of the caller's process group."""

import atexit
import os
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from gtsops._devices import choose_device

T = TypeVar("T")

# One process may wait for another that is still reading or meshing a whole data set.
_TIMEOUT = timedelta(hours=6)


@dataclass(frozen=True)
class Processes:
    device: torch.device
    rank: int = 0
    count: int = 1

    @classmethod
    def join(cls, device_name: str | None) -> "Processes":
        device = choose_device(device_name)
        launched = dist.is_torchelastic_launched()
        if device.type == "cuda":
            if launched and device.index is None:
                device = choose_device(f"cuda:{os.environ['LOCAL_RANK']}")
            if device.index is not None:
                torch.cuda.set_device(device)
        if launched and not dist.is_initialized():
            dist.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=_TIMEOUT)
            atexit.register(dist.destroy_process_group)
        if dist.is_initialized():
            return cls(device, dist.get_rank(), dist.get_world_size())
        return cls(device)

    @property
    def is_first(self) -> bool:
        return self.rank == 0

    def gather(self, value: T) -> list[T]:
        """Every process's value, in order of rank. It waits for them all."""
        values = [value] * self.count
        if self.count > 1:
            dist.all_gather_object(values, value)
        return values

    def on_first(self, action: Callable[[], T]) -> T:
        """Acts on the first process alone. All get its result, or its complaint."""
        outcome: Any = None
        try:
            outcome = action() if self.is_first else None
        except (ValueError, OSError) as error:
            self.gather(error)
            raise
        shared: T = self.gather(outcome)[0]
        if isinstance(shared, Exception):
            raise shared
        return shared

    def parallel(self, model: nn.Module) -> nn.Module:
        return DistributedDataParallel(model) if self.count > 1 else model

    def share_buffers(self, model: nn.Module) -> None:
        """Gives all the first process's running statistics, which are the ones that are saved."""
        if self.count > 1:
            for buffer in model.buffers():
                dist.broadcast(buffer, 0)
