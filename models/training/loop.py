"""The epochs of a run.

Each epoch seeds its generators from the run's seed and its own number, and the learning rate is a
function of the step. So weights and optimiser state are all that carries over, and a resumed run
takes the same path as an unbroken one.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.amp.grad_scaler import GradScaler
from torch.nn.functional import cross_entropy

from gtsops.models.data import Data, Items
from gtsops.models.data.labels import UNLABELLED
from gtsops.models.networks import Network
from gtsops.models.training.batches import load_batches, network_inputs, with_inputs
from gtsops.models.training.checkpoint import Checkpoint
from gtsops.models.training.evaluation import score
from gtsops.models.training.processes import Processes
from gtsops.models.training.recipes import Stage, choose_branches
from gtsops.nn.affine import BATCH_NORMS

PRECISIONS = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}
_SMALLEST_BATCH = 2  # for BatchNorm


def clouds_per_process(batch_size: int, train_size: int, processes: int) -> int:
    if batch_size % processes:
        raise ValueError(
            f"a batch of {batch_size} cannot be shared evenly by {processes} processes"
        )
    clouds = min(batch_size, train_size) // processes
    if clouds < _SMALLEST_BATCH:
        raise ValueError(
            f"BatchNorm needs {_SMALLEST_BATCH} clouds in each process's batch, but the batch size "
            f"is {batch_size}, the training split has {train_size}, and processes are {processes}"
        )
    return clouds


@contextmanager
def _warming_statistics(model: Network, steps_done: int) -> Iterator[None]:
    """Makes BatchNorm's running statistics a plain mean over a stage's first steps.

    Their initial variance of 1 would otherwise swamp small ones for a hundred steps, and a short
    run would score no better than chance.
    """
    norms = [m for m in model.modules() if isinstance(m, BATCH_NORMS)]
    momenta = {norm: norm.momentum for norm in norms if norm.momentum is not None}
    for norm, momentum in momenta.items():
        norm.momentum = max(momentum, 1 / (steps_done + 1))
    yield
    for norm, momentum in momenta.items():
        norm.momentum = momentum


@dataclass
class Loop:
    """Carries a run on from `checkpoint`, which it keeps up to date."""

    checkpoint: Checkpoint
    data: Data
    processes: Processes
    workers: int
    cache: Path | None
    progress: bool

    def __post_init__(self) -> None:
        self.progress &= self.processes.is_first

    @cached_property
    def validates(self) -> bool:
        """The held-out tiles of a partly labelled scene may have no labels."""
        held = self.data.split("validation") if "validation" in self.data.splits else ()
        return any((item["label"] != UNLABELLED).any() for item in held)

    def epochs(self) -> Iterator[Checkpoint]:
        """Yields after each epoch. The checkpoint's tensors are the live ones: save it at once."""
        model = self.checkpoint.build_network().to(self.processes.device)
        start = 0
        for number, stage in enumerate(self.checkpoint.recipe.stages, 1):
            done = len(self.checkpoint.history) - start
            if done < stage.epochs:
                yield from self._finish_stage(model, stage, number, done)
            start += stage.epochs

    def _finish_stage(
        self, model: Network, stage: Stage, number: int, done: int
    ) -> Iterator[Checkpoint]:
        choose_branches(model, stage.branches)
        splits = {
            name: with_inputs(self.data.split(name), model, self.cache, self.progress)
            for name in (("train", "validation") if self.validates else ("train",))
        }
        optimizer = self.checkpoint.recipe.make_optimizer(model, stage)
        scaler = GradScaler(
            self.processes.device.type, enabled=self.checkpoint.precision == "float16"
        )
        if done and (state := self.checkpoint.optimizer_state):
            optimizer.load_state_dict(state["optimizer"])
            scaler.load_state_dict(state["scaler"])

        for epochs_done in range(done, stage.epochs):
            started = time.perf_counter()
            record: dict[str, Any] = {"epoch": len(self.checkpoint.history) + 1, "stage": number}
            record["train_loss"] = self._fit(
                model, splits["train"], optimizer, scaler, stage, epochs_done
            )
            record["learning_rate"] = optimizer.param_groups[0]["lr"]
            self.processes.share_buffers(model)
            weights = model.state_dict()
            if not all(tensor.isfinite().all() for tensor in weights.values()):
                raise FloatingPointError(
                    f"the weights stopped being finite in epoch {record['epoch']}, which is not "
                    "saved; try a lower learning rate or float32"
                )
            record["validation"] = self._validate(model, splits.get("validation"))
            record["seconds"] = time.perf_counter() - started
            self.checkpoint = replace(
                self.checkpoint,
                stage=stage.branches,
                weights=weights,
                history=[*self.checkpoint.history, record],
                optimizer_state={
                    "optimizer": optimizer.state_dict(),
                    "scaler": scaler.state_dict(),
                },
            )
            yield self.checkpoint

    def _fit(
        self,
        model: Network,
        dataset: Items,
        optimizer: torch.optim.Optimizer,
        scaler: GradScaler,
        stage: Stage,
        epochs_done: int,
    ) -> float:
        """Trains for an epoch, and returns the mean loss."""
        recipe, device = self.checkpoint.recipe, self.processes.device
        dtype = PRECISIONS[self.checkpoint.precision]
        epoch = len(self.checkpoint.history) + 1
        batches = self._start_epoch(epoch, len(dataset))
        # Wrapped anew each epoch, as it regroups gradients after its first step, which changes
        # the order of their sums.
        parallel = self.processes.parallel(model).train()
        total = torch.zeros((), device=device)
        loaded = load_batches(dataset, batches, self.workers, f"Epoch {epoch}", self.progress)
        for step, batch in enumerate(loaded):
            factor = recipe.rate_factor(stage, epochs_done + step / len(batches))
            for group in optimizer.param_groups:
                group["lr"] = group["initial_lr"] * factor
            points, inputs = network_inputs(batch, model, device)
            points, labels = recipe.augmentation(points), batch["label"].to(device).flatten()
            with (
                _warming_statistics(model, epochs_done * len(batches) + step),
                torch.autocast(device.type, dtype, enabled=dtype != torch.float32),
            ):
                logits = parallel(points, **inputs)
            # Not the built-in mean, which is NaN for a batch with nothing labelled.
            loss = cross_entropy(
                logits.flatten(0, -2).float(),
                labels,
                ignore_index=UNLABELLED,
                reduction="sum",
                label_smoothing=recipe.label_smoothing,
            ) / (labels != UNLABELLED).sum().clamp(min=1)
            optimizer.zero_grad()
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
            total += loss.detach()
        return sum(self.processes.gather(total.item())) / (len(batches) * self.processes.count)

    def _start_epoch(self, epoch: int, count: int) -> list[list[int]]:
        """Seeds torch, and deals this process its batches. A last, partial batch is left out."""
        rank, processes = self.processes.rank, self.processes.count
        shared = np.random.default_rng([self.checkpoint.seed, epoch])
        order = shared.permutation(count)
        torch.manual_seed(int(shared.integers(2**32, size=processes)[rank]))
        clouds = clouds_per_process(self.checkpoint.recipe.batch_size, count, processes)
        whole = order[: count - count % (clouds * processes)]
        batches: list[list[int]] = whole.reshape(-1, processes, clouds)[:, rank].tolist()
        return batches

    def _validate(self, model: Network, dataset: Items | None) -> dict[str, float]:
        if dataset is None:
            return {}
        clouds = self.checkpoint.recipe.batch_size // self.processes.count
        result = score(
            model, dataset, self.checkpoint, self.processes, clouds, self.workers, self.progress
        )
        return {"loss": result.loss, **result.scores}
