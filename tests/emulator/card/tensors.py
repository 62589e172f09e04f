"""Gives torch's CUDA operators host memory and their CPU kernels, but a GPU's rules."""

import contextlib
import functools
import re
import warnings
import weakref
from dataclasses import dataclass
from numbers import Number

import torch
from torch.utils._pytree import tree_leaves

CARD = torch.device("cuda", 0)

_library = torch.library.Library("aten", "IMPL")
# These have one kernel for all devices, which finds the GPU's code by itself.
_SHARED_KERNELS = ("aten::copy_", "aten::convolution")
_TOUCHING_NO_MEMORY = ("set_", "_efficientzerotensor")
_INDEXING = ("index", "_index_put_impl_", "_unsafe_index")
_PRODUCTS = ("mm", "bmm", "addmm", "baddbmm", "dot", "addmv")
_FOUND_BY_A_KERNEL = re.compile("device-side assert|out of bounds|index out of range")
_DATA_DEPENDENT = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


@dataclass
class State:
    allocated: int = 0
    peak: int = 0
    forbids_waits: bool = False
    captured: list | None = None  # The work of the graph that is being captured.


state = State()


def record(work):
    if state.captured is not None:
        state.captured.append(work)


class DeviceAssertion(Exception):
    """On a GPU this comes later, and spoils the whole process. So nothing should catch it."""


@contextlib.contextmanager
def failing_as_a_gpu(is_assertion=False):
    try:
        yield
    except (IndexError, RuntimeError) as error:
        if is_assertion or _FOUND_BY_A_KERNEL.search(str(error)):
            raise DeviceAssertion(f"device-side assert: {error}") from error
        raise


def _free(size):
    state.allocated -= size


def card_storage(host):
    storage = torch._C._construct_storage_from_data_pointer(host.data_ptr(), CARD, host.nbytes())
    storage.host = host
    state.allocated += host.nbytes()
    state.peak = max(state.peak, state.allocated)
    weakref.finalize(storage, _free, host.nbytes())
    return storage


def _layout(tensor):
    return tensor.storage_offset(), tensor.shape, tensor.stride()


def _on_card(tensor):
    names = ("storage_offset", "size", "stride")
    metadata = dict(zip(names, _layout(tensor), strict=True), dtype=tensor.dtype)
    storage = card_storage(tensor.untyped_storage())
    return torch._C._construct_CUDA_Tensor_From_Storage_And_Metadata(metadata, storage)


def _on_host(value):
    if isinstance(value, torch.Tensor) and value.is_cuda:
        storage = value.untyped_storage().host
        return torch.empty(0, dtype=value.dtype, device="cpu").set_(storage, *_layout(value))
    return torch.device("cpu") if isinstance(value, torch.device) else value


def _map(function, value):
    if type(value) in (list, tuple):
        return type(value)(_map(function, item) for item in value)
    return function(value)


def _check(operator, arguments, options, tensors):
    name = operator.overloadpacket.__name__
    on_host = any(tensor.is_cpu and tensor.ndim for tensor in tensors)
    if name == "copy_":
        crosses = arguments[0].device != arguments[1].device
        waits = crosses and not any(arguments[2:])
    elif name in _INDEXING and arguments[0].is_cuda:
        waits = on_host or any(i is not None and i.dtype == torch.bool for i in arguments[1])
    elif on_host:
        raise RuntimeError(f"Expected all tensors to be on the same device, in {operator}")
    else:
        waits = _DATA_DEPENDENT.intersection(operator.tags) and not options.get("output_size")
    if waits and (state.forbids_waits or state.captured is not None):
        raise RuntimeError(f"called a synchronizing CUDA operation, {operator}")
    if name in _PRODUCTS and not tensors[0].is_floating_point():
        raise NotImplementedError(f"{operator} has no CUDA kernel for {tensors[0].dtype}")


def _run_on_host(operator, *arguments, **options):
    given = []

    def lend(value):
        host = _on_host(value)
        if isinstance(value, torch.Tensor):
            given.append((value, host))
        return host

    def take_back(result):
        if not isinstance(result, torch.Tensor):
            return result
        for tensor, host in given:
            if result is host:
                if (_layout(host), host.data_ptr()) != (_layout(tensor), tensor.data_ptr()):
                    tensor.set_(card_storage(host.untyped_storage()), *_layout(host))
                return tensor
        return _on_card(result)

    host_arguments = _map(lend, arguments)
    host_options = {name: _map(lend, value) for name, value in options.items()}
    _check(operator, arguments, options, [tensor for tensor, _ in given])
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
