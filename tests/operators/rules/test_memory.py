"""Memory grows with the output, never with the square of the points."""

import sys
from unittest import mock

import pytest
import torch
from compare import apply, evaluate
from processes import run_python
from samples import SAMPLES, each_sample, with_kernel

from gtsops._backend import Scratch

# Even a bit for each pair would take 5 GB.
POINTS, BUDGET = 200_000, 2**30

UNDER_A_CAP = f"""
    import resource, torch
    from compare import evaluate
    from samples import SAMPLES

    torch.set_num_threads(2)
    evaluate(SAMPLES[0].operator, SAMPLES[0].single(5000))  # Loads libraries and starts threads.
    with open("/proc/self/statm") as sizes:
        cap = int(sizes.read().split()[0]) * resource.getpagesize() + {BUDGET}
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    for sample in SAMPLES:
        evaluate(sample.operator, sample.single({POINTS}))
        print(sample)
"""


@pytest.mark.only_on("cpu")
@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's memory limits")
def test_large_clouds_run_under_a_memory_cap(device):
    process = run_python(UNDER_A_CAP)
    assert process.stdout.split() == list(map(str, SAMPLES)), process.stderr


@each_sample()
@pytest.mark.only_on("cuda")
@pytest.mark.real_gpu
def test_large_clouds_take_little_gpu_memory(device, sample):
    arguments = apply(device, sample.single(POINTS))
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    evaluate(sample.operator, arguments)
    assert torch.cuda.max_memory_allocated() - before < BUDGET


@each_sample(with_kernel)
@pytest.mark.only_on("emulated")
def test_scratch_grows_with_the_points(device, sample):
    def scratch_bytes(size):
        with mock.patch.object(
            Scratch, "__call__", autospec=True, side_effect=Scratch.__call__
        ) as lend:
            evaluate(sample.operator, sample.single(size))
        return sum(call.args[1] for call in lend.call_args_list)

    # Small clouds are sampled in registers, with no scratch at all.
    size = 400 if sample.has_rows else 8400
    assert 0 < scratch_bytes(4 * size) < 5 * scratch_bytes(size)
