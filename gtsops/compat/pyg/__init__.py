"""PyTorch Geometric on gtsops: `enable()` for its own functions, and a fused `DynamicEdgeConv`."""

from gtsops.compat.pyg._bridge import enable
from gtsops.compat.pyg._dynamic_edge_conv import DynamicEdgeConv

__all__ = ["DynamicEdgeConv", "enable"]
