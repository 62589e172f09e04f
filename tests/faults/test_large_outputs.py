"""Offsets past 2^31 elements. Each test needs up to 11 GB, so they run only if asked for."""

import ctypes
import mmap
import os

import pytest
import torch

import gtsops
from gtsops import _backend
from gtsops._batches import clouds_of

pytestmark = [
    pytest.mark.skipif(os.environ.get("GTSOPS_TEST_LARGE") != "1", reason="GTSOPS_TEST_LARGE"),
    pytest.mark.only_on("cpu", "cuda"),
]
ROWS = 2**15 + 40  # Of 2^16 elements each.


def test_group_and_its_gradient(device):
    features = device(torch.randint(4, (500, 1024)).float()).requires_grad_()
    index = device(torch.randint(500, (ROWS, 64)))
    grouped = gtsops.group(features, index)
    assert grouped.numel() > 2**31
    for rows, listed in zip(grouped.detach().split(64), index.split(64), strict=True):
        assert torch.equal(rows, features.detach()[listed])
    [gradient] = torch.autograd.grad(grouped, features, grouped.detach())
    assert torch.equal(gradient, features * index.flatten().bincount(minlength=500)[:, None])


def test_reduce_reads_and_writes_past_the_boundary(device):
    features = device(torch.rand(9, 2**16))
    index = device(torch.randint(9, (ROWS, 1)))
    out = gtsops.neighbor_reduce(features, index, "sum")
    for rows, listed in zip(out.split(64), index.split(64), strict=True):
        assert torch.equal(rows, features[listed[:, 0]])
    last = device(torch.arange(ROWS - 80, ROWS).view(-1, 2))
    assert torch.equal(gtsops.neighbor_reduce(out, last), out[last].amax(1))


def looped(shape, dtype):
    """A tensor in which most rows before the last 80 share one block of memory."""
    block, row, fixed = 2**26, shape[1] * dtype.itemsize, 0x10
    pages = mmap.mmap(-1, shape[0] * row, mmap.MAP_PRIVATE)
    tensor = torch.frombuffer(pages, dtype=dtype).view(shape)
    remap = ctypes.CDLL(None).mmap
    remap.restype, remap.argtypes = ctypes.c_long, [ctypes.c_long] * 6
    access, shared = mmap.PROT_READ | mmap.PROT_WRITE, os.memfd_create("looped")
    os.ftruncate(shared, block)
    for address in range(tensor.data_ptr(), tensor[-80].data_ptr() - block, block):
        assert remap(address, block, access, mmap.MAP_SHARED | fixed, shared, 0) == address
    os.close(shared)
    return tensor


@pytest.mark.parametrize("kernel", ["knn", "radius_search", "log_polar"])
@pytest.mark.only_on("cpu")
def test_searches(device, kernel):
    """The outputs would take 26 GB, so only the rows on either side of 2^31 are kept apart."""
    points, k = torch.rand(ROWS // 8, 8, 3), 2**16
    outputs = [looped((ROWS, k), dtype) for dtype in (torch.int64, torch.float32)]
    clouds = clouds_of(points, None)
    fields, expected = {
        "knn": ((clouds, True, True, tuple(outputs), False), gtsops.knn(points, 9)),
        "radius_search": (
            (clouds, True, True, 0.7, True, tuple(outputs)),
            gtsops.radius_neighbors(points, 0.7, 9, order="index"),
        ),
        "log_polar": (
            (0.5, 1.25, False, tuple(outputs)),
            gtsops.log_polar_neighbors(points, 9, theta=0.5),
        ),
    }[kernel]
    _backend.launch(kernel, points.device, clouds, *fields)
    for output, values in zip(outputs, expected, strict=True):
        last = values.flatten(0, 1)[-80:]
        assert torch.equal(output[-80:, :9], last)
        assert (output[-80:, 9:] == last[:, -1:]).all()
