"""Networks, data sets and training. Installed as `gtsops.models`."""

from gtsops.models.networks import (
    DGCNNClassifier,
    DGCNNPartSegmenter,
    DGCNNSceneSegmenter,
    GeomGCNClassifier,
    GeomGCNPartSegmenter,
    GeomGCNSceneSegmenter,
    GTSClassifier,
    GTSPartSegmenter,
    PINet,
)
from gtsops.models.training.augmentation import Augmentation
from gtsops.models.training.checkpoint import Checkpoint, load_checkpoint
from gtsops.models.training.evaluation import evaluate
from gtsops.models.training.prediction import predict
from gtsops.models.training.recipes import Recipe, Stage
from gtsops.models.training.runs import resume, train

__all__ = [
    "Augmentation",
    "Checkpoint",
    "DGCNNClassifier",
    "DGCNNPartSegmenter",
    "DGCNNSceneSegmenter",
    "GTSClassifier",
    "GTSPartSegmenter",
    "GeomGCNClassifier",
    "GeomGCNPartSegmenter",
    "GeomGCNSceneSegmenter",
    "PINet",
    "Recipe",
    "Stage",
    "evaluate",
    "load_checkpoint",
    "predict",
    "resume",
    "train",
]
