"""Surface reconstruction against CGAL's advancing front, one cloud at a time and so on one core."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

import gtsops
from gtsops.benchmarks.case import Case, CaseTable, Contender, Kind, describe_shape
from gtsops.benchmarks.checks import require, spread
from gtsops.benchmarks.inputs import Clouds

# CGAL takes tens of milliseconds a cloud, and minutes on a LiDAR sweep.
_CLOUDS = 8
# Implementations differ on thin parts, where the method has several equally good answers.
_LEAST_SHARED_EDGES = 0.75
_LEAST_POINTS_USED = 0.9


def cgal_front(cloud: Tensor) -> Callable[[], list[int]]:
    """A function that gives CGAL's faces. The points are converted beforehand."""
    from CGAL.CGAL_Advancing_front_surface_reconstruction import (
        advancing_front_surface_reconstruction,
    )
    from CGAL.CGAL_Kernel import Point_3
    from CGAL.CGAL_Point_set_3 import Point_set_3

    points = Point_set_3()
    for point in cloud.tolist():
        points.insert(Point_3(*point))

    def run() -> list[int]:
        faces: list[int] = []
        advancing_front_surface_reconstruction(points, faces)
        return faces

    return run


def shared_edges(first: Tensor, second: Tensor) -> float:
    """The fraction of the larger mesh's edges that the other has too."""
    edges = [_half_edges(faces).sort().values.unique(dim=0) for faces in (first, second)]
    both = sum(map(len, edges)) - len(torch.cat(edges).unique(dim=0))
    return both / max(1, *map(len, edges))


def _half_edges(faces: Tensor) -> Tensor:
    return torch.stack((faces, faces.roll(-1, 1)), -1).view(-1, 2)


def reconstruction(clouds: Clouds) -> Case:
    points = clouds.points.cpu()[spread(len(clouds.points), _CLOUDS)]

    def ours() -> list[Tensor]:
        return [gtsops.reconstruct_surface(cloud) for cloud in points]

    def check_ours(meshes: Sequence[Tensor]) -> None:
        for faces in meshes:
            half_edges = _half_edges(faces)
            require(len(half_edges.unique(dim=0)) == len(half_edges), "a mesh is not oriented")
        used = sum(len(faces.unique()) for faces in meshes)
        distinct = sum(len(cloud.unique(dim=0)) for cloud in points)
        require(used >= _LEAST_POINTS_USED * distinct, f"only {used:,} points are in a face")

    def check_rival(meshes: Sequence[list[int]]) -> None:
        theirs = (torch.tensor(faces, dtype=torch.int64).view(-1, 3) for faces in meshes)
        shared = sum(map(shared_edges, theirs, ours())) / len(points)
        require(shared >= _LEAST_SHARED_EDGES, f"only {shared:.0%} of edges are also ours")

    contenders = [Contender("gtsops", Kind.OURS, ours, check_ours, on_host=True)]
    notes = []
    try:
        fronts = [cgal_front(cloud) for cloud in points]
    except ModuleNotFoundError:
        notes.append("Not installed: cgal.")
    else:
        contenders.append(
            Contender("CGAL", Kind.RIVAL, lambda: [f() for f in fronts], check_rival, on_host=True)
        )
    title = f"surface reconstruction on one core, {describe_shape(points.shape)}"
    return Case(title, clouds.source, contenders, notes)


CASES: CaseTable = {"surface": lambda inputs: reconstruction(inputs.small_clouds)}
