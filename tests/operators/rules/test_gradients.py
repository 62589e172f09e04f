"""Gradients are true ones, and those that are not implemented raise."""

import math

import pytest
import torch
from batches import each_form
from compare import (
    apply,
    assert_equal,
    assert_matches_twin,
    cast,
    evaluate,
    float_output,
    with_leaves,
)
from samples import each_sample, with_gradients, with_kernel_and_gradients
from torch.autograd import forward_ad


def is_nonlinear_kernel(sample):
    return with_kernel_and_gradients(sample) and not sample.linear


def as_function(sample, arguments, names):
    """From the named arguments to the output, with zero for padding's infinite distance."""

    def function(*values):
        output = float_output(sample.operator(**arguments | dict(zip(names, values, strict=True))))
        return torch.where(output == math.inf, 0, output)

    return function


@each_sample(with_gradients)
@each_form
def test_gradcheck(device, sample, form):
    batch = apply(device, cast(sample.batch(form, (7, 0, 3), fill=0.5), torch.float64))
    _, leaves = with_leaves(batch)
    function = as_function(sample, batch, leaves)
    # The full Jacobian takes two calls for each number.
    large = sum(leaf.numel() for leaf in leaves.values()) > 200
    assert torch.autograd.gradcheck(function, tuple(leaves.values()), fast_mode=large)


@each_sample(with_gradients)
def test_each_gradient_can_be_asked_for_alone(device, sample):
    for name in sample.float_arguments:
        if name != "points" or sample.has_kernel:
            assert_matches_twin(device, sample.operator, gradients=[name], **sample.batch("packed"))


@each_sample(with_gradients)
def test_the_incoming_gradient_may_have_any_strides(device, sample):
    batch, leaves = with_leaves(apply(device, sample.batch("padded")))
    output = float_output(sample.operator(**batch))

    def pull_back(grad):
        return torch.autograd.grad(
            output, list(leaves.values()), grad, retain_graph=True, materialize_grads=True
        )

    of_a_sum = output.new_ones(()).expand_as(output)
    transposed = torch.randn_like(output).mT.contiguous().mT
    for grad in (of_a_sum, transposed):
        torch.testing.assert_close(pull_back(grad), pull_back(grad.contiguous()))


@each_sample(with_kernel_and_gradients)
def test_gradients_that_arrive_at_padding_are_ignored(device, sample):
    batch, leaves = with_leaves(apply(device, sample.batch("padded")))
    output = float_output(sample.operator(**batch))
    lengths = batch.get("query_lengths", batch["lengths"])
    rows = device(torch.arange(output.shape[1])) >= lengths[:, None]
    padding = rows.view(*rows.shape, *[1] * (output.dim() - 2)) | output.isinf()

    def pull_back(fill):
        grad = torch.ones_like(output).masked_fill(padding, fill)
        return torch.autograd.grad(output, list(leaves.values()), grad, retain_graph=True)

    assert_equal(pull_back(math.nan), pull_back(0))


@each_sample(is_nonlinear_kernel)
def test_second_derivatives_raise(device, sample):
    arguments, leaves = with_leaves(apply(device, sample.single(12)))
    output = float_output(sample.operator(**arguments))
    for grad in torch.autograd.grad(output.sum(), list(leaves.values()), create_graph=True):
        with pytest.raises(NotImplementedError, match="second derivatives"):
            grad.sum().backward(retain_graph=True)


@each_sample(with_kernel_and_gradients)
def test_forward_mode_raises(device, sample):
    arguments = apply(device, sample.single(12))
    for name in sample.float_arguments:
        function, value = as_function(sample, arguments, [name]), arguments[name]
        with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="forward-mode"):
            function(forward_ad.make_dual(value, torch.ones_like(value)))
        with pytest.raises(NotImplementedError, match="forward-mode"):
            torch.func.jvp(function, (value,), (torch.ones_like(value),))


@each_sample(is_nonlinear_kernel)
def test_changing_the_points_before_the_backward_pass_raises(device, sample):
    arguments, _ = with_leaves(apply(device, sample.single(12)))
    output = float_output(sample.operator(**arguments))
    arguments[sample.leader].detach().add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        output.sum().backward()


@each_sample()
def test_inference_mode(device, sample):
    batch = apply(device, sample.batch("packed"))
    with torch.inference_mode():
        results = evaluate(sample.operator, apply(torch.clone, batch), gradients=False)
    assert_equal(results, evaluate(sample.operator, batch, gradients=False))
