"""A quick share of the seeded cases, and proof that the sanitizers see into the kernels."""

import re
from unittest import mock

import emulator
import pytest
from fuzz.check import check
from processes import run_python

from gtsops import _backend

QUICK = {"cpu": 1500, "emulated": 400}


@pytest.fixture
def run_sanitized(monkeypatch):
    def run(code, *arguments):
        emulator.build_core(sanitized=True)  # Here, where it has no time limit.
        for name, value in emulator.sanitizer_environment().items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("OMP_WAIT_POLICY", "passive")  # Cases take more threads than cores.
        return run_python(code, *arguments)

    return run


@pytest.mark.parametrize("name", QUICK)
def test_seeded_cases_under_the_sanitizers(run_sanitized, name):
    process = run_sanitized("import fuzz.__main__", name, "0", str(QUICK[name]))
    report = process.stdout + process.stderr[max(process.stderr.rfind("\nseed "), 0) :]
    assert process.returncode == 0, report
    assert f"{QUICK[name]} passed" in process.stdout


@pytest.mark.only_on("cpu", "cuda")
def test_seeded_cases_reach_every_kernel(device):
    """In the build that users run, whose inlined and unrolled code is not the sanitized one's."""
    core = mock.Mock(wraps=_backend.core, cuda_archs=_backend.core.cuda_archs)
    with mock.patch.object(_backend, "core", core):
        for seed in range(10_000, 10_500):
            check(device.name, seed)
    kernels = {name for name, value in vars(_backend.core).items() if callable(value)}
    on_the_host = {"advancing_front", "rips_bars"} if device.name == "cuda" else set()
    assert {call[0] for call in core.method_calls} == kernels - on_the_host


# The output is one row short, as it would be for a kernel that went one row too far.
OVERRUN = """
    import sys, torch
    from devices import activate
    from gtsops import _backend

    rows = torch.rand(9, 3)
    with activate(sys.argv[1]):
        _backend.launch("unit_rows", rows.device, rows, torch.empty(8, 4))
"""


@pytest.mark.parametrize("name", QUICK)
def test_an_overrun_of_a_tensor_is_seen(run_sanitized, name):
    process = run_sanitized(OVERRUN, name)
    assert process.returncode != 0
    assert re.search(r"heap-buffer-overflow.*WRITE of size 4.*unit_rows", process.stderr, re.S)
    assert re.search(r"0 bytes (to the right of|after) 128-byte region", process.stderr)
