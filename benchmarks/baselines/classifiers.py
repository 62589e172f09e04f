"""The two classifiers in plain PyTorch, on the weights of ours."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gtsops.benchmarks.baselines import persistence
from gtsops.benchmarks.baselines.edge_conv import gather
from gtsops.benchmarks.baselines.geoconv import aggregate_edge_list
from gtsops.benchmarks.baselines.knn import knn
from gtsops.benchmarks.baselines.mesh_neighbors import mesh_neighbors

EdgeForm = Callable[[nn.Sequential, Tensor, Tensor], Tensor]


def _image(features: Tensor) -> Tensor:
    """(B, N, C) as a channels-last image, on which convolutions and norms are quickest."""
    return features[:, :, None].permute(0, 3, 1, 2)


def _rows(image: Tensor) -> Tensor:
    return image.permute(0, 2, 3, 1).squeeze(2)


def _project(features: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return _rows(F.conv2d(_image(features), weight[..., None, None], bias))


def _run(features: Tensor, *layers: nn.Module) -> Tensor:
    for layer in layers:
        if isinstance(layer, nn.Linear):
            features = _project(features, layer.weight, layer.bias)
        elif isinstance(layer, nn.GroupNorm):
            features = _rows(layer(_image(features)))
        else:
            features = layer(features.flatten(0, 1)).view_as(features)
    return features


def dgcnn(network: Any, points: Tensor, edge_form: EdgeForm) -> Tensor:
    """Of a `DGCNNClassifier`."""
    outputs = [points]
    for block in network.backbone.blocks:
        index = knn(outputs[-1].detach(), network.backbone.k, two_level=True)
        outputs.append(edge_form(nn.Sequential(*block.children()), outputs[-1], index))
    project, norm, activation = network.wide
    wide = F.leaky_relu(_run(torch.cat(outputs[1:], -1), project, norm), activation.negative_slope)
    logits: Tensor = network.head(torch.cat((wide.max(1).values, wide.mean(1)), -1))
    return logits


def _geoconv(layer: Any, features: Tensor, points: Tensor) -> Tensor:
    centre, to_half_axes, norm, from_bottleneck, last_norm = layer.children()
    inner, outer = _project(features, centre.weight.flatten(0, 1), centre.bias.flatten()).chunk(
        2, -1
    )
    own = torch.where(points.norm(dim=-1, keepdim=True) < centre.boundaries[0], inner, outer)
    slices = _run(features, to_half_axes).unflatten(-1, (6, -1))
    around = aggregate_edge_list(slices, points, layer.radius, plateau=True)
    return _run(own + _run(_run(around, norm).relu(), from_bottleneck), last_norm).relu()


def gts(
    network: Any,
    points: Tensor,
    faces: Tensor,
    diagrams: list[Tensor],
    index: Tensor | None = None,
    **picture: Any,
) -> Tensor:
    """Of a `GTSClassifier` with the defaults. ARPE's first product is moved before its gather."""
    index = mesh_neighbors(points, faces, 32) if index is None else index
    mesh = gather(_run(points, *network.mesh), index[..., :16]).max(2).values

    project, norm, _ = network.arpe.children()
    for_centre, for_offset = project.weight.flatten(1).chunk(2, 1)
    own = F.linear(points, for_centre - for_offset, project.bias)
    edges = gather(F.linear(points, for_offset), index) + own[:, :, None]
    features = norm(edges.permute(0, 3, 1, 2)).permute(0, 2, 3, 1).max(2).values.relu()
    for mlp, geoconv in zip(network.mlps, network.geoconvs, strict=True):
        features = _geoconv(geoconv, _run(features, *mlp), points)
    wide = _run(torch.cat((mesh, features), -1), *list(network.wide)[:2])
    pooled = network.narrow(wide.max(1).values.relu())

    pictures = persistence.images(diagrams, **picture)[:, None]
    topology = network.topology.mlp(network.topology.convolutions(pictures))
    logits: Tensor = network.to_logits(network.dropout((pooled + topology) / 2))
    return logits
