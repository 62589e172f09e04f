"""What `gtsops train` and `gtsops predict` do, files included, against short plain scripts."""

import math
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from gtsops import models
from gtsops.benchmarks.baselines import classifiers, edge_conv
from gtsops.benchmarks.case import Case, Contender, Kind, describe_shape
from gtsops.benchmarks.checks import require
from gtsops.benchmarks.inputs import Clouds
from gtsops.io import read_points, write_ply
from gtsops.models.training.runs import Run

_CLASSES = 2
_BATCH = 8
_plain_dgcnn = partial(classifiers.dgcnn, edge_form=edge_conv.reordered)


class _Files:
    """Class folders of clouds, which last as long as this does."""

    def __init__(self, clouds: Clouds) -> None:
        self.device, self.size = clouds.points.device, clouds.points.shape[1]
        self._root = tempfile.TemporaryDirectory()
        self.data = self.new_folder()
        for label, cloud in enumerate(clouds.points.cpu().repeat(_CLASSES, 1, 1)):
            path = self.data / str(label // len(clouds.points)) / "train" / f"{label}.npy"
            path.parent.mkdir(parents=True, exist_ok=True)
            np.save(path, (cloud - cloud.mean(0)) / (cloud - cloud.mean(0)).norm(dim=1).max())

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._root.name))

    def read(self) -> tuple[Tensor, Tensor]:
        paths = sorted(self.data.rglob("*.npy"))
        points = torch.from_numpy(np.stack([np.load(path) for path in paths]))
        labels = torch.tensor([int(path.parts[-3]) for path in paths])
        return points.to(self.device), labels.to(self.device)

    def train(self) -> Run:
        return models.train(
            self.data,
            network="dgcnn",
            output=self.new_folder(),
            recipe="short",
            epochs=1,
            batch_size=_BATCH,
            data_options={"num_points": self.size},
            device=str(self.device),
            progress=False,
        )


def _case(
    command: str,
    clouds: Clouds,
    ours: Callable[[], Any],
    plain: Callable[[], Any],
    check: Callable[[Any], None],
) -> Case:
    contenders = [
        Contender("gtsops", Kind.OURS, ours, check),
        Contender("PyTorch script", Kind.PYTORCH, plain, check),
    ]
    title = (
        f"gtsops {command} with DGCNN, {_CLASSES} classes of {describe_shape(clouds.points.shape)}"
    )
    return Case(title, clouds.source, contenders, ["Python's start is not timed."])


def train(clouds: Clouds) -> Case:
    files = _Files(clouds)

    def script() -> float:
        points, labels = files.read()
        network = models.DGCNNClassifier(_CLASSES).to(files.device)
        optimizer = torch.optim.Adam(network.parameters())
        order, held = torch.randperm(len(points)), math.ceil(len(points) / 10)
        rest = order[held:]
        for rows in rest[: max(len(rest) // _BATCH, 1) * _BATCH].split(_BATCH):
            optimizer.zero_grad()
            F.cross_entropy(_plain_dgcnn(network, points[rows]), labels[rows]).backward()
            optimizer.step()
        torch.save((network.state_dict(), optimizer.state_dict()), files.new_folder() / "last.pt")
        with torch.no_grad():
            logits = _plain_dgcnn(network.eval(), points[order[:held]])
        return float(F.cross_entropy(logits, labels[order[:held]]))

    def ours() -> Any:
        return files.train().best["validation"]["loss"]

    return _case(
        "train", clouds, ours, script, lambda loss: require(loss < math.inf, "it diverged")
    )


def predict(clouds: Clouds) -> Case:
    files = _Files(clouds)
    run = files.train()

    @torch.no_grad()
    def script() -> Path:
        network = models.DGCNNClassifier(_CLASSES).to(files.device).eval()
        network.load_state_dict(torch.load(run.folder / "best.pt", weights_only=True)["weights"])
        points, output = files.read()[0], files.new_folder()
        labels = torch.cat([_plain_dgcnn(network, part).argmax(1) for part in points.split(_BATCH)])
        for number, (cloud, label) in enumerate(zip(points.cpu(), labels.tolist(), strict=True)):
            write_ply(output / f"{number}.ply", cloud.numpy(), labels=np.full(len(cloud), label))
        return output

    def ours() -> Path:
        output = files.new_folder()
        models.predict(run.folder, files.data, output, device=str(files.device), progress=False)
        return output

    def check(output: Path) -> None:
        labels = [read_points(path).labels for path in output.rglob("*.ply")]
        labelled = sum(len(own) for own in labels if own is not None)
        require(labelled == _CLASSES * clouds.points[..., 0].numel(), "points have no label")

    return _case("predict", clouds, ours, script, check)
