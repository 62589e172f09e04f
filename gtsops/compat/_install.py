"""Stands the adapters in for the libraries themselves, for code that is not to be edited."""

import contextlib
import importlib
import sys
from types import ModuleType

from gtsops.compat import (
    pointnet2,
    pointnet2_pytorch,
    pointops,
    pytorch3d,
    torch_cluster,
    torch_scatter,
)

# For each adapter, the names that networks import it by.
_ALIASES: dict[str, dict[str, ModuleType]] = {
    "pointnet2": {
        "pointnet2_ops": pointnet2,
        "pointnet2_ops.pointnet2_modules": pointnet2.pointnet2_modules,
        "pointnet2_ops.pointnet2_utils": pointnet2.pointnet2_utils,
    },
    "pointnet2_pytorch": {
        "pointnet2_utils": pointnet2_pytorch,
        "pointnet_util": pointnet2_pytorch,
        "models.pointnet2_utils": pointnet2_pytorch,
        "models.pointnet_util": pointnet2_pytorch,
    },
    "pointops": {"pointops": pointops},
    "pytorch3d": {
        "pytorch3d": pytorch3d,
        "pytorch3d.loss": pytorch3d.loss,
        "pytorch3d.loss.chamfer": pytorch3d.loss,
        "pytorch3d.ops": pytorch3d.ops,
        "pytorch3d.ops.ball_query": pytorch3d.ops,
        "pytorch3d.ops.knn": pytorch3d.ops,
        "pytorch3d.ops.sample_farthest_points": pytorch3d.ops,
    },
    "torch_cluster": {"torch_cluster": torch_cluster},
    "torch_scatter": {"torch_scatter": torch_scatter},
}


def install(*libraries: str) -> None:
    """Makes later imports of each library give its adapter, whether or not it is installed.

    Args:
        libraries: Any of "pointnet2", "pointnet2_pytorch", "pointops", "pytorch3d",
            "torch_cluster" and "torch_scatter".
    """
    if not libraries or not set(libraries) <= _ALIASES.keys():
        raise ValueError(
            f"install takes one or more of {', '.join(_ALIASES)}; got {list(libraries)}. "
            "For PyTorch Geometric, call gtsops.compat.pyg.enable()"
        )
    aliases = {
        name: adapter
        for library in sorted(libraries)
        for name, adapter in _ALIASES[library].items()
    }
    for name, adapter in aliases.items():
        if sys.modules.get(name) not in (None, adapter):
            raise RuntimeError(
                f"{name} is already imported; call gtsops.compat.install before anything imports it"
            )
    for name, adapter in aliases.items():
        if adapter is torch_scatter:
            # On import, PyG takes any torch_scatter that it finds for the whole library. One that
            # is absent, or too old for this torch, is no concern here.
            with contextlib.suppress(ImportError, AttributeError):
                importlib.import_module("torch_geometric")
        sys.modules[name] = adapter
        parent, _, child = name.rpartition(".")
        if parent in aliases and not hasattr(aliases[parent], child):
            setattr(aliases[parent], child, adapter)
