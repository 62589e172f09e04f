"""What must hold for each case, besides that it ends and touches only its own memory."""

import re

import torch
from compare import apply, evaluate
from devices import activate
from samples import is_float
from surfaces import manifold_topology

from . import cases
from .draw import Draw

REFUSAL = re.compile("lengths|index (must|holds)|faces (must|holds)")
EXACT = ("index", "sq_distance")
# As a share of the largest value, or of 1. It need only tell rounding from a wrong term.
TOLERANCE = {torch.float64: 1e-7, torch.float32: 2e-3, torch.float16: 2e-2, torch.bfloat16: 5e-2}
MOST_VALUES_FOR_A_TWIN = 6000


def case_of(device, seed):
    choices = cases.ON_BOTH_DEVICES + (cases.ON_THE_HOST if device == "cpu" else ())
    return choices[seed % len(choices)]


def check(device, seed):
    """Runs a case on a device, given by name. Returns what the result was held to."""
    try:
        return _check(device, seed)
    except Exception as error:
        name = case_of(device, seed).__name__
        raise AssertionError(f"seed {seed} ({name}) fails on {device}: {error}") from error


def _check(device, seed):
    draw, case = Draw(seed, device == "emulated"), case_of(device, seed)
    operator, arguments, twin = case(draw)
    # On a GPU, a refusal would end the tests.
    spoiled = draw.chance(0.06) and device != "cuda" and draw.spoil(arguments)
    arguments = draw.laid_out(arguments)
    floats = [name for name, value in arguments.items() if is_float(value)]
    leaves = [name for name in floats if draw.chance(0.8)]
    threads = draw.pick(1, 1, 1, 2, 3, 5)

    def run(function=operator, on=device, threads=1):
        torch.set_num_threads(threads)
        with activate(on, seed + threads) as move:
            return apply(torch.Tensor.cpu, evaluate(function, apply(move, arguments), leaves))

    if spoiled:
        return _assert_refused(lambda: run(threads=threads))
    results = run(threads=threads)
    if case is cases.reconstruct_surface:
        _assert_manifolds(results["index"])
    if device != "cpu":
        _assert_agree(results, run(on="cpu"), draw, gradients=draw.finite)
        return "cpu"
    if (
        twin
        and _is_small(arguments)
        and draw.chance(0.35)
        and (draw.moderate or "index" in results)
    ):
        # Of bars that tie, either may take the gradient.
        gradients = draw.finite and case is not cases.persistence_diagram
        leaves = leaves if gradients and draw.moderate else []
        _assert_agree(results, run(twin), draw, gradients)
        return "twin"
    if threads == 1:
        return "nothing more"
    for name, expected in run().items():
        _assert_close(name, results[name], expected, 0)
    return "one thread"


def _is_small(arguments):
    tensors = [value for value in arguments.values() if isinstance(value, torch.Tensor)]
    return sum(tensor.numel() for tensor in tensors) <= MOST_VALUES_FOR_A_TWIN


def _assert_refused(run):
    try:
        results = run()
    except (ValueError, IndexError, RuntimeError) as error:
        if not REFUSAL.search(str(error)):
            raise
    else:
        assert not results.get("out", results.get("index")).numel(), "bad input was accepted"
    return "refusal"


def _assert_manifolds(faces):
    for mesh in faces if faces.dim() == 3 else [faces]:
        if len(real := mesh[mesh[:, 0] >= 0]):
            manifold_topology(real)


def _assert_agree(results, expected, draw, gradients):
    for name, values in expected.items():
        if name in EXACT:
            _assert_close(name, results[name], values, 0)
        elif draw.moderate and (gradients or name == "out"):
            _assert_close(name, results[name], values, TOLERANCE[values.dtype])


def _assert_close(name, actual, expected, tolerance):
    """torch.testing would take longer than most cases."""
    assert actual.shape == expected.shape, f"{name} has shape {actual.shape}, not {expected.shape}"
    if torch.equal(actual, expected):
        return
    assert actual.is_floating_point(), f"{name} differs"
    margin = tolerance * max(expected.nan_to_num(0, 0, 0).abs().max().item(), 1)
    close = actual.isclose(expected, rtol=0, atol=margin, equal_nan=True)
    assert close.all(), f"{name} has {actual[~close][:4]}, not {expected[~close][:4]}"
