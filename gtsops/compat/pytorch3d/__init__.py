"""PyTorch3D's point operators: padded batches with lengths, and squared distances."""

from gtsops.compat.pytorch3d import loss, ops
from gtsops.compat.pytorch3d.loss import chamfer_distance
from gtsops.compat.pytorch3d.ops import ball_query, knn_gather, knn_points, sample_farthest_points

__all__ = [
    "ball_query",
    "chamfer_distance",
    "knn_gather",
    "knn_points",
    "loss",
    "ops",
    "sample_farthest_points",
]
