"""Pooling whole clouds, by either route."""

import copy

import pytest
import torch
from compare import cotangent
from torch import nn

from gtsops.nn.pooling import global_max, max_and_mean


@pytest.mark.parametrize("width", [3, 40], ids=["narrowing", "widening"])
@pytest.mark.parametrize("training", [True, False], ids=["training", "evaluation"])
@pytest.mark.parametrize("size", [1, 16, 37])
def test_global_max_equals_the_plain_layers(device, width, training, size):
    plain = nn.Sequential(nn.Linear(5, width), nn.BatchNorm1d(width), nn.LeakyReLU(0.2))
    plain[1].weight.detach().normal_()[1] = 0
    layers = device(copy.deepcopy(plain.double().train(training)))
    features = (torch.randn(3, size, 5).double() + 100).requires_grad_()
    results = []
    for own, out in (
        (layers, global_max(device(features), layers)),
        (plain, plain(features.flatten(0, 1)).view(3, size, -1).max(1).values),
    ):
        grads = torch.autograd.grad(out, [features, *own.parameters()], cotangent(out))
        results.append((out, grads, own.state_dict()))
    torch.testing.assert_close(*results, check_device=False)


@pytest.mark.parametrize("hooked", [0, 1, 2], ids=["linear", "norm", "activation"])
def test_a_hook_leaves_a_group_norm_over_whole_clouds(device, hooked):
    project, norm, activation = layers = nn.Sequential(
        nn.Linear(5, 8), nn.GroupNorm(2, 8), nn.ELU()
    )
    features = torch.randn(3, 37, 5)
    expected = activation(norm(project(features).mT)).amax(-1)
    layers[hooked].register_forward_hook(lambda *_: None)
    torch.testing.assert_close(global_max(device(features), device(layers)).cpu(), expected)


def test_max_and_mean(device):
    features = device(torch.randn(2, 9, 4).double()).requires_grad_()
    torch.testing.assert_close(
        max_and_mean(features), torch.cat((features.amax(1), features.mean(1)), -1)
    )
    assert torch.autograd.gradcheck(max_and_mean, features)
