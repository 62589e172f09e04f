"""pointnet2_ops: points `(B, N, 3)`, features `(B, C, N)`, int32 indices, plain distances."""

from gtsops.compat.pointnet2 import pointnet2_modules, pointnet2_utils
from gtsops.compat.pointnet2.pointnet2_modules import (
    PointnetFPModule,
    PointnetSAModule,
    PointnetSAModuleMSG,
)
from gtsops.compat.pointnet2.pointnet2_utils import (
    GroupAll,
    QueryAndGroup,
    ball_query,
    furthest_point_sample,
    gather_operation,
    grouping_operation,
    three_interpolate,
    three_nn,
)

__all__ = [
    "GroupAll",
    "PointnetFPModule",
    "PointnetSAModule",
    "PointnetSAModuleMSG",
    "QueryAndGroup",
    "ball_query",
    "furthest_point_sample",
    "gather_operation",
    "grouping_operation",
    "pointnet2_modules",
    "pointnet2_utils",
    "three_interpolate",
    "three_nn",
]
