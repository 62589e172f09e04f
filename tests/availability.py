"""Skips for what depends on the release of torch."""

import pytest
import torch

needs_torchscript = pytest.mark.skipif(
    not hasattr(torch.jit, "script"), reason="this torch has no TorchScript"
)


def import_pyg():
    try:
        return pytest.importorskip("torch_geometric", minversion="2.8")
    except AttributeError as error:
        if hasattr(torch.jit, "script"):
            raise
        pytest.skip(f"this PyG needs TorchScript: {error}", allow_module_level=True)
