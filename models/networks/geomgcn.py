"""Srivastava and Sharma's networks: DGCNN on a local-geometry descriptor and log-polar graph."""

from typing import Any

from gtsops.models.networks.dgcnn import DGCNNClassifier, DGCNNPartSegmenter, DGCNNSceneSegmenter

_LOCAL_GEOMETRY: dict[str, Any] = {"descriptor": True, "graph": "log-polar"}


class GeomGCNClassifier(DGCNNClassifier):
    def __init__(self, num_classes: int, **options: Any) -> None:
        super().__init__(num_classes, **_LOCAL_GEOMETRY | options)


class GeomGCNPartSegmenter(DGCNNPartSegmenter):
    def __init__(self, num_parts: int, num_categories: int, **options: Any) -> None:
        super().__init__(num_parts, num_categories, **_LOCAL_GEOMETRY | options)


class GeomGCNSceneSegmenter(DGCNNSceneSegmenter):
    def __init__(self, num_classes: int, feature_channels: int = 0, **options: Any) -> None:
        super().__init__(num_classes, feature_channels, **_LOCAL_GEOMETRY | options)
