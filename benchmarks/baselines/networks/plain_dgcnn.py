"""`gtsops.compat.dgcnn` in plain PyTorch, through the whole tensor of edges."""

import torch
from torch import Tensor, nn

from gtsops.benchmarks.baselines.networks.plain_grouping import knn, take


def get_graph_feature(x: Tensor, k: int) -> Tensor:
    rows = x.mT.contiguous()
    centres = rows[:, :, None].expand(-1, -1, k, -1)
    return torch.cat((take(rows, knn(rows, rows, k)) - centres, centres), -1).permute(0, 3, 1, 2)


def edge_conv(x: Tensor, block: nn.Module, k: int) -> Tensor:
    pooled: Tensor = block(get_graph_feature(x, k)).max(-1).values
    return pooled
