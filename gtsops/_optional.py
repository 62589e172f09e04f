"""Imports the packages that are extras, or says how to install them."""

import importlib
from typing import Any

_REMEDIES = {
    "gudhi": "run `pip install gudhi`",
    "h5py": "run `pip install h5py`",
    "laspy": "run `pip install laspy lazrs`",
    "lazrs": "run `pip install lazrs`",
    "matplotlib": "run `pip install matplotlib`",
    "open3d": "run `pip install open3d`; on Linux it also needs the system's libusb and libGL",
}


def remedy(package: str) -> str:
    return _REMEDIES[package]


def require(package: str, purpose: str) -> Any:
    try:
        return importlib.import_module(package)
    except (ImportError, OSError) as error:
        raise ImportError(
            f"{purpose} needs {package}: {remedy(package)}. Importing it gave: {error}"
        ) from error
