"""The `device` fixture runs a test on the CPU kernels, the emulated CUDA kernels and a real GPU."""

import functools
import os
import zlib
from pathlib import Path

import pytest
import torch
from devices import DEVICES, activate
from emulator import card
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("compare", "meshes", "refusals")

MARKERS = (
    "only_on(*names): skipped on the other devices",
    "real_gpu: skipped on the emulated card, for which it is too large or too close to the driver",
    "device_assertion: trips a device assertion, which on a GPU takes a process of its own",
    "sanitizer: small tests that between them launch every CUDA kernel, for compute-sanitizer",
)

# A test's examples may share its device.
settings.register_profile(
    "seeded",
    max_examples=50,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=HealthCheck,
)
settings.load_profile("seeded")


def pytest_configure(config):
    for marker in MARKERS:
        config.addinivalue_line("markers", marker)
    torch.backends.cudnn.allow_tf32 = False  # Plain layers are what ours are compared with.
    # Deterministic mode needs this before cuBLAS starts.
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")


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


def pytest_runtest_logfinish(nodeid):
    """A fault on a GPU fails all later tests of its process. xdist replaces a worker that ends."""
    if "PYTEST_XDIST_WORKER" in os.environ and "cuda" in nodeid and torch.cuda.is_available():
        try:
            torch.cuda.synchronize()
        except RuntimeError:
            os._exit(1)


@pytest.fixture
def device(request):
    """A `devices.Device`. Under emulation, each test has its own order of CUDA threads."""
    only_on = request.node.get_closest_marker("only_on")
    if only_on and request.param not in only_on.args:
        pytest.skip(f"only on {' and '.join(only_on.args)}")
    if (
        request.param == "cuda"
        and request.node.get_closest_marker("real_gpu")
        and card.is_installed()
    ):
        pytest.skip("needs a real GPU")
    with activate(request.param, seed=zlib.crc32(request.node.name.encode())) as active:
        yield active


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(autouse=True)
def one_thread():
    """Idle OpenMP threads spin, which is slow on a busy machine. A test may ask for more."""
    torch.set_num_threads(1)


@pytest.fixture
def deterministic():
    torch.use_deterministic_algorithms(True)
    yield
    torch.use_deterministic_algorithms(False)


@pytest.fixture
def compiler():
    """`torch.compile` for whole graphs of any size, with nothing kept from earlier tests."""
    torch.compiler.reset()
    return functools.partial(torch.compile, fullgraph=True, dynamic=True, backend="aot_eager")


@pytest.fixture
def real_data():
    if "GTSOPS_TEST_DATA" not in os.environ:
        pytest.skip("GTSOPS_TEST_DATA does not name a folder of real data")
    return Path(os.environ["GTSOPS_TEST_DATA"])
