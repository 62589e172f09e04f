"""From a data set to a network's logits."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeAlias, cast

import torch
from torch import Tensor
from torch.utils.data import DataLoader

from gtsops.models.data import Item, Items, collate, with_topology
from gtsops.models.data.progress import tracked
from gtsops.models.networks import Network

Location: TypeAlias = str | Path


def with_inputs(dataset: Items, model: Network, cache: Path | None, progress: bool) -> Items:
    """Adds the cached meshes and diagrams that the network uses at present."""
    faces, diagrams = "faces" in model.inputs, "diagrams" in model.inputs
    return with_topology(dataset, faces=faces, diagrams=diagrams, cache=cache, progress=progress)


def check_batch_size(batch_size: int) -> None:
    if batch_size < 1:
        raise ValueError(f"batch_size must be at least 1; got {batch_size}")


def in_order(count: int, batch_size: int) -> list[list[int]]:
    return [list(range(count)[i : i + batch_size]) for i in range(0, count, batch_size)]


def load_batches(
    dataset: Items, batches: list[list[int]], workers: int, label: str, progress: bool
) -> Iterable[Item]:
    loader = DataLoader(
        dataset,
        batch_sampler=batches,
        collate_fn=collate,
        num_workers=workers,
        generator=torch.Generator(),  # or the loader draws from the caller's
    )
    # A bar needs only iteration and a length.
    return tracked(cast(Sequence[Item], loader), label, show=progress)


def network_inputs(batch: Item, model: Network, device: torch.device) -> tuple[Tensor, Item]:
    inputs = {name: batch[name].to(device) for name in model.inputs if name in batch}
    return batch["points"].to(device), inputs


@torch.no_grad()
def infer(model: Network, batch: Item, device: torch.device) -> Tensor:
    """Logits, on the CPU."""
    points, inputs = network_inputs(batch, model, device)
    logits: Tensor = model(points, **inputs)
    return logits.cpu()
