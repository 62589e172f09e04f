"""Persistence images and B-spline grids against their definitions."""

import math
from functools import partial

import numpy as np
import pytest
import torch
from scipy.interpolate import BSpline
from torch.nn.utils.rnn import pad_sequence
from torch.testing import assert_close

from gtsops import (
    _persistence_vectors,
    persistence_bspline_grid,
    persistence_diagram,
    persistence_image,
    reference,
)

EXTENT = (0.8, 0.5)

each_operator = pytest.mark.parametrize(
    "operator",
    [
        pytest.param(partial(persistence_image, size=7), id="image"),
        pytest.param(partial(persistence_bspline_grid, size=7, iterations=4), id="grid"),
        pytest.param(partial(persistence_bspline_grid, size=15, iterations=4), id="large grid"),
    ],
)


def diagram(count):
    """Some bars lie outside the extent."""
    return (torch.rand(count, 2, dtype=torch.float64) * torch.tensor([1, 0.6])).cumsum(1)


@pytest.mark.parametrize("options", [{}, {"sigma": 0.2, "scale": 3, "shift": -1}])
def test_image_is_the_integral_of_the_persistence_surface(device, options):
    bars, size = diagram(9), 8
    sigma, scale, shift = ({"sigma": 0.1, "scale": 10, "shift": 0.5} | options).values()
    nodes, weights = np.polynomial.legendre.leggauss(12)
    across = (np.arange(size)[:, None] + (nodes + 1) / 2).ravel() / size
    x, y = np.meshgrid(across * EXTENT[0], across * EXTENT[1])
    surface = sum(  # Equations 4 and 5 of GTS-CNN.
        np.exp(-((x - birth) ** 2 + (y - (death - birth)) ** 2) / (2 * sigma**2))
        / (2 * math.pi * sigma**2)
        / (1 + math.exp(-scale * (death - birth) + shift))
        for birth, death in bars.tolist()
    )
    pixels = np.einsum("rics,i,s->rc", surface.reshape(size, 12, size, 12), weights, weights)
    expected = torch.from_numpy(pixels * math.prod(EXTENT) / (2 * size) ** 2)
    found = persistence_image(device(bars), EXTENT, size=size, **options)
    assert_close(found, device(expected), rtol=0, atol=1e-13)
    assert_close(reference.persistence_image(bars, EXTENT, size=size, **options), expected)


@pytest.mark.parametrize(("size", "iterations"), [(4, 1), (10, 100), (10, 0), (15, 30)])
def test_grid_is_the_iterated_fit(device, size, iterations):
    bars = torch.cat((diagram(60), torch.tensor([[0, 0.5], [0.8, 0.9]])))
    x, z = (bars.diff(prepend=torch.zeros(62, 1)).numpy() / EXTENT).clip(0, 1).T
    knots = np.r_[0, 0, 0, np.linspace(0, 1, size - 2), 1, 1, 1]
    rows, columns = (BSpline.design_matrix(at, knots, 3).toarray() for at in (z, x))
    matrix = np.einsum("nr,nc->nrc", rows, columns).reshape(62, -1)
    control = np.zeros(size * size)
    for _ in range(iterations):
        control += matrix.T @ (z - matrix @ control) / matrix.sum(0).max()
    expected = torch.from_numpy(control).view(size, size)
    options = {"size": size, "iterations": iterations}
    assert_close(persistence_bspline_grid(device(bars), EXTENT, **options), device(expected))
    assert_close(reference.persistence_bspline_grid(bars, EXTENT, **options), expected)


@pytest.mark.parametrize("name", ["persistence_image", "persistence_bspline_grid"])
def test_float32_with_the_defaults(device, name):
    bars = diagram(300).float()
    found = getattr(_persistence_vectors, name)(device(bars), EXTENT)
    expected = getattr(reference, name)(bars.double(), EXTENT)
    assert_close(found, device(expected.float()), rtol=1e-4, atol=1e-5)


@each_operator
@pytest.mark.parametrize("chunk", [1, 2**18])
def test_every_form_of_batch(device, operator, chunk, monkeypatch):
    monkeypatch.setattr(_persistence_vectors, "_CPU_CHUNK", chunk)
    lengths = [5, 0, 12, 1]
    diagrams = [device(diagram(count)) for count in lengths]
    expected = torch.stack([operator(bars, EXTENT) for bars in diagrams])
    assert not expected[1].any()
    assert_close(operator(diagrams, EXTENT), expected)
    assert_close(operator(torch.cat(diagrams), EXTENT, lengths=lengths), expected)
    assert_close(operator(pad_sequence(diagrams, True, 0.3), EXTENT, lengths=lengths), expected)
    nested = pad_sequence(diagrams, True, math.nan).unflatten(0, (2, 2))
    assert_close(operator(nested, EXTENT), expected.unflatten(0, (2, 2)))
    for nothing in ([], device(torch.empty(0, 3, 2))):
        assert operator(nothing, EXTENT).shape == (0, *expected.shape[1:])


@each_operator
def test_gradients_pass_over_bars_that_are_not_finite(device, operator):
    bars = diagram(8)
    bars[2, 1], bars[5, 0] = math.inf, math.nan
    bars = device(bars).requires_grad_()
    assert_close(operator(bars, EXTENT), operator(bars[bars.isfinite().all(1)], EXTENT))
    assert torch.autograd.gradcheck(
        lambda bars: operator([bars, bars[:0], bars[:3]], EXTENT), bars, fast_mode=True
    )


@each_operator
def test_gradients_reach_the_points(operator):
    points = torch.rand(2, 25, 2, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(
        lambda points: operator(persistence_diagram(points), EXTENT), points, fast_mode=True
    )


@each_operator
def test_half_types_strides_and_autocast(device, operator):
    bars = device(diagram(40)).bfloat16().T.contiguous().T[::2]
    expected = operator(bars.float().contiguous(), EXTENT)
    with torch.autocast(device.torch.type, torch.bfloat16):
        assert_close(operator(bars, EXTENT), expected, rtol=0, atol=0)


@pytest.mark.parametrize("unit", [2.0**-100, 2.0**100])
def test_any_scale(unit):
    bars, extent = diagram(20).float(), (EXTENT[0] * unit, EXTENT[1] * unit)
    image = persistence_image(bars * unit, extent, scale=10 / unit)
    assert_close(image, persistence_image(bars, EXTENT))
    grid = persistence_bspline_grid(bars * unit, extent)
    assert_close(grid, persistence_bspline_grid(bars, EXTENT))


@each_operator
def test_compiles_whole(operator):
    torch.compiler.reset()
    compiled = torch.compile(operator, fullgraph=True, dynamic=True, backend="eager")
    for lengths in (torch.tensor([9, 4, 0]), torch.tensor([3, 11, 11, 1, 2])):
        bars = torch.stack([diagram(int(lengths.max())) for _ in lengths])
        assert_close(
            compiled(bars, EXTENT, lengths=lengths), operator(bars, EXTENT, lengths=lengths)
        )


@each_operator
@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"diagrams": np.zeros((3, 2))}, TypeError, "diagrams must be a torch.Tensor"),
        ({"diagrams": torch.zeros(4, 3)}, ValueError, r"diagrams must have shape.*\(4, 3\)"),
        ({"diagrams": torch.zeros(4, 2).long()}, TypeError, "diagrams must be float.*int64"),
        ({"diagrams": [torch.zeros(1, 4, 2)]}, ValueError, r"diagrams\[0\] must have shape"),
        ({"diagrams": [torch.zeros(1, 2), diagram(1)]}, ValueError, r"diagrams\[1\].*float64"),
        ({"diagrams": [diagram(1)], "lengths": [1]}, ValueError, "lengths"),
        ({"lengths": [1, 1]}, RuntimeError, "lengths"),
        ({"extent": 1.0}, ValueError, "extent.*1.0"),
        ({"extent": (1, 0)}, ValueError, "extent"),
        ({"extent": (math.nan, 1)}, ValueError, "extent"),
        ({"size": 0}, ValueError, "size.*0"),
    ],
)
def test_bad_arguments(operator, options, error, message):
    with pytest.raises(error, match=message):
        operator(**{"diagrams": diagram(3), "extent": EXTENT} | options)


def test_bad_options():
    with pytest.raises(ValueError, match="sigma"):
        persistence_image(diagram(3), EXTENT, sigma=0)
    with pytest.raises(ValueError, match=r"size.*at least 4"):
        persistence_bspline_grid(diagram(3), EXTENT, size=3)
    with pytest.raises(ValueError, match="iterations"):
        persistence_bspline_grid(diagram(3), EXTENT, iterations=-1)
