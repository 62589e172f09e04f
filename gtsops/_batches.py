"""How `lengths` divides rows into clouds. `rows` is always (B, N) if padded, or (N,) if packed."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from gtsops._arguments import check_integers

# The kernels number a cloud's points in 32 bits, with room to round up to a whole tile.
MOST_POINTS = 2**31 - 2**16


class Batch(NamedTuple):
    """The fields of `Batch` in csrc/common/view.h, which also checks the values of the lengths."""

    bounds: Tensor | None
    clouds: int
    longest: int
    packed: bool


def count_clouds(rows: Sequence[int], lengths: Tensor | None) -> int:
    if len(rows) == 2:
        return rows[0]
    return 1 if lengths is None else lengths.shape[0]


def check_size(rows: Sequence[int]) -> None:
    # A guard on a symbol, which to Dynamo is an int, would narrow what an exported graph accepts.
    known = isinstance(rows[-1], int) and not torch.compiler.is_dynamo_compiling()
    if known and rows[-1] > MOST_POINTS:
        raise ValueError(f"a cloud or packed batch may have {MOST_POINTS} points; got {rows[-1]}")


def check_lengths(
    name: str, lengths: Tensor | None, rows: Sequence[int], device: torch.device
) -> None:
    check_size(rows)  # Before any output is allocated, or any input copied.
    if lengths is None:
        return
    check_integers(name, lengths)
    if lengths.dim() != 1 or lengths.shape[0] != count_clouds(rows, lengths):
        expected = f"({rows[0]},)" if len(rows) == 2 else "(B,)"
        raise ValueError(
            f"{name} must have shape {expected}, a length a cloud; got {tuple(lengths.shape)}"
        )
    if len(rows) == 1 and lengths.shape[0] == 0 and rows[0] > 0:
        raise ValueError(f"{name} must sum to {rows[0]}; got no lengths")
    if lengths.device not in (device, torch.device("cpu")):
        raise ValueError(f"{name} must be on the CPU or on {device}; got {lengths.device}")


def check_same_clouds(clouds: int, query_clouds: int) -> None:
    if clouds != query_clouds:
        raise ValueError(
            "lengths and query_lengths must give the same number of clouds; "
            f"got {clouds} and {query_clouds}"
        )


def move_small(name: str, tensor: Tensor, device: torch.device, dtype: torch.dtype) -> Tensor:
    """Moves an argument that users may leave on the host, without a wait."""
    # A captured copy would read the host's memory at each replay, long after it was freed.
    copied = device.type == "cuda" and tensor.device.type == "cpu"
    if copied and not torch.compiler.is_compiling() and torch.cuda.is_current_stream_capturing():
        raise ValueError(
            f"{name} must be tensors on {device} during CUDA graph capture; "
            "got a list or a CPU tensor"
        )
    return tensor.to(device, dtype, non_blocking=True)


def move_lengths(lengths: Tensor, device: torch.device) -> Tensor:
    return move_small("lengths and query_lengths", lengths, device, torch.int64)


def batch_of(rows: Sequence[int], lengths: Tensor | None, device: torch.device) -> Batch:
    check_size(rows)
    packed = len(rows) == 1 and lengths is not None
    if lengths is not None:
        lengths = move_lengths(lengths, device)
        lengths = lengths.cumsum(0) if packed else lengths.contiguous()
    return Batch(lengths, count_clouds(rows, lengths), rows[-1], packed)


def clouds_of(points: Tensor, lengths: Tensor | None) -> tuple[Tensor, Batch]:
    return points.contiguous(), batch_of(points.shape[:-1], lengths, points.device)


def checked_lengths(lengths: Tensor, rows: Sequence[int], device: torch.device) -> Tensor:
    """For code in plain PyTorch: the lengths on `device`, their values asserted without a wait."""
    check_lengths("lengths", lengths, rows, device)
    lengths = move_lengths(lengths, device)
    fit = ((lengths >= 0) & (lengths <= rows[-1])).all()
    torch._assert_async(
        fit if len(rows) == 2 else fit & (lengths.sum() == rows[0]),
        "lengths must not be negative, must be at most N for a padded batch, and must sum to N "
        "for packed input",
    )
    return lengths


def listed_lengths(lengths: Tensor, rows: Sequence[int]) -> list[int]:
    """Checked, for code on the host. It waits for the device."""
    return checked_lengths(lengths.cpu(), rows, torch.device("cpu")).tolist()


def real_rows(lengths: Tensor | None, rows: Sequence[int], device: torch.device) -> Tensor | None:
    """A (B, N, 1) mask of the rows that are not padding, or None if there can be no padding."""
    if lengths is None:
        return None
    lengths = checked_lengths(lengths, rows, device)
    if len(rows) == 1:
        return None
    return (torch.arange(rows[1], device=device) < lengths[:, None])[..., None]


def with_zero_row(features: Tensor) -> Tensor:
    """A first row for -1 to look up, as index + 1. torch 2.4 cannot pad rows of no channels."""
    zeros = features.new_zeros((*features.shape[:-2], 1, features.shape[-1]))
    return torch.cat((zeros, features), -2)


def zero_padding(features: Tensor, real: Tensor | None) -> Tensor:
    # A product with the mask would let NaN through.
    return features if real is None else torch.where(real, features, 0)
