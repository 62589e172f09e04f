"""Replaces torch's CUDA kernels by its CPU kernels."""

import functools
import warnings
from numbers import Number

import torch
from torch.utils._pytree import tree_leaves

from .memory import follow_resize, on_card, on_host
from .rules import check, failing_as_a_gpu
from .state import record

_library = torch.library.Library("aten", "IMPL")
# These have one kernel for all devices, which finds the GPU's code by itself.
_SHARED_KERNELS = ("aten::copy_", "aten::convolution")
_TOUCHING_NO_MEMORY = ("set_", "_efficientzerotensor")


def _map(function, value):
    if type(value) in (list, tuple):
        return type(value)(_map(function, item) for item in value)
    return function(value)


def _run_on_host(operator, *arguments, **options):
    given = []

    def lend(value):
        host = on_host(value)
        if isinstance(value, torch.Tensor):
            given.append((value, host))
        return host

    def take_back(result):
        if not isinstance(result, torch.Tensor):
            return result
        for tensor, host in given:
            if result is host:
                follow_resize(tensor, host)
                return tensor
        return on_card(result)

    host_arguments = _map(lend, arguments)
    host_options = {name: _map(lend, value) for name, value in options.items()}
    check(operator, arguments, options, [tensor for tensor, _ in given])
    is_assertion = operator.overloadpacket is torch.ops.aten._assert_async
    # The dispatcher has unwrapped numbers that stood for tensors, which other overloads take.
    pairs = zip(operator._schema.arguments, arguments, strict=False)
    if any(isinstance(value, Number) and str(slot.type) == "Tensor" for slot, value in pairs):
        operator = operator.overloadpacket
    with failing_as_a_gpu(is_assertion):
        results = operator(*host_arguments, **host_options)

    def repeat():
        again = operator(*host_arguments, **host_options)
        for old, new in zip(tree_leaves(results), tree_leaves(again), strict=True):
            if old is not None:
                old.copy_(new)

    record(repeat)
    return _map(take_back, results)


def install():
    names = torch._C._dispatch_get_registrations_for_dispatch_key("CUDA")
    for name in [*names, *_SHARED_KERNELS]:
        if not name.startswith("aten::"):
            continue
        packet, _, overload = name.removeprefix("aten::").partition(".")
        operator = getattr(getattr(torch.ops.aten, packet), overload or "default")
        if not operator.is_view and packet not in _TOUCHING_NO_MEMORY:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                _library.impl(operator, functools.partial(_run_on_host, operator), "CUDA")
