"""Conversions and checks that the operators share."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.autograd import forward_ad

_HALF_TYPES = (torch.float16, torch.bfloat16)
_WORKING_TYPES = (torch.float32, torch.float64)
_INTEGER_TYPES = (torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8)

Lengths = Tensor | Sequence[int] | None


def check_tensor(name: str, value: object) -> None:
    if not isinstance(value, Tensor):
        raise TypeError(f"{name} must be a torch.Tensor; got {type(value).__name__}")


def is_recording() -> bool:
    """Whether a graph is being recorded, which must then serve other inputs and grad modes."""
    return torch.compiler.is_compiling() or bool(torch.jit.is_tracing())  # type: ignore[attr-defined]


def can_look_at(tensor: Tensor) -> bool:
    """Whether code may branch on its values or sizes: with no wait, no graph and no `vmap`."""
    return tensor.is_cpu and not is_recording() and not torch._C._are_functorch_transforms_active()


def widen(tensor: Tensor) -> Tensor:
    """Half types become float32; others stay as they are."""
    return tensor.float() if tensor.dtype in _HALF_TYPES else tensor


def result_type(features: Tensor) -> torch.dtype:
    """Of a linear layer's output."""
    device = features.device.type
    if torch.is_autocast_enabled(device) and features.dtype != torch.float64:
        return torch.get_autocast_dtype(device)
    return features.dtype


def has_tangent(tensor: Tensor) -> bool:
    return forward_ad.unpack_dual(tensor).tangent is not None


def refuse_tangent(name: str, tensor: Tensor) -> None:
    check_tensor(name, tensor)
    # The dispatcher would drop a tangent without a word.
    if has_tangent(tensor):
        raise NotImplementedError(
            f"{name} has a tangent, but gtsops operators have no forward-mode derivatives; "
            "those in gtsops.reference do"
        )


def kernel_input(name: str, tensor: Tensor) -> Tensor:
    refuse_tangent(name, tensor)
    return widen(tensor)


def lengths_tensor(lengths: Lengths, name: str = "lengths") -> Tensor | None:
    if lengths is None or isinstance(lengths, Tensor):
        return lengths
    if not isinstance(lengths, (Sequence, np.ndarray)):
        raise TypeError(
            f"{name} must be a tensor or a list, a length a cloud; got {type(lengths).__name__}"
        )
    return torch.tensor(lengths, dtype=None if len(lengths) else torch.int64, device="cpu")


def check_integers(name: str, tensor: Tensor) -> None:
    if tensor.dtype not in _INTEGER_TYPES:
        raise TypeError(f"{name} must hold integers; got {tensor.dtype}")


def check_not_negative(name: str, value: int) -> None:
    if value < 0:
        raise ValueError(f"{name} must not be negative; got {value}")


def check_points(name: str, points: Tensor, dims: int | None = None) -> None:
    if points.dtype not in _WORKING_TYPES:
        raise TypeError(f"{name} must be float16, bfloat16, float32 or float64; got {points.dtype}")
    shape = points.shape
    if len(shape) not in (2, 3) or (shape[-1] == 0 if dims is None else shape[-1] != dims):
        last = "D" if dims is None else dims
        raise ValueError(
            f"{name} must have shape (B, N, {last}) or (N, {last})"
            f"{' with D > 0' if dims is None else ''}; got {tuple(shape)}"
        )


def check_same_device(name: str, tensor: Tensor, points: Tensor) -> None:
    if tensor.device != points.device:
        raise ValueError(
            f"{name} must be on the device of points, {points.device}; got {tensor.device}"
        )


def check_row_a_point(name: str, tensor: Tensor, points: Tensor) -> None:
    if tensor.shape[:-1] != points.shape[:-1]:
        raise ValueError(
            f"{name} must have a row for each point of {tuple(points.shape)}; "
            f"got {tuple(tensor.shape)}"
        )


def check_like_points(name: str, tensor: Tensor, points: Tensor) -> None:
    if tensor.dtype != points.dtype:
        raise TypeError(
            f"{name} must have the precision of points, {points.dtype}; got {tensor.dtype} "
            "(half types count as float32)"
        )
    check_same_device(name, tensor, points)
