"""The 9-D point descriptor of Srivastava and Sharma."""

from typing import Any

from torch import Tensor

from gtsops._arguments import Lengths, check_like_points, check_tensor, kernel_input, lengths_tensor
from gtsops._library import define, refuse_second_derivative
from gtsops._normals import estimate_normals
from gtsops._patches import PATCHES, check_patches, launch_for_gradient, launch_on_patches

DESCRIPTOR_SIZE = 9


def local_geometry(
    points: Tensor, index: Tensor, normals: Tensor | None = None, *, lengths: Lengths = None
) -> Tensor:
    """Describes each point by its position, its normal, and three numbers for the shape around it.

    Alpha and beta are the neighbours' mean distance from the normal and mean height along it. Gamma
    is the shape index of a quadric fitted to them: 1 on a sphere with outward normals, 0.75 on a
    cylinder, and 0.5 on a saddle, a plane, or a patch that determines no quadric.

    Args:
        points: `(B, N, 3)`, or packed `(N, 3)`.
        index: `(..., N, k)`, as the searches return it.
        normals: `(..., N, 3)`, of any length. By default, `estimate_normals(points, index)`.
        lengths: The number of points in each cloud.

    Returns:
        `(..., N, 9)`: x, y, z, the unit normal, alpha, beta and gamma. It is differentiable in
        `points` and `normals`, and zero for padding and for points that are not finite.
    """
    check_tensor("index", index)
    wide, lengths = kernel_input("points", points), lengths_tensor(lengths)
    if normals is None:
        normals = estimate_normals(wide, index, lengths=lengths)
    descriptor: Tensor = _descriptor(wide, index, lengths, kernel_input("normals", normals))
    return descriptor.to(points.dtype)


def _allocate(points: Tensor, index: Tensor, lengths: Tensor | None, normals: Tensor) -> Tensor:
    check_patches(points, index, lengths)
    check_like_points("normals", normals, points)
    if normals.shape != points.shape:
        raise ValueError(
            f"normals must have the shape of points, {tuple(points.shape)}; "
            f"got {tuple(normals.shape)}"
        )
    return points.new_empty((*points.shape[:-1], DESCRIPTOR_SIZE))


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs)


def _backward(ctx: Any, grad_descriptor: Tensor) -> tuple[Tensor | None, ...]:
    grad_points, grad_normals = _descriptor_gradient(*ctx.saved_tensors, grad_descriptor)
    return grad_points, None, None, grad_normals


def _compute_gradients(gradients: tuple[Tensor, Tensor], *inputs: Any) -> None:
    grad_points, grad_normals = gradients
    launch_for_gradient("descriptor_gradient", inputs[:3], grad_points, *inputs[3:], grad_normals)


_descriptor = define(
    f"local_geometry({PATCHES}, Tensor normals) -> Tensor",
    _allocate,
    lambda out, *inputs: launch_on_patches("descriptor", inputs[:3], inputs[3], out),
    _save,
    _backward,
)

_descriptor_gradient = define(
    f"_descriptor_gradient({PATCHES}, Tensor normals, Tensor grad_descriptor) -> (Tensor, Tensor)",
    lambda points, *_: (points.new_empty(points.shape), points.new_empty(points.shape)),
    _compute_gradients,
    backward=refuse_second_derivative,
)
