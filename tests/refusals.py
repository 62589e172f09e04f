"""Checks that a length or index out of range is refused, in each device's way."""

import tempfile
from pathlib import Path

import pytest
import torch
from processes import run_python

ON_THE_GPU = """
    import sys, torch, gtsops
    from compare import apply

    arguments = apply(torch.Tensor.cuda, torch.load(sys.argv[2]))
    try:
        getattr(gtsops, sys.argv[1])(**arguments)
    finally:
        torch.cuda.synchronize()
"""


def assert_refused(device, operator, cases, match):
    """Each case is a set of arguments. A GPU tries only the first, since each costs a process."""
    if device.name == "cuda":
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "arguments.pt"
            torch.save(cases[0], path)
            process = run_python(ON_THE_GPU, operator.__name__, str(path))
        assert process.returncode != 0
        assert "device-side assert" in process.stderr
        return
    if device.name == "emulated" and hasattr(torch.ops.gtsops, operator.__name__):
        errors, match = RuntimeError, "device-side assert"
    else:
        errors = (ValueError, IndexError, RuntimeError)
    for arguments in cases:
        with pytest.raises(errors, match=match):
            operator(**arguments)
