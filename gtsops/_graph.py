"""Conversions to and from the conventions of PyTorch Geometric. Both wait for the device."""

import torch
from torch import Tensor

from gtsops._arguments import check_integers, check_not_negative, check_tensor


def to_edge_index(index: Tensor, *, num_points: int | None = None) -> Tensor:
    """Lists the edges of `index` as `(2, E)`: neighbours in row 0, centres in row 1, no padding.

    Args:
        index: `(M, k)`, or `(B, M, k)`, whose clouds are then numbered one after another, as the
            rows of `points.flatten(0, 1)` are.
        num_points: The `N` of the points that a `(B, M, k)` index refers to, if it is not `M`, as
            after a search with a separate query.
    """
    check_tensor("index", index)
    check_integers("index", index)
    if index.dim() not in (2, 3):
        raise ValueError(f"index must have shape (B, M, k) or (M, k); got {tuple(index.shape)}")
    rows = index.flatten(0, -2).long()
    if (rows < -1).any():
        raise IndexError(f"index must hold neighbours, or -1 for padding; got {int(rows.min())}")
    centres, slots = (rows >= 0).nonzero(as_tuple=True)
    neighbors = rows[centres, slots]
    if num_points is None and index.dim() == 3:
        num_points = index.shape[1]
    if num_points is not None and (neighbors >= num_points).any():
        raise IndexError(
            f"index holds {int(neighbors.max())}, but a cloud has {num_points} points; "
            "after a search with a separate query, pass num_points"
        )
    if num_points is not None and index.dim() == 3:
        neighbors = neighbors + centres // index.shape[1] * num_points
    return torch.stack((neighbors, centres))


def lengths_from_batch(batch: Tensor, num_clouds: int | None = None) -> Tensor:
    """Counts the points of each cloud in a sorted batch vector.

    Args:
        batch: `(N,)`, the cloud of each point.
        num_clouds: The number of clouds, if the last of them may be empty.
    """
    check_tensor("batch", batch)
    check_integers("batch", batch)
    if batch.dim() != 1:
        raise ValueError(f"batch must have shape (N,); got {tuple(batch.shape)}")
    check_not_negative("num_clouds", num_clouds or 0)
    # The counts of the runs are those of the clouds, but for empty ones.
    sizes: Tensor
    clouds, sizes = batch.unique_consecutive(return_counts=True)
    numbers = clouds.tolist()
    if numbers == list(range(len(numbers) if num_clouds is None else num_clouds)):
        return sizes
    if numbers != sorted(numbers):
        row = int((batch[1:] < batch[:-1]).nonzero()[0]) + 1
        raise ValueError(
            f"batch must be sorted, but row {row} has cloud {int(batch[row])} after cloud "
            f"{int(batch[row - 1])}; reorder the points by batch.argsort(stable=True)"
        )
    if numbers and numbers[0] < 0:
        raise ValueError(f"batch must not be negative; got {numbers[0]}")
    lengths = torch.bincount(batch, minlength=num_clouds or 0)
    if num_clouds is not None and len(lengths) != num_clouds:
        raise ValueError(f"batch names {len(lengths)} clouds, but num_clouds is {num_clouds}")
    return lengths
