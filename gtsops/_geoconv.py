"""The aggregation of GeoConv (Lan et al.)."""

from typing import Any, Literal

import torch
from torch import Tensor

from gtsops import _backend
from gtsops._arguments import Lengths, check_like_points, check_points, kernel_input, lengths_tensor
from gtsops._batches import check_lengths, clouds_of
from gtsops._library import define, refuse_second_derivative

Weighting = Literal["cosine", "plateau"]
HALF_AXES = 6


def geoconv_aggregate(
    features: Tensor,
    points: Tensor,
    radius: float,
    *,
    lengths: Lengths = None,
    weighting: Weighting = "cosine",
) -> Tensor:
    """Averages the features of all points strictly within `radius`, by direction and distance.

    Each neighbour gives the three of its six slices whose half-axes are on its side of the centre.

    Args:
        features: `(..., N, 6, C)`, a slice for each of +x, -x, +y, -y, +z and -z.
        points: `(B, N, 3)`, or packed `(N, 3)`.
        radius: The size of the ball. Points that coincide with the centre are left out.
        lengths: The number of points in each cloud.
        weighting: `"cosine"` as in the Geo-CNN paper, or `"plateau"` as in its released code.

    Returns:
        `(..., N, C)` in the dtype of `features`, differentiable in `features` and `points`.
    """
    out: Tensor = _aggregate(
        kernel_input("features", features),
        kernel_input("points", points),
        lengths_tensor(lengths),
        radius,
        weighting,
    )[0]
    return out.to(features.dtype)


def check_ball(radius: float, weighting: str, dtype: torch.dtype) -> None:
    limits = torch.finfo(dtype)
    if not limits.tiny <= radius <= limits.max:
        raise ValueError(f"radius must be positive and finite in {dtype}; got {radius}")
    if weighting not in ("cosine", "plateau"):
        raise ValueError(f"weighting must be 'cosine' or 'plateau'; got {weighting!r}")


def _launch(kernel: str, ball: tuple[Any, ...], *tensors: Tensor) -> None:
    points, lengths, radius, weighting = ball
    _backend.launch(
        kernel,
        points.device,
        clouds_of(points, lengths),
        radius,
        weighting == "plateau",
        *(tensor.contiguous() for tensor in tensors),
    )


def _allocate(
    features: Tensor, points: Tensor, lengths: Tensor | None, radius: float, weighting: str
) -> tuple[Tensor, Tensor]:
    check_points("points", points, dims=3)
    rows = points.shape[:-1]
    if features.shape[:-1] != (*rows, HALF_AXES) or features.shape[-1] == 0:
        raise ValueError(
            f"features must have shape ({', '.join(map(str, rows))}, 6, C) with C > 0 for these "
            f"points; got {tuple(features.shape)}"
        )
    check_like_points("features", features, points)
    check_lengths("lengths", lengths, rows, points.device)
    check_ball(radius, weighting, points.dtype)
    return features.new_empty((*rows, features.shape[-1])), features.new_empty((*rows, 1))


def _compute(outputs: tuple[Tensor, Tensor], features: Tensor, *ball: Any) -> None:
    _launch("geoconv", ball, features, *outputs)


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    features, points, lengths, ctx.radius, ctx.weighting = inputs
    out, inverse_total = output
    ctx.mark_non_differentiable(inverse_total)
    # The features are the layer's largest tensor, and only the points' gradient needs them.
    for_points = (features, out) if points.requires_grad else ()
    ctx.save_for_backward(points, lengths, inverse_total, *for_points)


def _backward(ctx: Any, grad_out: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
    points, lengths, inverse_total, *for_points = ctx.saved_tensors
    ball = (points, lengths, ctx.radius, ctx.weighting)
    grad_sum = grad_out * inverse_total
    grad_features = _feature_gradient(grad_sum, *ball) if ctx.needs_input_grad[0] else None
    grad_points = None
    if for_points:
        features, out = for_points
        grad_total = -(grad_sum * out).sum(-1)
        grad_points = _point_gradient(features, grad_sum, grad_total, *ball)
    return grad_features, grad_points, None, None, None


_BALL = "Tensor points, Tensor? lengths, float radius, str weighting"

# The second result is 1 / Z for each point, which the backward pass needs.
_aggregate = define(
    f"geoconv_aggregate(Tensor features, {_BALL}) -> (Tensor, Tensor)",
    _allocate,
    _compute,
    _save,
    _backward,
)

_feature_gradient = define(
    f"_geoconv_feature_gradient(Tensor grad_sum, {_BALL}) -> Tensor",
    lambda grad_sum, *_: grad_sum.new_empty((*grad_sum.shape[:-1], HALF_AXES, grad_sum.shape[-1])),
    lambda out, grad_sum, *ball: _launch("geoconv_feature_gradient", ball, grad_sum, out),
    backward=refuse_second_derivative,
)

_point_gradient = define(
    f"_geoconv_point_gradient(Tensor features, Tensor grad_sum, Tensor grad_total, {_BALL}) "
    "-> Tensor",
    lambda features, *_: features.new_empty((*features.shape[:-2], 3)),
    lambda out, *inputs: _launch("geoconv_point_gradient", inputs[3:], *inputs[:3], out),
    backward=refuse_second_derivative,
)
