"""Tensors that say they are on a GPU, in host memory."""

import weakref

import torch

from .state import state

CARD = torch.device("cuda", 0)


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


def on_card(tensor):
    names = ("storage_offset", "size", "stride")
    metadata = dict(zip(names, _layout(tensor), strict=True), dtype=tensor.dtype)
    storage = card_storage(tensor.untyped_storage())
    return torch._C._construct_CUDA_Tensor_From_Storage_And_Metadata(metadata, storage)


def on_host(value):
    if isinstance(value, torch.Tensor) and value.is_cuda:
        storage = value.untyped_storage().host
        return torch.empty(0, dtype=value.dtype, device="cpu").set_(storage, *_layout(value))
    return torch.device("cpu") if isinstance(value, torch.device) else value


def follow_resize(tensor, host):
    """An operator may have given its `out` argument another shape, or other memory."""
    if (_layout(host), host.data_ptr()) != (_layout(tensor), tensor.data_ptr()):
        tensor.set_(card_storage(host.untyped_storage()), *_layout(host))
