"""Compares a ported module with the plain one whose weights it takes."""

import torch
from compare import cotangent


def scramble_norms(module):
    """Fresh BatchNorms hide mistakes in signs, shifts and running statistics."""
    for norm in module.modules():
        if isinstance(norm, torch.nn.modules.batchnorm._BatchNorm):
            for values in (norm.weight.data, norm.bias.data, norm.running_mean):
                values.normal_()
            norm.running_var.uniform_(0.5, 2)
    return module


def run_module(module, *arguments):
    """Outputs, the gradients of inputs and parameters, and buffers, all from one seed."""
    arguments = [
        x.detach().requires_grad_() if torch.is_tensor(x) and x.is_floating_point() else x
        for x in arguments
    ]
    module.zero_grad()
    torch.manual_seed(1)
    outputs = module(*arguments)
    outputs = outputs if isinstance(outputs, tuple) else (outputs,)
    outputs[-1].backward(cotangent(outputs[-1]))
    leaves = dict(enumerate(arguments)) | dict(module.named_parameters())
    gradients = {
        name: torch.zeros_like(x) if x.grad is None else x.grad
        for name, x in leaves.items()
        if torch.is_tensor(x) and x.requires_grad
    }
    return {"outputs": outputs, "gradients": gradients, "buffers": dict(module.named_buffers())}


def assert_port_matches(device, plain, ported, *arguments, modes=(True, False)):
    """In float64, in training and in evaluation."""
    plain, ported = device(scramble_norms(plain).double()), device(ported.double())
    ported.load_state_dict(plain.state_dict(), strict=True)
    arguments = [device(argument) for argument in arguments]
    for training in modes:
        actual, expected = (run_module(m.train(training), *arguments) for m in (ported, plain))
        torch.testing.assert_close(actual, expected, rtol=1e-6, atol=1e-7)
