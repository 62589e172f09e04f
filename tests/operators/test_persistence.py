"""Persistence diagrams against the twin, GUDHI and known answers."""

import math
import runpy
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import torch
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist
from torch.testing import assert_close

import gtsops
from gtsops import _backend, _persistence_gudhi, persistence_diagram, reference


def grid(*sides):
    return torch.cartesian_prod(*(torch.arange(float(side)) for side in sides))


def ring(angles):
    return torch.stack((angles.cos(), angles.sin()), 1)


def polygon(count):
    return ring(torch.arange(count, dtype=torch.float64) * 2 * math.pi / count)


def circle(count):
    return ring(torch.rand(count) * 2 * math.pi)


def torus(count):
    around, through = circle(count), 0.4 * circle(count)
    return torch.cat((around * (1 + through[:, :1]), through[:, 1:]), 1)


def cup(round_body):
    """As in appendix A.3 of GTS-CNN: a filled body, and half a circle for a handle."""
    if round_body:
        body = circle(950) * torch.rand(950, 1).sqrt() * torch.tensor([0.9, 0.4])
    else:
        body = (2 * torch.rand(950, 2) - 1) * torch.tensor([1.2, 0.4])
    handle = 0.25 * ring(torch.rand(50) * math.pi) + 0.01 * torch.randn(50, 2)
    points = torch.cat((body, handle + torch.tensor([0, 0.38])))
    return points @ torch.linalg.qr(torch.randn(2, 2)).Q


def gudhi_diagrams(points, top=1):
    gudhi = pytest.importorskip("gudhi")
    distances = cdist(points.double(), points.double())
    # Once one point is joined to all, the complex is a cone.
    tree = gudhi.SimplexTree.create_from_array(distances, max_filtration=distances.max(1).min())
    if top == 1:
        tree.collapse_edges(2)
    tree.expansion(top + 1)
    tree.compute_persistence(homology_coeff_field=2)
    found = (tree.persistence_intervals_in_dimension(d).tolist() for d in range(top + 1))
    return [torch.tensor(sorted(bars), dtype=torch.float64).view(-1, 2) for bars in found]


def assert_same_bars(actual, expected):
    """Each bar has a partner of its own within rounding, which may reorder near ties."""
    assert actual.shape == expected.shape
    assert actual.tolist() == sorted(actual.tolist())
    assert (actual[:, 0] < actual[:, 1]).all()
    tolerance = 4 * torch.finfo(actual.dtype).eps
    left, expected = np.ones(len(expected), bool), expected.double().numpy()
    for bar in actual.double().cpu().numpy():
        partners = np.flatnonzero(left & np.isclose(expected, bar, tolerance, 0).all(1))
        assert len(partners), f"{bar} is not expected"
        left[partners[0]] = False


SMALL = {
    "line": lambda: torch.rand(20, 1),
    "plane": lambda: torch.rand(30, 2),
    "space": lambda: torch.randn(33, 3),
    "many dimensions": lambda: torch.randn(30, 20),
    "lattice": lambda: torch.randint(4, (30, 3)).float(),
    "rounded lattice": lambda: torch.randint(7, (30, 2)) / 7,
    "bits": lambda: torch.randint(2, (30, 12)).float(),
    "simplex": lambda: torch.eye(18),
    "polygon": lambda: polygon(18),
    "far parts": lambda: torch.cat((circle(15), 1e-3 * circle(15) + 50)),
}


@pytest.mark.parametrize("dimension", [0, 1])
@pytest.mark.parametrize("name", SMALL)
def test_equals_the_twin_at_every_cpu_level(name, dimension, monkeypatch):
    points = torch.stack([SMALL[name]() for _ in range(3)])
    expected = reference.persistence_diagram(points, dimension)
    for level in range(len(gtsops.build_info()["cpu_levels"])):
        monkeypatch.setattr(_backend, "CPU_LEVEL", level)
        for ours, twin in zip(persistence_diagram(points, dimension), expected, strict=True):
            assert_same_bars(ours, twin)


LARGE = {
    "square grid": lambda: grid(17, 15),
    "rounded grid": lambda: grid(7, 7, 6) / 10,
    "grid with holes": lambda: grid(25, 25)[torch.rand(625) < 0.5],
    "duplicates": lambda: torch.rand(150, 3)[torch.randint(150, (300,))],
    "polygon": lambda: polygon(150),
    "circle": lambda: circle(200),
    "torus": lambda: torus(550),
    "flat torus": lambda: torch.cat((circle(250), circle(250)), 1),
    "round cup": lambda: cup(round_body=True),
    "square cup": lambda: cup(round_body=False),
    "clusters": lambda: torch.randn(300, 2) + 100 * polygon(6).repeat(50, 1),
    "many scales": lambda: (circle(40) * 10.0 ** torch.arange(6)[:, None, None]).flatten(0, 1),
    "many dimensions": lambda: torch.randn(120, 32),
    "more ties than a band holds": lambda: torch.cat((torch.eye(260)[4:], square_in(260))),
}


def square_in(dims):
    """A loop that lives while every edge of a unit simplex arrives."""
    return torch.nn.functional.pad(1.25 * grid(2, 2) + 9, (0, dims - 2))


@pytest.mark.parametrize("name", LARGE)
def test_equals_gudhi(name):
    points = LARGE[name]()
    for dimension, expected in enumerate(gudhi_diagrams(points)):
        assert_same_bars(persistence_diagram(points, dimension), expected)
        assert_same_bars(persistence_diagram(points.double(), dimension), expected)


def test_equals_gudhi_on_modelnet(real_data):
    decode = runpy.run_path(str(real_data / "unpack_modelnet40.py"))["decode"]
    gaps = np.load(real_data / "modelnet40.npz")["gaps"]
    for points in torch.from_numpy(decode(gaps[:, ::5000])):
        for dimension, expected in enumerate(gudhi_diagrams(points)):
            assert_same_bars(persistence_diagram(points, dimension), expected)


def test_known_answers_on_large_clouds():
    squares = torch.tensor([[1, math.sqrt(2)]]).expand(69 * 69, 2)
    assert_close(persistence_diagram(grid(70, 70)), squares)
    # The loop of a polygon dies with the first edge that spans a third of it.
    chords = 2 * torch.tensor([[math.pi / 1500, math.pi / 3]], dtype=torch.float64).sin()
    assert_close(persistence_diagram(polygon(1500)), chords)


def test_components_die_with_the_spanning_tree():
    points = torch.randn(700, 3, dtype=torch.float64)
    deaths = [*np.sort(minimum_spanning_tree(cdist(points, points)).data), math.inf]
    assert_same_bars(persistence_diagram(points, 0), torch.tensor([(0, d) for d in deaths]))


def test_order_of_points_and_spare_axes_change_nothing():
    points = torus(1200)
    shuffled = torch.nn.functional.pad(points[torch.randperm(1200)], (0, 11))
    assert_same_bars(persistence_diagram(shuffled), persistence_diagram(points))


def test_a_bar_too_short_for_float32_stays_open():
    sliver = grid(2, 2) * torch.tensor([1, 1e-5])
    assert persistence_diagram(sliver).tolist() == [[1, 1 + 2**-23]]


@pytest.mark.parametrize("dimension", [0, 1])
def test_batches(device, dimension):
    lengths = [40, 0, 1, 2, 25]
    padded = torch.randn(5, 40, 3)
    clouds = [cloud[:size] for cloud, size in zip(padded, lengths, strict=True)]
    expected = [device(persistence_diagram(cloud, dimension)) for cloud in clouds]
    assert [len(bars) for bars in expected[1:4]] == ([0, 1, 2] if dimension == 0 else [0, 0, 0])
    for points in (padded, torch.cat(clouds)):
        found = persistence_diagram(
            device(points), dimension, lengths=device(torch.tensor(lengths))
        )
        assert_close(found, expected, rtol=0, atol=0)
    assert persistence_diagram(device(torch.empty(0, 5, 3)), dimension) == []


@pytest.mark.parametrize("dimension", [0, 1])
def test_points_that_are_not_finite_are_left_out(dimension):
    points = torch.randn(60, 3)
    points[::7, 1] = torch.tensor([math.nan, math.inf, -math.inf]).repeat(3)
    finite = points.isfinite().all(1)
    found = persistence_diagram(points.requires_grad_(), dimension)
    assert torch.equal(found, persistence_diagram(points[finite], dimension))
    found[:-1].sum().backward()
    assert points.grad.isfinite().all()
    assert not points.grad[~finite].any()
    assert persistence_diagram(points[~finite], dimension).shape == (0, 2)


def test_identical_points():
    points = torch.ones(20_000, 3)
    assert persistence_diagram(points, 0).tolist() == [[0, math.inf]]
    assert persistence_diagram(points, 1).shape == (0, 2)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_types_and_strides(device, dtype):
    points = device(torch.randn(6, 100)).to(dtype).T[::2, ::2]
    expected = persistence_diagram(points.float().contiguous())
    assert_close(persistence_diagram(points), expected, rtol=0, atol=0)


@pytest.mark.parametrize("dimension", [0, 1])
@pytest.mark.parametrize(
    ("dtype", "exponent"),
    [(torch.float32, -100), (torch.float32, 100), (torch.float64, -1000), (torch.float64, 1000)],
)
def test_any_scale_and_offset(dtype, exponent, dimension):
    points = torch.randint(1000, (80, 3)).to(dtype).requires_grad_()
    moved = ((points.detach() + 2**22) * 2.0**exponent).requires_grad_()
    found, expected = (persistence_diagram(cloud, dimension) for cloud in (moved, points))
    assert torch.equal(found, expected * 2.0**exponent)
    (found[:-1].sum() + expected[:-1].sum()).backward()
    assert_close(moved.grad, points.grad)


def test_a_far_outlier_or_a_huge_constant_axis_changes_no_loop():
    points = torch.rand(60, 2, dtype=torch.float64) * 1e-100
    expected = persistence_diagram(points)
    for padding, value in (((0, 0, 0, 1), 1e100), ((0, 1), 1e300)):
        found = persistence_diagram(torch.nn.functional.pad(points, padding, value=value))
        assert torch.equal(found, expected)


def test_threads_change_nothing():
    points, threads = (
        torch.randint(9, (6, 200, 3)).float().requires_grad_(),
        torch.get_num_threads(),
    )
    results = []
    try:
        for count in (1, 3):
            torch.set_num_threads(count)
            bars = torch.cat(persistence_diagram(points))
            results.append((bars, *torch.autograd.grad(bars.sum(), points)))
    finally:
        torch.set_num_threads(threads)
    assert_close(*results, rtol=0, atol=0)


@pytest.mark.parametrize("dimension", [0, 1])
def test_gradients(device, dimension):
    points = device(torch.randn(2, 20, 3, dtype=torch.float64)).requires_grad_()

    def finite_bars(points):
        bars = torch.cat(persistence_diagram(points, dimension, lengths=[20, 15]))
        return bars[bars[:, 1].isfinite()]

    assert len(finite_bars(points)) > 1
    assert torch.autograd.gradcheck(finite_bars, points, fast_mode=True, nondet_tol=1e-12)
    assert torch.autograd.gradgradcheck(finite_bars, points, fast_mode=True, nondet_tol=1e-12)


def test_a_compiled_function_may_call_it():
    def total_persistence(points):
        return persistence_diagram(2 * points).diff().sum()

    points = torch.rand(50, 2)
    assert torch.compile(total_persistence, backend="eager")(points) == total_persistence(points)


def test_voids_equal_the_twin_and_gudhi():
    pytest.importorskip("gudhi")
    sphere = torch.nn.functional.normalize(torch.randn(40, 3))
    assert_same_bars(persistence_diagram(sphere, 2), gudhi_diagrams(sphere, top=2)[2])
    octahedron = torch.cat((torch.eye(3), -torch.eye(3)))
    assert_close(persistence_diagram(octahedron, 2), torch.tensor([[math.sqrt(2), 2]]))
    assert_same_bars(
        persistence_diagram(polygon(9), 2), reference.persistence_diagram(polygon(9), 2)
    )


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_alpha_values_are_diameters(scale):
    pytest.importorskip("gudhi")
    found = persistence_diagram(grid(4, 4).double() * scale, filtration="alpha") / scale
    long_bars = found[found.diff()[:, 0] > 1e-9]
    assert_close(long_bars.float(), torch.tensor([[1, math.sqrt(2)]]).expand(9, 2))
    points = torch.randn(50, 3, dtype=torch.float64) * scale
    assert_same_bars(
        persistence_diagram(points, 0, filtration="alpha"), persistence_diagram(points, 0)
    )


@pytest.mark.parametrize(("filtration", "dimension"), [("alpha", 0), ("alpha", 1), ("rips", 2)])
def test_gudhi_takes_degenerate_clouds(filtration, dimension):
    pytest.importorskip("gudhi")
    points = torch.ones(4, 6, 3)
    points[3] *= torch.tensor([0, 1, 2, 3, 3, math.nan])[:, None]
    found = persistence_diagram(points, dimension, lengths=[0, 1, 6, 6], filtration=filtration)
    assert [len(bars) for bars in found] == ([0, 1, 1, 4] if dimension == 0 else [0] * 4)


def test_what_gudhi_cannot_do_is_refused(monkeypatch):
    pytest.importorskip("gudhi")
    with pytest.raises(NotImplementedError, match=r"points\.detach"):
        persistence_diagram(torch.rand(9, 2, requires_grad=True), filtration="alpha")
    # No edge of a cross-polytope collapses: this one has 60 edges, 160 triangles, 240 tetrahedra.
    monkeypatch.setattr(_persistence_gudhi, "MOST_SIMPLICES", 400)
    with pytest.raises(ValueError, match="subsample"):
        persistence_diagram(torch.cat((torch.eye(6), -torch.eye(6))), 2)


def test_only_other_diagrams_need_gudhi(monkeypatch):
    monkeypatch.setitem(sys.modules, "gudhi", None)
    assert len(persistence_diagram(grid(2, 2))) == 1
    for options in ({"filtration": "alpha"}, {"dimension": 2}):
        with pytest.raises(ImportError, match="pip install gudhi"):
            persistence_diagram(grid(2, 2), **options)


@pytest.mark.parametrize(("dimension", "most"), [(0, 131_072), (1, 32_768), (2, 2048)])
def test_large_clouds_are_refused(dimension, most):
    with pytest.raises(ValueError, match=f"{most} points.*got {most + 1}. Subsample.*alpha"):
        persistence_diagram(torch.rand(2, most + 1, 3), dimension, lengths=[most, most + 1])


@pytest.mark.parametrize(
    ("points", "options", "error", "message"),
    [
        (np.zeros((5, 3)), {}, TypeError, "points must be a torch.Tensor"),
        (torch.zeros(5), {}, ValueError, r"points must have shape.*\(5,\)"),
        (torch.zeros(5, 3).long(), {}, TypeError, "points must be float.*int64"),
        (torch.zeros(5, 3), {"dimension": -1}, ValueError, "dimension.*-1"),
        (torch.zeros(5, 3), {"dimension": 0.5}, TypeError, "dimension.*float"),
        (torch.zeros(5, 3), {"filtration": "cech"}, ValueError, "filtration.*cech"),
        (torch.zeros(5, 3), {"lengths": [2, 2]}, RuntimeError, "lengths"),
        (torch.zeros(2, 5, 3), {"lengths": [2]}, ValueError, "lengths"),
    ],
)
def test_bad_arguments(points, options, error, message):
    with pytest.raises(error, match=message):
        persistence_diagram(points, **options)


LONG_CALLS = """
import signal, torch, gtsops
signal.signal(signal.SIGINT, signal.default_int_handler)
circles = torch.nn.functional.normalize(torch.randn(3, 30_000, 2), dim=-1)
for points, dimension in ((circles[0], 1), (circles, 1), (torch.rand(100_000, 40), 0)):
    try:
        print("started", flush=True)
        gtsops.persistence_diagram(points, dimension)
    except KeyboardInterrupt:
        print("interrupted", flush=True)
"""


def test_ctrl_c_stops_a_long_call(tmp_path):
    command = [sys.executable, "-c", LONG_CALLS]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as child:
        try:
            for delay in (1.5, 0.3, 0.5):
                assert child.stdout.readline() == "started\n"
                time.sleep(delay)
                child.send_signal(signal.SIGINT)
                sent = time.monotonic()
                assert child.stdout.readline() == "interrupted\n"
                assert time.monotonic() - sent < 3
        finally:
            child.kill()
