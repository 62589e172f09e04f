"""What a GPU refuses, or waits for, and a CPU does not."""

import contextlib
import re

import torch

from .state import state

_INDEXING = ("index", "_index_put_impl_", "_unsafe_index")
_PRODUCTS = ("mm", "bmm", "addmm", "baddbmm", "dot", "addmv")
# The main ones for which torch has no deterministic CUDA kernel.
_NOT_DETERMINISTIC = re.compile(
    r"_?adaptive_(avg|max)_pool\dd_backward|(avg|max)_pool3d.*backward|grid_sampler.*backward"
    r"|nll_loss2d_forward|histc|put_|cumsum"
)
_FOUND_BY_A_KERNEL = re.compile("device-side assert|out of bounds|index out of range")
_DATA_DEPENDENT = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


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


def check(operator, arguments, options, tensors):
    name = operator.overloadpacket.__name__
    on_host = any(tensor.is_cpu and tensor.ndim for tensor in tensors)
    if name == "copy_":
        crosses = arguments[0].device != arguments[1].device
        waits = crosses and (not any(arguments[2:]) or state.captured is not None)
    elif name in _INDEXING and arguments[0].is_cuda:
        waits = on_host or any(i is not None and i.dtype == torch.bool for i in arguments[1])
    elif on_host:
        raise RuntimeError(f"Expected all tensors to be on the same device, in {operator}")
    else:
        waits = _DATA_DEPENDENT.intersection(operator.tags) and not options.get("output_size")
    if waits and (state.forbids_waits or state.captured is not None):
        raise RuntimeError(f"called a synchronizing CUDA operation, {operator}")
    varies = _NOT_DETERMINISTIC.fullmatch(name) and tensors[0].is_floating_point()
    if varies and torch.are_deterministic_algorithms_enabled():
        raise RuntimeError(f"{operator} does not have a deterministic implementation")
    if name in _PRODUCTS and not tensors[0].is_floating_point():
        raise NotImplementedError(f"{operator} has no CUDA kernel for {tensors[0].dtype}")
