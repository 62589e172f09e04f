"""GTS-CNN (Zhu et al.): a mesh branch, a main branch of spherical GeoConv and a topology branch."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn

import gtsops
from gtsops._arguments import can_look_at
from gtsops._persistence_vectors import Diagrams
from gtsops.models.networks.blocks import (
    MLP,
    RELU,
    Network,
    check_choice,
    check_clouds,
    check_switches,
    initialize_he,
    one_hot_categories,
)
from gtsops.models.networks.pinet import TopologyBranch
from gtsops.nn import ARPE, SphericalGeoConv

_MESH_K, _ARPE_K = 16, 32
_CPU_POINTS_AT_ONCE = 4096
_NEIGHBORS = ("mesh", "knn", "adaptive")
_FUSIONS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "mean": lambda a, b: (a + b) / 2,
    "sum": torch.add,
    "max": torch.maximum,
    "concat": lambda a, b: torch.cat((a, b), -1),
}

_mlp = partial(MLP, norm="group", activation=RELU)


def _geoconv(
    before: int, after: int, bottleneck: int, radius: float, shells: int
) -> SphericalGeoConv:
    if shells < 1:
        raise ValueError(f"shells must be positive; got {shells}")
    boundaries = [number / shells for number in range(1, shells)]
    return SphericalGeoConv(before, after, bottleneck, radius, boundaries, "plateau")


class _GTSNetwork(Network):
    """The first layers of the two point branches, and the neighbourhoods that they share.

    Args:
        mesh_branch, main_branch, topology_branch: Whether each is there.
        neighbors: `"mesh"`, `"knn"` or `"adaptive"`.
        arpe_neighbors: The same for ARPE, if it differs. The authors' code has `"knn"`.
        topology: As for `TopologyBranch`.
    """

    def __init__(
        self,
        mesh_widths: Sequence[int],
        topology_widths: Sequence[int],
        mesh_branch: bool = True,
        main_branch: bool = True,
        topology_branch: bool = True,
        neighbors: str = "mesh",
        arpe_neighbors: str | None = None,
        **topology: Any,
    ) -> None:
        super().__init__()
        self.neighbors, self.arpe_neighbors = neighbors, arpe_neighbors or neighbors
        check_choice("neighbors", self.neighbors, _NEIGHBORS)
        check_choice("arpe_neighbors", self.arpe_neighbors, _NEIGHBORS)
        check_switches(
            mesh_branch=mesh_branch, main_branch=main_branch, topology_branch=topology_branch
        )
        if not (mesh_branch or main_branch or topology_branch):
            raise ValueError("mesh_branch, main_branch and topology_branch cannot all be off")
        self.mesh = _mlp(3, mesh_widths) if mesh_branch else None
        self.arpe = ARPE(3, 32) if main_branch else None
        # Built even if unused, so that its options are checked.
        branch = TopologyBranch(topology_widths, **topology)
        self.topology = branch if topology_branch else None

    @property
    def inputs(self) -> tuple[str, ...]:
        used = ((self.mesh, self.neighbors), (self.arpe, self.arpe_neighbors))
        faces = any(branch is not None and kind == "mesh" for branch, kind in used)
        return ("faces",) * faces + ("diagrams",) * (self.topology is not None)

    def embed(self, points: Tensor, faces: Tensor | None) -> tuple[list[Tensor], Tensor | None]:
        """The mesh branch's output, in a list if there is one, and ARPE's."""
        embedding = index = None
        if self.arpe is not None:
            index = self._search(self.arpe_neighbors, points, _ARPE_K, faces)
            embedding = self.arpe(points, index)
        if self.mesh is None:
            return [], embedding
        # A row of either other kind starts with the smaller neighbourhood.
        if index is None or self.neighbors != self.arpe_neighbors or self.neighbors == "adaptive":
            index = self._search(self.neighbors, points, _MESH_K, faces)
        return [gtsops.neighbor_reduce(self.mesh(points), index[..., :_MESH_K])], embedding

    def _search(self, kind: str, points: Tensor, k: int, faces: Tensor | None) -> Tensor:
        if kind == "mesh":
            return gtsops.mesh_neighbors(points, k, faces, seed=None if self.training else 0)
        if kind == "adaptive":
            return gtsops.adaptive_neighbors(points, k)
        return gtsops.knn(points.detach(), k, include_self=False).index


class GTSClassifier(_GTSNetwork):
    """`(B, N, 3)` points in the unit ball to `(B, num_classes)`.

    Args:
        num_classes: Logits a cloud.
        shells: Equal divisions of the unit ball, each with its own weights. One is plain GeoConv.
        fusion: How topology joins the points: `"mean"`, `"sum"`, `"max"` or `"concat"`.
        dropout: Before the last layer.
        options: The branches and their neighbourhoods; see docs/networks.md.
    """

    def __init__(
        self,
        num_classes: int,
        shells: int = 2,
        fusion: str = "mean",
        dropout: float = 0.5,
        **options: Any,
    ) -> None:
        super().__init__([32, 128], [256], **options)
        check_choice("fusion", fusion, _FUSIONS)
        self.fusion, self.stage = fusion, "joint"
        if self.arpe is not None:
            self.mlps = nn.ModuleList([_mlp(32, [128]), _mlp(128, [256])])
            self.geoconvs = nn.ModuleList(
                [_geoconv(128, 128, 64, 0.2, shells), _geoconv(256, 512, 64, 0.3, shells)]
            )
        if joined := 128 * (self.mesh is not None) + 512 * (self.arpe is not None):
            self.wide = MLP(joined, [1024], "batch", RELU)
            self.narrow = MLP(1024, [256], "batch", RELU)
        self.has_points = bool(joined)
        fused = self.has_points and self.topology is not None
        self.dropout = nn.Dropout(dropout)
        self.to_logits = nn.Linear(512 if fused and fusion == "concat" else 256, num_classes)
        # Training topology alone must not undo what the points taught the last layer.
        self.topology_to_logits = nn.Linear(256, num_classes) if fused else None
        initialize_he(self)
        self.set_stage("joint")

    @property
    def stages(self) -> tuple[str, ...]:
        """Those of the paper's three that its branches allow."""
        alone = ("points",) * self.has_points + ("topology",) * (self.topology is not None)
        return (*alone, "joint")

    def set_stage(self, stage: str) -> None:
        """Runs and trains only the `"points"` branches, only `"topology"`, or all, `"joint"`."""
        check_choice("stage", stage, self.stages)
        self.stage = stage
        for name, module in self.named_children():
            module.requires_grad_(
                stage == "joint" or name.startswith("topology") == (stage == "topology")
            )
        if self.topology_to_logits is None:
            self.to_logits.requires_grad_(True)
        else:
            self.topology_to_logits.requires_grad_(stage == "topology")

    def head_parameters(self) -> Iterator[nn.Parameter]:
        """Those after the global maximum and after the convolutions."""
        heads = [self.to_logits, self.topology_to_logits, getattr(self, "narrow", None)]
        heads.append(None if self.topology is None else self.topology.mlp)
        return chain.from_iterable(head.parameters() for head in heads if head is not None)

    def body_parameters(self) -> Iterator[nn.Parameter]:
        heads = set(self.head_parameters())
        return (parameter for parameter in self.parameters() if parameter not in heads)

    @property
    def inputs(self) -> tuple[str, ...]:
        unused = {"points": "diagrams", "topology": "faces"}.get(self.stage)
        return tuple(name for name in super().inputs if name != unused)

    def forward(
        self, points: Tensor, faces: Tensor | None = None, diagrams: Diagrams | None = None
    ) -> Tensor:
        check_clouds(points)
        last = self.to_logits
        if self.topology is None:
            features = self._of_points(points, faces)
        elif self.stage == "topology" or not self.has_points:
            features, last = self.topology(points, diagrams), self.topology_to_logits or last
        else:
            features = self._of_points(points, faces)
            alone = self.stage == "points"
            topology = torch.zeros_like(features) if alone else self.topology(points, diagrams)
            features = _FUSIONS[self.fusion](features, topology)
        logits: Tensor = last(self.dropout(features))
        return logits

    def _of_points(self, points: Tensor, faces: Tensor | None) -> Tensor:
        # Group norms keep clouds apart, and a CPU is faster on a few at a time, in its cache.
        clouds = len(points)
        if can_look_at(points):
            clouds = max(_CPU_POINTS_AT_ONCE // points.shape[1], 1)
        parts = points.split(clouds)
        meshes = [None] * len(parts) if faces is None else faces.split(clouds)
        joined = torch.cat([self._branches(*part) for part in zip(parts, meshes, strict=True)])
        pooled: Tensor = self.narrow(self.wide.pooled(joined))
        return pooled

    def _branches(self, points: Tensor, faces: Tensor | None) -> Tensor:
        branches, features = self.embed(points, faces)
        if features is not None:
            for mlp, geoconv in zip(self.mlps, self.geoconvs, strict=True):
                features = geoconv(mlp(features), points)
            branches.append(features)
        return torch.cat(branches, -1)


class GTSPartSegmenter(_GTSNetwork):
    """`(B, N, 3)` points in the unit ball to `(B, N, num_parts)`. Options are `GTSClassifier`'s."""

    def __init__(
        self,
        num_parts: int,
        num_categories: int,
        shells: int = 2,
        dropout: float = 0.5,
        **options: Any,
    ) -> None:
        super().__init__([32, 64, 128], [256, 128], **options)
        self.num_categories = num_categories
        channels = 3 + num_categories + 128 * (self.mesh is not None)
        channels += 128 * (self.topology is not None)
        if self.arpe is not None:
            self.fine, self.fine_geoconv = _mlp(32, [64]), _geoconv(64, 128, 32, 0.2, shells)
            self.coarse = _mlp(128, [128, 256])
            self.coarse_geoconv = _geoconv(256, 256, 64, 0.3, shells)
            self.whole = _mlp(256, [256, 512])
            channels += 64 + 128 + 256 + 512
        self.head = MLP(channels, [512], "batch", RELU)
        self.to_logits = nn.Sequential(nn.Dropout(dropout), nn.Linear(512, num_parts))
        initialize_he(self)

    @property
    def inputs(self) -> tuple[str, ...]:
        return (*super().inputs, "category")

    def forward(
        self,
        points: Tensor,
        category: Tensor | None = None,
        faces: Tensor | None = None,
        diagrams: Diagrams | None = None,
    ) -> Tensor:
        check_clouds(points)
        shared = [one_hot_categories(category, self.num_categories, points)]
        own, embedding = self.embed(points, faces)
        if embedding is not None:
            first = self.fine(embedding)
            second = self.fine_geoconv(first, points)
            half = gtsops.farthest_points(points, (points.shape[1] + 1) // 2)[..., None]
            centres, coarse = (gtsops.group(x, half).squeeze(2) for x in (points, second))
            coarse = self.coarse_geoconv(self.coarse(coarse), centres)
            own += [first, second, gtsops.interpolate(coarse, centres, points)]
            shared.append(self.whole.pooled(coarse))
        if self.topology is not None:
            shared.append(self.topology(points, diagrams))
        features = self.head(torch.cat((points, *own), -1), torch.cat(shared, -1))
        logits: Tensor = self.to_logits(features)
        return logits
