"""Input past a limit is refused at once, in little memory. An absurd k costs no rows nothing."""

import mmap
import resource
import sys
import time
import warnings
from pathlib import Path

import pytest
import torch
from processes import run_python

import gtsops
from gtsops._edge_extremes import edge_extremes

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's memory limits")

BUDGET, CPU_SECONDS = 2**28, 2
NO_MEMORY = "allocate|overflow"


def zeros(*shape, dtype=torch.float32):
    """Contiguous, and in no memory however large."""
    size = torch.Size(shape).numel() * dtype.itemsize
    pages = mmap.mmap(-1, size, mmap.MAP_PRIVATE, mmap.PROT_READ)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # That it is read-only.
        return torch.frombuffer(pages, dtype=dtype).view(shape)


def searches(points, k):
    faces = torch.zeros(0, 3, dtype=torch.int64)
    return {
        "knn": lambda: gtsops.knn(points, k, include_self=False).index,
        "radius": lambda: gtsops.radius_neighbors(points, 1, k, include_self=False).index,
        "by index": lambda: gtsops.radius_neighbors(points, 1, k, order="index").index,
        "log-polar": lambda: gtsops.log_polar_neighbors(points, k).index,
        "rings": lambda: gtsops.ring_neighbors(faces, len(points), k),
        "mesh": lambda: gtsops.mesh_neighbors(points, k, faces),
        "adaptive": lambda: gtsops.adaptive_neighbors(points, k),
    }


def refusals():
    """Pairs of a call and what its error must say."""
    points = torch.rand(50, 3)
    for k in (2**31, 2**40, 2**63 - 1):
        for call in searches(points, k).values():
            yield call, NO_MEMORY
        yield lambda k=k: gtsops.farthest_points(points, k), NO_MEMORY
        yield lambda k=k: gtsops.interpolate(points, points, points, k), NO_MEMORY
    for dimension, most in enumerate((2**17, 2**15, 2**11)):
        cloud = torch.rand(most + 1, 3)
        yield lambda c=cloud, d=dimension: gtsops.persistence_diagram(c, d), f"{most} points"
    too_many = zeros(2**31 - 2**16 + 1, 3)
    repeated = torch.zeros(1, 3).expand(too_many.shape)
    for call in (
        *searches(repeated, 4).values(),
        lambda: gtsops.reconstruct_surface(too_many),
        lambda: gtsops.persistence_diagram(too_many),
        lambda: gtsops.group(repeated, torch.zeros(1, 1, dtype=torch.int64)),
    ):
        yield call, f"may have {len(too_many) - 1} points"
    yield lambda: gtsops.farthest_points(too_many, 1), f"may have {len(too_many) - 1} points"
    too_wide, too_long = zeros(1, 2**28 + 1), zeros(1, 2**31, dtype=torch.int64)
    yield lambda: gtsops.knn(too_wide, 1), f"{2**28} axes"
    yield lambda: gtsops.farthest_points(too_wide, 1), f"{2**28} axes"
    yield lambda: gtsops.neighbor_reduce(points, too_long), f"entries a row; got {2**31}"
    yield lambda: gtsops.estimate_normals(points[:1], too_long), f"entries a row; got {2**31}"


def assert_no_rows_cost_nothing(k):
    for name, call in searches(torch.zeros(0, 3), k).items():
        assert call().shape == (0, k), name
    features, index = torch.ones(5, 1, requires_grad=True), torch.zeros(0, k, dtype=torch.int64)
    for output in (
        gtsops.group(features, index),
        gtsops.neighbor_reduce(features, index),
        edge_extremes(features[None], None, index[None], None, False).picked,
    ):
        [gradient] = torch.autograd.grad(output, features, torch.ones_like(output))
        assert gradient.tolist() == [[0]] * 5


def check_under_a_cap():
    torch.set_num_threads(1)
    calls = list(refusals())
    assert_no_rows_cost_nothing(1)  # Loads libraries.
    cap = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize() + BUDGET
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    for number, (call, message) in enumerate(calls):
        start = time.process_time()
        with pytest.raises((ValueError, RuntimeError), match=message):
            call()
        assert time.process_time() - start < CPU_SECONDS, f"call {number} is slow"
    for k in (2**30, 2**40, 2**61, 2**63 - 1):
        assert_no_rows_cost_nothing(k)


def test_input_past_a_limit_is_refused_under_a_memory_cap():
    process = run_python("from faults.test_limits import check_under_a_cap; check_under_a_cap()")
    assert process.returncode == 0, process.stderr
