"""Batches, types, errors and Ctrl-C in reconstruct_surface, and ball pivoting."""

import math
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from surfaces import area, lattice, normals, sphere

import gtsops
from gtsops import reconstruct_surface

LENGTHS = [60, 0, 2, 100, 35]


@pytest.fixture(params=["advancing_front", "ball_pivoting"])
def method(request):
    if request.param == "ball_pivoting":
        pytest.importorskip("open3d")
    return request.param


def test_padded_and_packed_batches_equal_their_clouds(method):
    padded = sphere(500).view(5, 100, 3)
    clouds = [cloud[:length] for cloud, length in zip(padded, LENGTHS, strict=True)]
    meshes = [reconstruct_surface(cloud, method=method) for cloud in clouds]
    assert len(meshes[0]) > 60

    expected = torch.nn.utils.rnn.pad_sequence(meshes, batch_first=True, padding_value=-1)
    assert torch.equal(reconstruct_surface(padded, lengths=LENGTHS, method=method), expected)

    expected = torch.cat([mesh + sum(LENGTHS[:number]) for number, mesh in enumerate(meshes)])
    packed = reconstruct_surface(torch.cat(clouds), lengths=torch.tensor(LENGTHS), method=method)
    assert torch.equal(packed, expected)


@pytest.mark.parametrize(
    ("shape", "lengths", "expected"),
    [((0, 5, 3), None, (0, 0, 3)), ((2, 0, 3), None, (2, 0, 3)), ((0, 3), [], (0, 3))],
)
def test_empty_batches(shape, lengths, expected, method):
    faces = reconstruct_surface(torch.zeros(shape), lengths=lengths, method=method)
    assert (faces.shape, faces.dtype) == (expected, torch.int64)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_types_and_strides_give_the_same_faces_on_the_same_device(dtype, device):
    points = device(sphere(400).to(dtype)).T.contiguous().T[::2].requires_grad_()
    faces = reconstruct_surface(points)
    assert faces.device == points.device
    assert torch.equal(faces.cpu(), reconstruct_surface(points.cpu().double().contiguous()))


def test_threads_do_not_change_the_result():
    points, threads, results = torch.rand(7, 200, 3), torch.get_num_threads(), []
    try:
        for count in (1, 3):
            torch.set_num_threads(count)
            results.append(reconstruct_surface(points))
    finally:
        torch.set_num_threads(threads)
    assert torch.equal(*results)


@pytest.mark.parametrize(
    ("points", "options", "error", "message"),
    [
        ([[0.0, 0, 0]], {}, TypeError, "points must be a torch.Tensor; got list"),
        (torch.zeros(5, 2), {}, ValueError, r"points must have shape .*got \(5, 2\)"),
        (torch.zeros(5, 3).long(), {}, TypeError, "points must be .*got torch.int64"),
        (torch.zeros(5, 3), {"method": "poisson"}, ValueError, "method must be .*got 'poisson'"),
        (torch.zeros(5, 3), {"lengths": [2, 2]}, (ValueError, RuntimeError), "lengths"),
        (torch.zeros(1, 5, 3), {"lengths": [6]}, (ValueError, RuntimeError), "lengths"),
    ],
)
def test_errors_name_the_argument(points, options, error, message):
    with pytest.raises(error, match=message):
        reconstruct_surface(points, **options)


INTERRUPTED = """
import signal, sys, torch, gtsops
signal.signal(signal.SIGINT, signal.default_int_handler)
for points in torch.rand(3_000_000, 3), torch.rand(1000, 3).expand(10_000, -1, -1):
    try:
        print("started", flush=True)
        gtsops.reconstruct_surface(points)
        print("finished", flush=True)
    except KeyboardInterrupt:
        print("stopped", flush=True)
"""


def test_ctrl_c_stops_a_large_cloud_and_a_long_batch():
    command = [sys.executable, "-c", INTERRUPTED]
    home = Path(gtsops.__file__).parents[1]  # So that the child imports this gtsops.
    with subprocess.Popen(command, cwd=home, stdout=subprocess.PIPE, text=True) as child:
        try:
            for _ in range(2):
                assert child.stdout.readline() == "started\n"
                time.sleep(0.5)
                child.send_signal(signal.SIGINT)
                sent = time.monotonic()
                assert child.stdout.readline() == "stopped\n"
                assert time.monotonic() - sent < 3
        finally:
            child.kill()


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-200, 0), (1e200, 0), (1, 1e8)])
def test_ball_pivoting_covers_a_sphere_at_any_scale(scale, offset):
    pytest.importorskip("open3d")
    points = sphere(500, torch.float64)
    points = torch.cat((torch.full((1, 3), math.nan), points, points))
    faces = reconstruct_surface(points * scale + offset, method="ball_pivoting")
    assert 1 <= faces.min() <= faces.max() <= 500
    assert area(points, faces) == pytest.approx(4 * math.pi, rel=0.1)
    assert ((normals(points, faces) * points[faces[:, 0]]).sum(1) > 0).all()


def test_ball_pivoting_covers_a_flat_grid_once():
    pytest.importorskip("open3d")
    points = lattice(12, 12, 1)
    faces = reconstruct_surface(points, method="ball_pivoting")
    assert area(points, faces) == pytest.approx(11 * 11)


def test_a_missing_open3d_names_the_remedy(monkeypatch):
    monkeypatch.setitem(sys.modules, "open3d", None)
    with pytest.raises(ImportError, match="pip install open3d"):
        reconstruct_surface(sphere(10), method="ball_pivoting")
