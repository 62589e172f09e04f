"""A training step of well-known networks, in plain PyTorch and after a port to `gtsops.compat`."""

import copy
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gtsops import compat
from gtsops.benchmarks.baselines.networks import (
    dgcnn,
    plain_dgcnn,
    plain_pointnet2,
    plain_pointnet2_pytorch,
    plain_pointops,
    point_transformer,
    pointnet2,
)
from gtsops.benchmarks.case import Case, CaseTable, Contender, Kind, describe_shape
from gtsops.benchmarks.checks import require_close
from gtsops.benchmarks.inputs import Clouds, Inputs

# The plain networks take seconds a step even at this size.
_CLOUDS = 8
# In float32 near ties fall either way, and DGCNN builds later graphs on the outcome: the plain
# network's logits can be 4% from its own in float64. So the close comparison is made in float64.
_FLOAT32_TOLERANCE = 0.15
_FLOAT64_TOLERANCE = 1e-8


class Port(NamedTuple):
    title: str
    build: Callable[[ModuleType, int], nn.Module]  # from a library and the size of a cloud
    plain: ModuleType
    adapter: ModuleType

    def networks(self, points: int) -> tuple[nn.Module, nn.Module]:
        """The plain network, and the ported one with its weights."""
        plain, ported = self.build(self.plain, points), self.build(self.adapter, points)
        ported.load_state_dict(plain.state_dict(), strict=True)
        return plain, ported


PORTS = {
    "dgcnn": Port(
        "DGCNN classifier", lambda library, _: dgcnn.DGCNN(library), plain_dgcnn, compat.dgcnn
    ),
    "pointnet2-ops": Port(
        "PointNet++ classifier",
        lambda library, points: pointnet2.Classifier(library, points=points),
        plain_pointnet2,
        compat.pointnet2,
    ),
    "pointnet2-pytorch": Port(
        "PointNet++ part segmenter",
        lambda library, points: pointnet2.PartSegmenter(library, points=points),
        plain_pointnet2_pytorch,
        compat.pointnet2_pytorch,
    ),
    "point-transformer": Port(
        "Point Transformer stage",
        lambda library, _: point_transformer.Stage(library),
        plain_pointops,
        compat.pointops,
    ),
}


def _seeded(job: Callable[[], Tensor], device: torch.device) -> Tensor:
    """Both networks must draw the same dropout masks and starting points."""
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.manual_seed(0)
        return job()


@torch.no_grad()
def _logits(network: nn.Module, points: Tensor) -> Tensor:
    """In the precision of `points`, from a copy."""
    return _seeded(partial(copy.deepcopy(network).to(points.dtype), points), points.device).cpu()


def _step(network: nn.Module, optimizer: torch.optim.Optimizer, points: Tensor) -> Tensor:
    optimizer.zero_grad()
    logits: Tensor = network(points)
    places = logits[:, 0]
    labels = torch.arange(places.numel(), device=points.device) % logits.shape[1]
    F.cross_entropy(logits, labels.view_as(places)).backward()
    optimizer.step()
    return logits.detach()


def training_step(clouds: Clouds, port: Port) -> Case:
    points, source = clouds
    points = points[:_CLOUDS]
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        plain, ported = (network.to(points.device) for network in port.networks(points.shape[1]))
    wide_points = points[:2].double()
    expected, wide_expected = _logits(plain, points), _logits(plain, wide_points)

    def contender(name: str, kind: Kind, network: nn.Module) -> Contender:
        wide_logits = _logits(network, wide_points)

        def check(logits: Tensor) -> None:
            require_close(logits, expected, "logits", _FLOAT32_TOLERANCE)
            require_close(wide_logits, wide_expected, "float64 logits", _FLOAT64_TOLERANCE)

        step = partial(_step, network, torch.optim.SGD(network.parameters(), 1e-3), points)
        return Contender(name, kind, partial(_seeded, step, points.device), check)

    contenders = [contender("gtsops", Kind.OURS, ported), contender("plain", Kind.PYTORCH, plain)]
    note = f"Forward, backward and SGD. The port is to {port.adapter.__name__}."
    return Case(
        f"{port.title}, training step, {describe_shape(points.shape)}", source, contenders, [note]
    )


def _case(port: Port, inputs: Inputs) -> Case:
    return training_step(inputs.small_clouds, port)


CASES: CaseTable = {f"ported-{name}": partial(_case, port) for name, port in PORTS.items()}
