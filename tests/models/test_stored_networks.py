"""A checkpoint holds weights by name and only the options that were given, so both the names and
the defaults are part of its format. These figures must never change without a migration."""

import math
import zlib

import pytest
import torch

from gtsops.models.networks import NETWORKS

ARGUMENTS = {"classify": (3,), "parts": (3, 2), "scenes": (3,)}
VERSION_1 = {
    ("classify", "pinet"): (320859533, [4.367955, -2.810911, 5.949362]),
    ("classify", "gts"): (770287061, [3.416106, -2.141298, 5.300985]),
    ("classify", "dgcnn"): (923618994, [-0.550101, 2.556979, -2.009634]),
    ("classify", "geomgcn"): (726873729, [-1.126446, 3.442127, -2.710917]),
    ("parts", "gts"): (3031003875, [4.325409, -1.661945, 0.6247326]),
    ("parts", "dgcnn"): (3397555761, [-5.026776, 0.9403152, 0.431152]),
    ("parts", "geomgcn"): (404187828, [-4.738747, 2.176834, 0.4302442]),
    ("scenes", "dgcnn"): (2953101074, [4.748215, 0.5538433, -1.655774]),
    ("scenes", "geomgcn"): (1579682509, [5.704353, 1.040956, -1.866825]),
}


def fingerprint(task, name):
    """A checksum of the names and shapes, and the logits for weights made from the names."""
    network = NETWORKS[task][name](*ARGUMENTS[task]).double().eval()
    state = network.state_dict()
    for key, tensor in state.items():
        wave = (torch.arange(tensor.numel()).double().square() + zlib.crc32(key.encode())).sin()
        wave = wave.view(tensor.shape)
        tensor.copy_(wave * 2 / math.sqrt(tensor.shape[1]) if tensor.dim() > 1 else wave / 4)
        if tensor.dim() == 1 and key.endswith(("weight", "running_var")):
            tensor += 1
    steps = torch.arange(1, 201).double()
    u, v = steps * 2.399963, steps.square() * 0.7548777
    radius = 0.4 + 0.15 * v.cos()
    points = torch.stack((radius * u.cos(), radius * u.sin(), 0.15 * v.sin()), -1)
    layout = repr(sorted((key, tuple(tensor.shape)) for key, tensor in state.items()))
    return zlib.crc32(layout.encode()), network(points[None]).view(-1, 3).mean(0).tolist()


@pytest.mark.parametrize(("task", "name"), VERSION_1)
def test_version_1_weights_mean_what_they_did(task, name):
    checksum, logits = fingerprint(task, name)
    assert checksum == VERSION_1[task, name][0]
    assert logits == pytest.approx(VERSION_1[task, name][1], rel=1e-5, abs=1e-6)
