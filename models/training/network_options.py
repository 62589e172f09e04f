"""Which network a data set gets, and with what constructor arguments."""

from collections.abc import Mapping
from typing import Any

from gtsops.models.data import Data
from gtsops.models.data.layouts.cups import CUPS
from gtsops.models.networks import NETWORKS, Network

# Chosen on validation cups.
_CUPS_IMAGE = {"extent": [0.3, 0.3], "sigma": 0.04}


def default_network(source: str, task: str) -> str:
    if source == CUPS:
        return "pinet"
    return "dgcnn" if task == "scenes" else "gts"


def complete_options(
    source: str, data: Data, network: str, chosen: Mapping[str, Any]
) -> dict[str, Any]:
    """The user's choices, and what follows from the data."""
    classes = len(data.class_names)
    sizes = {
        "classify": {"num_classes": classes},
        "parts": {"num_parts": classes, "num_categories": len(data.category_names)},
        "scenes": {"num_classes": classes, "feature_channels": data.feature_channels},
    }[data.task]
    if fixed := sorted(chosen.keys() & sizes.keys()):
        raise ValueError(f"{', '.join(fixed)} cannot be set: it comes from the data")
    image = _CUPS_IMAGE if source == CUPS and network in ("pinet", "gts") else {}
    return {**sizes, **image, **chosen}


def make_network(task: str, network: str, options: Mapping[str, Any]) -> Network:
    if network not in NETWORKS[task]:
        raise ValueError(
            f"there is no network {network!r} for the task {task!r}; "
            f"expected {', '.join(NETWORKS[task])}"
        )
    try:
        return NETWORKS[task][network](**options)
    except TypeError as error:
        raise ValueError(f"{network} cannot be built with {dict(options)}: {error}") from error
