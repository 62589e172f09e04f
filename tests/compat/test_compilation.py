"""The adapters compile as one graph, forward and backward. Those with edge lists have their own."""

import pytest
import torch
from ports import run_module
from torch import nn

from gtsops.compat import dgcnn, pointnet2, pointnet2_pytorch, pointops, pytorch3d, torch_scatter


def flatten(*results):
    return torch.cat([result.flatten().double() for result in results])


class DGCNN(nn.Module):
    def __init__(self):
        super().__init__()
        self.block = nn.Sequential(nn.Conv2d(10, 4, 1), nn.BatchNorm2d(4), nn.ReLU())

    def forward(self, xyz, features):
        return flatten(
            dgcnn.edge_conv(features, self.block, 3), dgcnn.get_graph_feature(features, 3)
        )


class PointNet2(nn.Module):
    def __init__(self):
        super().__init__()
        self.down = pointnet2.PointnetSAModule([5, 4, 6], 7, 0.5, 4)
        self.up = pointnet2.PointnetFPModule([11, 4])

    def forward(self, xyz, features):
        centres, coarse = self.down(xyz, features)
        dist, idx = pointnet2.three_nn(xyz, centres)
        return flatten(
            self.up(xyz, centres, features, coarse),
            pointnet2.three_interpolate(coarse, idx, dist),
            self.down.groupers[0](xyz, centres, features),
        )


class PointNet2PyTorch(nn.Module):
    def __init__(self):
        super().__init__()
        self.down = pointnet2_pytorch.PointNetSetAbstractionMsg(7, [0.5], [4], 5, [[6]])
        self.up = pointnet2_pytorch.PointNetFeaturePropagation(11, [4])

    def forward(self, xyz, features):
        centres, coarse = self.down(xyz.mT, features)
        return self.up(xyz.mT, centres, features, coarse)


class PointOps(nn.Module):
    def forward(self, xyz, features):
        xyz, feat = xyz.flatten(0, 1).detach(), features.mT.flatten(0, 1)
        offset, new_offset = torch.tensor([[15, 40], [4, 9]], device=xyz.device)
        centres = xyz[pointops.farthest_point_sampling(xyz, offset, new_offset)]
        grouped, _ = pointops.knn_query_and_group(
            feat, xyz, offset, centres, new_offset, None, 3, True
        )
        return flatten(
            pointops.interpolation(centres, xyz, grouped.sum(1), new_offset, offset),
            pointops.knn_query(3, xyz, offset)[1],
            torch_scatter.segment_csr(feat, offset, reduce="max"),
        )


class PyTorch3D(nn.Module):
    def forward(self, xyz, features):
        lengths = torch.tensor([20, 11], device=xyz.device)
        centres, _ = pytorch3d.sample_farthest_points(xyz, lengths, 6)
        return flatten(
            *pytorch3d.ball_query(centres, xyz, None, lengths, 4, 0.5),
            *pytorch3d.chamfer_distance(xyz, centres / 2, lengths, None, xyz, centres, lengths / 2),
            pytorch3d.chamfer_distance(xyz, centres / 2, single_directional=True)[0],
        )


@pytest.mark.only_on("cpu", "cuda")
@pytest.mark.parametrize("network", [DGCNN, PointNet2, PointNet2PyTorch, PointOps, PyTorch3D])
@torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True)
def test_no_graph_breaks(device, compiler, network):
    network = device(network().double())
    inputs = device(torch.rand(2, 20, 3).double()), device(torch.rand(2, 5, 20).double())
    expected = run_module(network, *inputs)
    network.forward = compiler(network.forward)
    torch.testing.assert_close(run_module(network, *inputs), expected)
