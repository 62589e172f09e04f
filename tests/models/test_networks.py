"""Every network, and every ablation."""

import contextlib
import copy
import importlib
from unittest import mock

import pytest
import torch
from compare import apply, cotangent
from graphs import capture, forbid_waits
from surfaces import torus
from torch import nn
from torch.nn.utils.rnn import pad_sequence

import gtsops
from gtsops import reference
from gtsops.models.networks import NETWORKS, GeomGCNClassifier, GTSClassifier, PINet

ARGUMENTS = {"classify": (5,), "parts": (5, 3), "scenes": (5, 2)}
each_network = pytest.mark.parametrize(
    ("task", "name"), [(task, name) for task in NETWORKS for name in NETWORKS[task]]
)
OPERATORS = [name for name in reference.__all__ if name in gtsops.__all__]


def make_inputs(dtype=torch.float64, clouds=3):
    points = torch.stack([torus(9, 5) * 0.25 + torch.rand(3) / 3 for _ in range(clouds)]).to(dtype)
    return points, {
        "faces": gtsops.reconstruct_surface(points),
        "diagrams": pad_sequence(gtsops.persistence_diagram(points), True, torch.nan),
        "category": torch.arange(clouds) % 3,
        "features": torch.rand(clouds, 45, 2, dtype=dtype),
    }


def call(network, points, inputs):
    return network(points, **{name: inputs[name] for name in network.inputs})


def step(network, points, inputs):
    logits = call(network, points, inputs)
    logits.backward(cotangent(logits))
    grads = {name: p.grad for name, p in network.named_parameters() if p.requires_grad}
    assert not [name for name, grad in grads.items() if grad is None]
    return logits, grads, network.state_dict()


def plain_global_max(features, layers):
    project, norm, activation = layers
    return activation(norm(project(features).mT)).max(-1).values


@contextlib.contextmanager
def on_the_twins():
    def module(name):
        return importlib.import_module(f"gtsops.{name}")

    patches = [(gtsops, name, getattr(reference, name)) for name in OPERATORS] + [
        (module("nn.geoconv"), "geoconv_aggregate", reference.geoconv_aggregate),
        (module("nn.shell_linear"), "shell_linear", reference.shell_linear),
        (module("nn.edge_conv"), "edge_conv", reference.edge_conv),
        (module("models.networks.blocks"), "global_max", plain_global_max),
        (
            module("models.networks.dgcnn"),
            "max_and_mean",
            lambda x: torch.cat((x.max(1).values, x.mean(1)), -1),
        ),
        (module("_backend"), "launch", mock.Mock(side_effect=AssertionError("a kernel ran"))),
    ]
    with contextlib.ExitStack() as stack:
        for patch in patches:
            stack.enter_context(mock.patch.object(*patch))
        yield


def assert_matches_the_twins(device, network):
    """Random choices are made on the CPU, or else not at all."""
    for module in network.double().modules():
        if isinstance(module, nn.Dropout):
            module.p = 0
    for parameter in network.parameters():  # The spatial transform starts at zero.
        parameter.detach().add_(torch.randn_like(parameter) / 100)
    network.training = False  # Of the network alone, which fixes its mesh neighbourhoods.
    points, inputs = make_inputs()
    results = step(device(copy.deepcopy(network)), device(points), apply(device, inputs))
    with on_the_twins():
        expected = step(network, points, inputs)
    torch.testing.assert_close(results, expected, rtol=1e-6, atol=1e-7, check_device=False)


@each_network
@pytest.mark.only_on("cpu", "cuda")
def test_kernels_and_twins_agree(device, task, name):
    assert_matches_the_twins(device, NETWORKS[task][name](*ARGUMENTS[task]))


@pytest.mark.only_on("cpu", "cuda")
@pytest.mark.parametrize(
    ("task", "name", "options"),
    [
        ("classify", "gts", {"mesh_branch": False, "neighbors": "knn", "shells": 1}),
        (
            "classify",
            "gts",
            {"main_branch": False, "fusion": "concat", "vector": "grid", "size": 10},
        ),
        ("classify", "gts", {"topology_branch": False, "neighbors": "adaptive", "shells": 3}),
        ("classify", "gts", {"mesh_branch": False, "main_branch": False, "size": 20}),
        ("classify", "gts", {"arpe_neighbors": "knn", "fusion": "max"}),
        ("parts", "gts", {"main_branch": False, "topology_branch": False}),
        ("parts", "gts", {"mesh_branch": False}),
        ("parts", "dgcnn", {"transform": False, "k": 7}),
        ("scenes", "geomgcn", {"later_graphs": "fixed", "encoder": False}),
        ("scenes", "geomgcn", {"later_graphs": "log-polar", "descriptor": False, "k": 8}),
    ],
    ids=str,
)
def test_ablations(device, task, name, options):
    assert_matches_the_twins(device, NETWORKS[task][name](*ARGUMENTS[task], **options))


@each_network
def test_points_alone_will_do_and_evaluation_repeats(task, name):
    network = NETWORKS[task][name](*ARGUMENTS[task][: 1 + (task == "parts")]).eval()
    points, inputs = make_inputs(torch.float32)
    logits = network(points)
    assert logits.shape == ((3, 5) if task == "classify" else (3, 45, 5))
    torch.testing.assert_close(call(network, points, inputs | {"category": None}), logits)
    torch.testing.assert_close(network(points[1:2]), logits[1:2], rtol=1e-3, atol=1e-4)
    assert network(points[:, :1]).isfinite().all()


@each_network
@pytest.mark.only_on("cpu", "cuda")
def test_autocast(device, task, name):
    network = device(NETWORKS[task][name](*ARGUMENTS[task]))
    points, inputs = make_inputs(torch.float32)
    with torch.autocast(device.torch.type, torch.bfloat16):
        logits = call(network, device(points), apply(device, inputs))
    logits.float().square().mean().backward()
    assert all(p.grad.isfinite().all() for p in network.parameters() if p.requires_grad)


@pytest.mark.only_on("cuda")
@pytest.mark.parametrize(
    ("task", "name", "options"),
    [
        *((task, name, {}) for task in NETWORKS for name in NETWORKS[task]),
        ("classify", "pinet", {"vector": "grid", "size": 10}),
        ("classify", "pinet", {"size": 100}),
        ("classify", "gts", {"neighbors": "adaptive"}),
    ],
    ids=str,
)
def test_a_step_repeats_never_waits_and_can_be_captured(device, deterministic, task, name, options):
    network = device(NETWORKS[task][name](*ARGUMENTS[task], **options))
    for module in network.modules():
        if isinstance(module, nn.Dropout):
            module.p = 0
    network.training = False  # Of the network alone, which fixes its mesh neighbourhoods.
    points, inputs = make_inputs(torch.float32)
    points, inputs = device(points), apply(device, inputs)
    trained = [parameter for parameter in network.parameters() if parameter.requires_grad]

    def gradients():
        logits = call(network, points, inputs)
        return logits.detach(), torch.autograd.grad(logits, trained, cotangent(logits))

    graph, replayed = capture(gradients)
    points.mul_(0.9)
    graph.replay()
    with forbid_waits():
        first, second = gradients(), gradients()
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    torch.testing.assert_close(replayed, first, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("size", [4, 10, 20, 40, 70, 100])
def test_pinet_pools_as_adaptive_pooling_does(size):
    *convolutions, pool, _ = PINet(2, size=size).topology.convolutions
    image = nn.Sequential(*convolutions)(torch.rand(3, 1, size, size))
    torch.testing.assert_close(pool(image), nn.AdaptiveAvgPool2d(2)(image))


def test_parameter_counts():
    def count(network):
        return sum(parameter.numel() for parameter in network.parameters())

    assert count(NETWORKS["classify"]["dgcnn"](40)) == 1_809_576
    assert count(GTSClassifier(40)) == pytest.approx(1.7e6, rel=0.05)
    assert count(NETWORKS["parts"]["gts"](50, 16)) == pytest.approx(1.4e6, rel=0.1)


def test_a_stage_trains_only_its_branches():
    network, (points, inputs) = GTSClassifier(5), make_inputs(torch.float32)
    trained = {}
    for stage in network.stages:
        network.set_stage(stage)
        trained[stage] = set(step(network, points, inputs)[1])
        assert ("faces" in network.inputs) == (stage != "topology")
        assert ("diagrams" in network.inputs) == (stage != "points")
    assert trained["points"].isdisjoint(trained["topology"])
    assert {name.split(".")[0] for name in trained["topology"]} == {
        "topology",
        "topology_to_logits",
    }
    assert trained["joint"] > trained["points"]
    parts = [*network.body_parameters(), *network.head_parameters()]
    assert len(parts) == len(set(parts)) == len(list(network.parameters()))


@pytest.mark.parametrize(("option", "columns"), [("alpha_beta", [6, 7]), ("shape_index", [8])])
def test_parts_of_the_descriptor_can_be_zeroed(option, columns):
    network, seen = GeomGCNClassifier(5, **{option: False}), []
    network.backbone.encoder.register_forward_pre_hook(lambda _, given: seen.extend(given))
    network(make_inputs(torch.float32)[0])
    assert (seen[0] == 0).all(0).all(0).nonzero().flatten().tolist() == columns


def test_pinet_takes_flat_clouds_or_diagrams():
    network, points = PINet(2).eval(), torch.rand(2, 60, 2)
    torch.testing.assert_close(
        network(points), network(diagrams=gtsops.persistence_diagram(points))
    )


def test_bad_arguments():
    points = torch.rand(2, 9, 3)
    with pytest.raises(ValueError, match=r"fusion must be one of 'mean'.*got 'product'"):
        GTSClassifier(5, fusion="product")
    with pytest.raises(TypeError, match="'shell'"):
        GTSClassifier(5, shell=3, topology_branch=False)
    with pytest.raises(ValueError, match=r"points must have shape \(B, N, 3\).*got \(2, 3, 9\)"):
        GeomGCNClassifier(5)(points.mT)
    with pytest.raises(ValueError, match=r"features must have shape \(2, 9, 6\); got none"):
        NETWORKS["scenes"]["dgcnn"](5, 6)(points)
    with pytest.raises(RuntimeError, match="category must be from 0 to 2"):
        NETWORKS["parts"]["dgcnn"](5, 3)(points, torch.tensor([0, 3]))
