"""Each classifier: a training step of forward, backward and SGD, or inference."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import gtsops
from gtsops.benchmarks.baselines import classifiers, edge_conv
from gtsops.benchmarks.case import Case, CaseTable, Contender, Kind, describe_shape
from gtsops.benchmarks.checks import require_close
from gtsops.benchmarks.inputs import Clouds
from gtsops.models.networks import DGCNNClassifier, GTSClassifier

Forward = Callable[[Any], Tensor]

_CLASSES = 40
_PICTURE: dict[str, Any] = {"extent": (0.5, 0.25), "size": 50}


def _case(
    title: str,
    clouds: Clouds,
    make: Callable[[], nn.Module],
    ours: Forward,
    plain: dict[str, Forward],
    twin: Forward,
    tolerances: dict[Kind, float],
    training: bool,
) -> Case:
    points, source = clouds
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        network = make().to(points.device).train(training)
    labels = torch.arange(len(points), device=points.device) % _CLASSES
    with torch.no_grad():
        expected = twin(copy.deepcopy(network)).cpu()

    def step(forward: Forward, own: nn.Module, optimizer: torch.optim.Optimizer) -> Tensor:
        if not training:
            with torch.no_grad():
                return forward(own)
        optimizer.zero_grad()
        logits = forward(own)
        F.cross_entropy(logits, labels).backward()
        optimizer.step()
        return logits.detach()

    contenders = []
    for name, forward in ({"gtsops": ours} | plain).items():
        own = copy.deepcopy(network)
        run = partial(step, forward, own, torch.optim.SGD(own.parameters(), 1e-4, momentum=0.9))
        kind = Kind.OURS if forward is ours else Kind.PYTORCH
        check = partial(require_close, expected=expected, what="logits", tolerance=tolerances[kind])
        contenders.append(Contender(name, kind, run, check))
    job = "training step" if training else "inference"
    return Case(f"{title} {job}, {describe_shape(points.shape)}", source, contenders)


def dgcnn(clouds: Clouds, training: bool = True) -> Case:
    forms = {"PyTorch as in DGCNN": edge_conv.dgcnn, "PyTorch reordered": edge_conv.reordered}
    plain: dict[str, Forward] = {
        name: partial(classifiers.dgcnn, points=clouds.points, edge_form=form)
        for name, form in forms.items()
    }
    make = partial(DGCNNClassifier, _CLASSES, dropout=0)
    # The plain searches misjudge near ties, and later graphs are built on the outcome.
    twin, tolerances = plain["PyTorch reordered"], dict.fromkeys(Kind, 0.1)
    return _case(
        "DGCNN", clouds, make, lambda own: own(clouds.points), plain, twin, tolerances, training
    )


def gts(clouds: Clouds, training: bool = True) -> Case:
    points = clouds.points
    given: dict[str, Any] = {
        "points": points,
        "faces": gtsops.reconstruct_surface(points),
        "diagrams": list(gtsops.persistence_diagram(points)),
    }
    plain: dict[str, Forward] = {"PyTorch": partial(classifiers.gts, **given, **_PICTURE)}
    make = partial(GTSClassifier, _CLASSES, dropout=0, **_PICTURE)
    index = gtsops.mesh_neighbors(points, 32, given["faces"], seed=0)
    twin = partial(classifiers.gts, **given, index=index, **_PICTURE)

    def ours(own: nn.Module) -> Any:
        own.training = False  # Of the network alone, which makes it draw `index`.
        return own(**given)

    # The plain form is the twin, but for drawing neighbourhoods of its own.
    return _case(
        "GTS-CNN", clouds, make, ours, plain, twin, {Kind.OURS: 1e-2, Kind.PYTORCH: 1}, training
    )


CASES: CaseTable = {
    "step-dgcnn": lambda inputs: dgcnn(inputs.small_clouds),
    "step-gts": lambda inputs: gts(inputs.small_clouds),
}
