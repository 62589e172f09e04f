"""The emulated card refuses what a GPU would, so these hold on both."""

import pytest
import torch
from graphs import capture, forbid_waits
from processes import run_python

pytestmark = pytest.mark.only_on("cuda")


def test_devices_do_not_mix(device):
    values = device(torch.ones(3))
    assert (values + torch.tensor(1)).tolist() == [2, 2, 2]
    with pytest.raises(RuntimeError, match="same device"):
        values + torch.ones(3)
    with pytest.raises(TypeError, match="to numpy"):
        values.numpy()


@pytest.mark.parametrize(
    "wait",
    [
        lambda values: values[0].item(),
        lambda values: values.cpu(),
        lambda values: values.nonzero(),
        lambda values: values[values > 0],
        lambda values: values.new_tensor([1, 2]),
    ],
    ids=["item", "download", "nonzero", "mask", "upload"],
)
def test_waits_are_seen(device, wait):
    values = device(torch.ones(3))
    with forbid_waits(), pytest.raises(RuntimeError, match="synchronizing"):
        wait(values)


def test_a_replay_reads_new_values_and_runs_no_python(device):
    values, factors = device(torch.ones(3)), [2]
    graph, result = capture(lambda: values * factors[0])
    values.fill_(5)
    factors[0] = 3
    graph.replay()
    assert result.tolist() == [10, 10, 10]


@pytest.mark.device_assertion
def test_an_index_out_of_range_is_no_index_error(device):
    process = run_python("import torch; torch.ones(3).cuda()[torch.tensor([3]).cuda()].tolist()")
    assert "device-side assert" in process.stderr
