"""What the local-geometry operators share. A patch is a point and its row of an index."""

import torch
from torch import Tensor

from gtsops import _backend
from gtsops._arguments import check_integers, check_points, check_row_a_point, check_same_device
from gtsops._batches import batch_of, check_lengths, clouds_of

# The first arguments of each operator.
PATCHES = "Tensor points, Tensor index, Tensor? lengths"
Patches = tuple[Tensor, Tensor, Tensor | None]


def check_patches(points: Tensor, index: Tensor, lengths: Tensor | None) -> None:
    check_points("points", points, dims=3)
    check_lengths("lengths", lengths, points.shape[:-1], points.device)
    check_integers("index", index)
    check_same_device("index", index, points)
    check_row_a_point("index", index, points)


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
    points, index, lengths = patches
    shape = (*index.shape[:-1], index.shape[-1] + 1)
    targets, terms = points.new_empty(shape, dtype=torch.int64), points.new_empty((*shape, 3))
    launch_on_patches(kernel, patches, *fields, targets, terms)
    batch = batch_of(points.shape[:-1], lengths, points.device)
    _backend.launch("ungroup", points.device, batch, batch, targets, terms, grad_points)
