"""What `group` and `neighbor_reduce` share: features, and an index whose rows list some of them."""

from collections.abc import Sequence

import torch
from torch import Tensor

from gtsops._arguments import check_integers
from gtsops._batches import Batch, batch_of, check_lengths, check_same_clouds, checked_lengths

# The first arguments of each operator.
EDGES = "Tensor features, Tensor index, Tensor? lengths, Tensor? query_lengths"

_FLOAT_TYPES = (torch.float32, torch.float64, torch.float16, torch.bfloat16)


def check_edges(
    features: Tensor, index: Tensor, lengths: Tensor | None, query_lengths: Tensor | None
) -> None:
    if features.dtype not in _FLOAT_TYPES:
        raise TypeError(
            f"features must be float16, bfloat16, float32 or float64; got {features.dtype}"
        )
    if features.dim() not in (2, 3):
        raise ValueError(
            f"features must have shape (B, N, C) or (N, C); got {tuple(features.shape)}"
        )
    check_integers("index", index)
    check_on_device_of_features("index", index, features)
    if index.dim() != features.dim() or index.shape[:-2] != features.shape[:-2]:
        expected = f"({features.shape[0]}, M, k)" if features.dim() == 3 else "(M, k)"
        raise ValueError(
            f"index must have shape {expected} for features of shape {tuple(features.shape)}; "
            f"got {tuple(index.shape)}"
        )
    check_lengths("lengths", lengths, features.shape[:-1], features.device)
    check_lengths("query_lengths", query_lengths, index.shape[:-1], features.device)
    if lengths is not None and query_lengths is not None:
        check_same_clouds(lengths.shape[0], query_lengths.shape[0])


def check_on_device_of_features(name: str, tensor: Tensor, features: Tensor) -> None:
    if tensor.device != features.device:
        raise ValueError(
            f"{name} must be on the device of features, {features.device}; got {tensor.device}"
        )


def edge_batches(
    rows: Sequence[int], index: Tensor, lengths: Tensor | None, query_lengths: Tensor | None
) -> tuple[Batch, Batch]:
    """How the `rows` of the features, and the rows of the index, divide into clouds."""
    query_rows, device = index.shape[:-1], index.device
    # Packed indices are rows, so without both divisions all the rows count as one cloud.
    if len(rows) == 1 and (lengths is None or query_lengths is None):
        for given, total in ((lengths, rows), (query_lengths, query_rows)):
            if given is not None:
                checked_lengths(given, total, device)
        lengths = query_lengths = None
    return batch_of(rows, lengths, device), batch_of(query_rows, query_lengths, device)
