"""torch-cluster's point operators: packed points, sorted batch vectors, global int64 indices.

All work under `torch.jit.script`. `num_workers` and `batch_size` are accepted and not needed.
"""

from collections.abc import Callable
from typing import NoReturn

import torch
from torch import Tensor

# They register the operators.
from gtsops.compat import _packed_sampling, _packed_searches  # noqa: F401

__all__ = ["fps", "grid_cluster", "knn", "knn_graph", "nearest", "radius", "radius_graph"]


def knn(
    x: Tensor,
    y: Tensor,
    k: int,
    batch_x: Tensor | None = None,
    batch_y: Tensor | None = None,
    cosine: bool = False,
    num_workers: int = 1,
    batch_size: int | None = None,
) -> Tensor:
    """The `k` nearest of `x` for each `y`, as `(2, E)`: row 0 indexes `y`, and row 1 `x`.

    `batch_size` is not needed.
    """
    # Older PyG passes batch_size only if this docstring names it.
    edges: Tensor = torch.ops.gtsops._knn_edges(
        x, y, batch_x, batch_y, "batch", k, cosine, True, False
    )
    return edges


def knn_graph(
    x: Tensor,
    k: int,
    batch: Tensor | None = None,
    loop: bool = False,
    flow: str = "source_to_target",
    cosine: bool = False,
    num_workers: int = 1,
    batch_size: int | None = None,
) -> Tensor:
    """Edges to each point from its `k` nearest, as `(2, E)`."""
    edges: Tensor = torch.ops.gtsops._knn_edges(
        x, x, batch, batch, "batch", k, cosine, loop, _neighbor_first(flow)
    )
    return edges


def radius(
    x: Tensor,
    y: Tensor,
    r: float,
    batch_x: Tensor | None = None,
    batch_y: Tensor | None = None,
    max_num_neighbors: int = 32,
    num_workers: int = 1,
    batch_size: int | None = None,
    ignore_same_index: bool = False,
) -> Tensor:
    """The lowest rows of `x` strictly within `r` of each `y`: row 0 indexes `y`, and row 1 `x`."""
    edges: Tensor = torch.ops.gtsops._radius_edges(
        x, y, batch_x, batch_y, "batch", r, max_num_neighbors, ignore_same_index, False
    )
    return edges


def radius_graph(
    x: Tensor,
    r: float,
    batch: Tensor | None = None,
    loop: bool = False,
    max_num_neighbors: int = 32,
    flow: str = "source_to_target",
    num_workers: int = 1,
    batch_size: int | None = None,
) -> Tensor:
    """Edges to each point from the lowest rows strictly within `r` of it, as `(2, E)`."""
    edges: Tensor = torch.ops.gtsops._radius_edges(
        x, x, batch, batch, "batch", r, max_num_neighbors, not loop, _neighbor_first(flow)
    )
    return edges


def fps(
    src: Tensor,
    batch: Tensor | None = None,
    ratio: Tensor | float | None = None,
    random_start: bool = True,
    batch_size: int | None = None,
    ptr: Tensor | list[int] | None = None,
) -> Tensor:
    """The rows of `ceil(ratio * size)` farthest points of each cloud; by default, half."""
    if isinstance(ratio, Tensor):
        share = ratio
    elif ratio is None:
        share = torch.tensor(0.5)
    else:
        share = torch.tensor(ratio)
    clouds, layout = batch, "batch"
    if isinstance(ptr, Tensor):
        clouds, layout = ptr, "ptr"
    elif ptr is not None:
        clouds, layout = torch.tensor(ptr), "ptr"
    index: Tensor = torch.ops.gtsops._sample_share(src, clouds, layout, share, random_start)
    return index


def nearest(
    x: Tensor, y: Tensor, batch_x: Tensor | None = None, batch_y: Tensor | None = None
) -> Tensor:
    """For each `x`, the row of the nearest `y` in its cloud."""
    index: Tensor = torch.ops.gtsops._packed_nearest(x, y, batch_x, batch_y, "batch")
    return index


def grid_cluster(
    pos: Tensor, size: Tensor, start: Tensor | None = None, end: Tensor | None = None
) -> Tensor:
    """Each point's voxel, numbered with the first axis fastest. Bounds default to the data's."""
    pos = (pos[:, None] if pos.dim() == 1 else pos.flatten(1)).detach()
    for given in [size, size if start is None else start, size if end is None else end]:
        if given.numel() != pos.size(1):
            raise ValueError(
                f"size, start and end must have a value for each of {pos.size(1)} axes; "
                f"got {given.numel()}"
            )
    if pos.size(0) == 0:
        return torch.zeros(0, dtype=torch.int64, device=pos.device)
    if pos.is_floating_point():
        pos = pos.to(torch.promote_types(pos.dtype, torch.float32))
    low = pos.min(0).values if start is None else start.flatten().to(pos.device)
    high = pos.max(0).values if end is None else end.flatten().to(pos.device)
    size = size.flatten().to(pos.device)
    voxels = ((high - low) / size).trunc().double() + 1
    torch._assert_async(
        (size > 0).all() & (voxels.prod().abs() < 2.0**63),
        "grid_cluster needs positive sizes, finite bounds, and fewer than 2**63 voxels",
    )
    counts = voxels.long()
    strides = torch.cat((counts.new_ones(1), counts[:-1].cumprod(0)))
    return (((pos - low) / size).long() * strides).sum(1)


def _neighbor_first(flow: str) -> bool:
    if flow not in ["source_to_target", "target_to_source"]:
        raise ValueError(f"flow must be 'source_to_target' or 'target_to_source'; got '{flow}'")
    return flow == "source_to_target"


def __getattr__(name: str) -> Callable[..., NoReturn]:
    """PyG before 2.8 cannot be imported unless it finds torch-cluster's graph operators too."""
    if name not in ("graclus_cluster", "neighbor_sampler", "random_walk"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def refuse(*_: object, **__: object) -> NoReturn:
        raise NotImplementedError(f"gtsops has only point operators; {name} needs torch-cluster")

    return refuse
