"""The networks of GTS-CNN, DGCNN, and Srivastava and Sharma. See docs/networks.md."""

from gtsops.models.networks.blocks import Network
from gtsops.models.networks.dgcnn import DGCNNClassifier, DGCNNPartSegmenter, DGCNNSceneSegmenter
from gtsops.models.networks.geomgcn import (
    GeomGCNClassifier,
    GeomGCNPartSegmenter,
    GeomGCNSceneSegmenter,
)
from gtsops.models.networks.gts import GTSClassifier, GTSPartSegmenter
from gtsops.models.networks.pinet import PINet

NETWORKS: dict[str, dict[str, type[Network]]] = {
    "classify": {
        "pinet": PINet,
        "gts": GTSClassifier,
        "dgcnn": DGCNNClassifier,
        "geomgcn": GeomGCNClassifier,
    },
    "parts": {
        "gts": GTSPartSegmenter,
        "dgcnn": DGCNNPartSegmenter,
        "geomgcn": GeomGCNPartSegmenter,
    },
    "scenes": {"dgcnn": DGCNNSceneSegmenter, "geomgcn": GeomGCNSceneSegmenter},
}

__all__ = [
    "NETWORKS",
    "DGCNNClassifier",
    "DGCNNPartSegmenter",
    "DGCNNSceneSegmenter",
    "GTSClassifier",
    "GTSPartSegmenter",
    "GeomGCNClassifier",
    "GeomGCNPartSegmenter",
    "GeomGCNSceneSegmenter",
    "Network",
    "PINet",
]
