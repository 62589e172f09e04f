"""Other libraries' signatures on the gtsops operators, so that a network changes one import."""

from gtsops.compat import (
    dgcnn,
    pointnet2,
    pointnet2_pytorch,
    pointops,
    pyg,
    pytorch3d,
    torch_cluster,
    torch_scatter,
)
from gtsops.compat._install import install

__all__ = [
    "dgcnn",
    "install",
    "pointnet2",
    "pointnet2_pytorch",
    "pointops",
    "pyg",
    "pytorch3d",
    "torch_cluster",
    "torch_scatter",
]
