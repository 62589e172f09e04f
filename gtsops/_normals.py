"""Normals by principal components."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from gtsops import _backend
from gtsops._arguments import Lengths, check_tensor, kernel_input, lengths_tensor
from gtsops._batches import clouds_of, count_clouds, move_small
from gtsops._library import define, refuse_second_derivative
from gtsops._patches import PATCHES, check_patches, launch_for_gradient, launch_on_patches

Viewpoint = Tensor | Sequence[float] | None


def estimate_normals(
    points: Tensor, index: Tensor, *, lengths: Lengths = None, viewpoint: Viewpoint = None
) -> Tensor:
    """Finds the direction of least variance among the points that each row of `index` lists.

    It is turned towards the viewpoint, or else away from the cloud's centroid. Where that lies in
    the tangent plane to within rounding, the normal's largest component is positive.

    Args:
        points: `(B, N, 3)`, or packed `(N, 3)`.
        index: `(..., N, k)`, as the searches return it.
        lengths: The number of points in each cloud.
        viewpoint: `(3,)`, or `(B, 3)` for one a cloud.

    Returns:
        Unit normals, `(..., N, 3)`, differentiable in `points`; zero for padding, and for points
        that are not finite.
    """
    check_tensor("index", index)
    if viewpoint is not None and not isinstance(viewpoint, Tensor):
        viewpoint = torch.tensor(viewpoint, dtype=torch.float64, device="cpu")
    normals: Tensor = _normals(
        kernel_input("points", points),
        index,
        lengths_tensor(lengths),
        None if viewpoint is None else viewpoint.detach(),
    )
    return normals.to(points.dtype)


def _allocate(
    points: Tensor, index: Tensor, lengths: Tensor | None, viewpoint: Tensor | None
) -> Tensor:
    check_patches(points, index, lengths)
    if viewpoint is not None:
        clouds = count_clouds(points.shape[:-1], lengths)
        if viewpoint.shape != (3,) and viewpoint.shape != (clouds, 3):
            raise ValueError(
                f"viewpoint must have shape (3,) or ({clouds}, 3); got {tuple(viewpoint.shape)}"
            )
        if viewpoint.device not in (points.device, torch.device("cpu")):
            raise ValueError(
                f"viewpoint must be on the CPU or on {points.device}; got {viewpoint.device}"
            )
    return points.new_empty(points.shape)


def _compute(
    normals: Tensor, points: Tensor, index: Tensor, lengths: Tensor | None, viewpoint: Tensor | None
) -> None:
    shape = (count_clouds(points.shape[:-1], lengths), 3)
    if viewpoint is None:
        anchors = points.new_empty(shape, dtype=torch.float64)
        _backend.launch("centroids", points.device, clouds_of(points, lengths), anchors)
    else:
        torch._assert_async(viewpoint.isfinite().all(), "viewpoint must be finite")
        anchors = move_small("viewpoints", viewpoint, points.device, torch.float64).expand(shape)
    launch_on_patches("normals", (points, index, lengths), anchors, viewpoint is not None, normals)


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:3], output)


def _backward(ctx: Any, grad_normals: Tensor) -> tuple[Tensor | None, ...]:
    return _normal_gradient(*ctx.saved_tensors, grad_normals), None, None, None


_normals = define(
    f"estimate_normals({PATCHES}, Tensor? viewpoint) -> Tensor",
    _allocate,
    _compute,
    _save,
    _backward,
)

_normal_gradient = define(
    f"_normal_gradient({PATCHES}, Tensor normals, Tensor grad_normals) -> Tensor",
    lambda points, *_: points.new_empty(points.shape),
    lambda out, *inputs: launch_for_gradient("normal_gradient", inputs[:3], out, *inputs[3:]),
    backward=refuse_second_derivative,
)
