"""CUDA graph capture, and a guard against waiting for the GPU."""

import contextlib

import torch


def capture(function):
    """The graph of `function()`, and the results that each replay overwrites."""
    # Libraries set themselves up on first use, which a capture forbids.
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        function()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        results = function()
    return graph, results


@contextlib.contextmanager
def forbid_waits():
    torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode("default")
