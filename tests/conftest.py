"""The `device` fixture runs a test on the CPU kernels, the emulated CUDA kernels and a real GPU."""

import os
import zlib
from pathlib import Path

import pytest
import torch
from devices import DEVICES, activate


def pytest_configure(config):
    # Workers already fill the cores, and idle OpenMP threads spin.
    if hasattr(config, "workerinput"):
        torch.set_num_threads(1)


def pytest_addoption(parser):
    parser.addoption(
        "--device",
        action="append",
        choices=DEVICES,
        help="run only the tests that take a device, and only on this one (repeatable)",
    )


def pytest_generate_tests(metafunc):
    if "device" in metafunc.fixturenames:
        available = [name for name in DEVICES if name != "cuda" or torch.cuda.is_available()]
        names = metafunc.config.getoption("--device") or available
        metafunc.parametrize("device", names, indirect=True)


def pytest_collection_modifyitems(config, items):
    if config.getoption("--device"):
        config.hook.pytest_deselected(items=[i for i in items if "device" not in i.fixturenames])
        items[:] = [item for item in items if "device" in item.fixturenames]


@pytest.fixture
def device(request):
    """A `devices.Device`. Under emulation, each test has its own order of CUDA threads."""
    with activate(request.param, seed=zlib.crc32(request.node.name.encode())) as active:
        yield active


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def real_data():
    if "GTSOPS_TEST_DATA" not in os.environ:
        pytest.skip("GTSOPS_TEST_DATA does not name a folder of real data")
    return Path(os.environ["GTSOPS_TEST_DATA"])
