"""What the local-geometry operators share. A patch is a point and its row of an index."""

import torch
from torch import Tensor

from gtsops import _backend
from gtsops._arguments import check_integers, check_points, check_same_device
from gtsops._batches import check_lengths, clouds_of

# The first arguments of each operator.
PATCHES = "Tensor points, Tensor index, Tensor? lengths"
Patches = tuple[Tensor, Tensor, Tensor | None]


def check_patches(points: Tensor, index: Tensor, lengths: Tensor | None) -> None:
    check_points("points", points, dims=3)
    check_lengths("lengths", lengths, points.shape[:-1], points.device)
    check_integers("index", index)
    check_same_device("index", index, points)
    if index.shape[:-1] != points.shape[:-1]:
        raise ValueError(
            f"index must have a row for each point of {tuple(points.shape)}; "
            f"got {tuple(index.shape)}"
        )


def launch_on_patches(kernel: str, patches: Patches, *fields: object) -> None:
    points, index, lengths = patches
    _backend.launch(
        kernel,
        points.device,
        clouds_of(points, lengths),
        index.long().contiguous(),
        *(field.contiguous() if isinstance(field, Tensor) else field for field in fields),
    )


def launch_for_gradient(
    kernel: str, patches: Patches, grad_points: Tensor, *fields: object
) -> None:
    """Runs a kernel that ends in `PointTerms`, and sums those into `grad_points`."""
    points, index, _ = patches
    shape = (points.numel() // 3, index.shape[-1] + 1)
    rows, terms = points.new_empty(shape, dtype=torch.int64), points.new_empty((3, *shape))
    launch_on_patches(kernel, patches, *fields, rows, terms)
    # An axis at a time, which torch scatters several times faster than rows of three.
    sums = points.new_zeros((3, shape[0]))
    sums.scatter_add_(1, rows.flatten().expand(3, -1), terms.flatten(1))
    grad_points.view(-1, 3).copy_(sums.T)
