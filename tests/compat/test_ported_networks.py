"""A plain network's weights load strictly into its port, which then computes the same."""

import pytest
import torch
from ports import assert_port_matches

from gtsops.benchmarks.cases import CASES, HEADLINES
from gtsops.benchmarks.cases.ported import PORTS
from gtsops.benchmarks.inputs import TINY, Inputs

# Some of the keys in the originals' checkpoints.
KEYS = {
    "dgcnn": ["bn1.weight", "conv1.0.weight", "conv4.1.running_var", "linear3.bias"],
    "pointnet2-ops": [
        "SA_modules.1.mlps.0.6.weight",
        "SA_modules.2.mlps.0.7.bias",
        "fc_layer.7.bias",
    ],
    "pointnet2-pytorch": [
        "sa1.mlp_convs.2.bias",
        "sa3.mlp_bns.0.running_mean",
        "fp1.mlp_bns.2.bias",
    ],
    "point-transformer": ["fine.transformer.linear_w.5.weight", "fine.bn3.bias", "down.bn.weight"],
}


@pytest.mark.parametrize("name", PORTS)
def test_same_logits_gradients_and_statistics(device, name):
    size = 64 if name == "point-transformer" else 32
    plain, ported = PORTS[name].networks(size)
    assert set(KEYS[name]) <= ported.state_dict().keys()
    assert_port_matches(device, plain, ported, torch.rand(3, size, 3).double() / 2)


@pytest.mark.only_on("cpu", "cuda")
@pytest.mark.parametrize("name", [f"ported-{port}" for port in PORTS])
def test_benchmark_cases_run_only_when_named(device, name):
    assert name not in HEADLINES
    case = CASES[name](Inputs([], TINY, device.torch))
    for contender in case.contenders:
        contender.check(contender.run())
