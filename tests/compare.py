"""Runs an operator with its gradients, and compares it with its twin in `gtsops.reference`."""

import torch
from samples import is_float

from gtsops import Neighbors, reference

# As a share of the largest value, since sums cancel.
TOLERANCE = {torch.float64: 1e-11, torch.float32: 4e-5, torch.float16: 2e-3, torch.bfloat16: 2e-2}


def apply(function, arguments):
    """Calls `function`, such as a device, on each tensor."""
    return {
        name: function(value) if isinstance(value, torch.Tensor) else value
        for name, value in arguments.items()
    }


def cast(arguments, dtype):
    return apply(lambda tensor: tensor.to(dtype) if is_float(tensor) else tensor, arguments)


def with_leaves(arguments, names=True):
    """The arguments, where those named (or all the floats) require gradients, and just those."""
    if names is True:
        names = [name for name, value in arguments.items() if is_float(value)]
    leaves = {name: arguments[name].detach().requires_grad_() for name in names or ()}
    return arguments | leaves, leaves


def named(result):
    if isinstance(result, Neighbors):
        return result._asdict()
    return {"out" if result.is_floating_point() else "index": result}


def float_output(result):
    return result.sq_distance if isinstance(result, Neighbors) else result


def cotangent(output):
    """Irregular, exact in every dtype, and made with no copy from the host."""
    place = torch.arange(output.numel(), device=output.device).view(output.shape)
    return ((place * place % 251 - 125) / 128).to(output.dtype)


def evaluate(operator, arguments, gradients=True):
    """The outputs by name, and "grad_<name>" for the arguments that `gradients` selects."""
    arguments, leaves = with_leaves(arguments, gradients)
    result = operator(**arguments)
    results = named(result)
    if leaves and float_output(result).is_floating_point():
        output = float_output(result)
        grads = torch.autograd.grad(
            output, list(leaves.values()), cotangent(output), materialize_grads=True
        )
        results |= {f"grad_{name}": grad for name, grad in zip(leaves, grads, strict=True)}
    return apply(torch.Tensor.detach, results)


def assert_equal(actual, expected):
    """Of tensors, or of collections of them."""
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True, check_device=False)


def assert_close(actual, expected, name="values"):
    """To the precision of `actual`."""
    largest = expected.nan_to_num(0, 0, 0).abs().max().item() if expected.numel() else 0
    torch.testing.assert_close(
        actual.cpu().double(),
        expected.cpu().double(),
        rtol=0,
        atol=TOLERANCE[actual.dtype] * largest,
        equal_nan=True,
        msg=lambda message: f"{name}: {message}",
    )


def assert_same(actual, expected):
    """Of results by name: searches agree bit for bit, and sums to within rounding."""
    assert actual.keys() == expected.keys()
    for name in actual:
        if name in Neighbors._fields:
            assert_equal({name: actual[name]}, {name: expected[name]})
        else:
            assert_close(actual[name], expected[name], name)


def twin_of(operator):
    return getattr(reference, operator.__name__)


def assert_matches_twin(device, operator, *, gradients=False, rows=None, **arguments):
    """Compares with the twin on the CPU: in the same dtype for a search, and else in float64.

    `rows` limits the comparison to those of a single cloud. Returns the results, on the CPU.
    """
    results = evaluate(operator, apply(device, arguments), gradients)
    assert {result.device.type for result in results.values()} == {device.torch.type}
    results = compared = apply(torch.Tensor.cpu, results)
    if "index" not in results:
        arguments = cast(arguments, torch.float64)
    if rows is not None:
        arguments["rows"], compared = rows, apply(lambda result: result[rows], results)
    assert_same(compared, evaluate(twin_of(operator), arguments, gradients))
    return results
