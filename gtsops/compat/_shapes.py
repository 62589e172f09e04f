"""Shape checks in the terms of the library being stood in for."""

from torch import Tensor

from gtsops._arguments import check_tensor


def check_layout(layout: str, **tensors: Tensor | None) -> None:
    """Each tensor has as many dimensions as `layout`, such as "(B, N, 3)", names."""
    for name, tensor in tensors.items():
        if tensor is None:
            continue
        check_tensor(name, tensor)
        if tensor.dim() != layout.count(",") + 1:
            raise ValueError(f"{name} must have shape {layout}; got {tuple(tensor.shape)}")


def check_rows(name: str, rows: Tensor | None, points: Tensor) -> None:
    """`rows` has a row for each of `points`. Both are channels-last."""
    if rows is not None and rows.shape[:-1] != points.shape[:-1]:
        raise ValueError(
            f"{name} must have an entry for each of {tuple(points.shape[:-1])} points; "
            f"got {tuple(rows.shape[:-1])}"
        )
