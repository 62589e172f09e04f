"""The meshes that the advancing front makes."""

import itertools
import math

import pytest
import torch
from scipy.spatial import ConvexHull, Delaunay
from surfaces import (
    Topology,
    area,
    face_set,
    lattice,
    manifold_topology,
    normals,
    rotation,
    sphere,
    torus,
    volume,
)

from gtsops import reconstruct_surface


def test_a_sphere_gives_its_convex_hull_facing_outward():
    points = sphere(500, torch.float64)
    faces = reconstruct_surface(points)
    assert face_set(faces) == face_set(ConvexHull(points).simplices)
    assert ((normals(points, faces) * points[faces[:, 0]]).sum(1) > 0).all()


def test_a_torus_is_closed_with_genus_one():
    points = torus(50, 20)
    faces = reconstruct_surface(points)
    assert manifold_topology(faces) == Topology(1000, parts=1, boundary_edges=0, euler=0)
    assert volume(points, faces) == pytest.approx(2 * math.pi**2 * 0.4**2, rel=0.05)


def test_each_of_many_parts_is_closed_and_faces_outward():
    centres = 5 * lattice(3, 3, 2)
    points = torch.cat([sphere(120) * (0.2 + torch.rand(())) + centre for centre in centres])
    faces = reconstruct_surface(points)
    assert manifold_topology(faces) == Topology(18 * 120, parts=18, boundary_edges=0, euler=36)
    outward = points[faces[:, 0]] - centres[faces[:, 0] // 120]
    assert ((normals(points, faces) * outward).sum(1) > 0).all()


def test_a_clump_does_not_become_a_part_of_its_own():
    points = sphere(300)
    corners = torch.tensor([[1.0, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])
    points = torch.cat((points[1:], points[0] + 1e-3 * corners))
    assert manifold_topology(reconstruct_surface(points)).parts == 1


def test_a_distant_triangle_is_a_part():
    points = torch.cat((sphere(300), 0.5 * torch.eye(3) + 20))
    assert frozenset((300, 301, 302)) in face_set(reconstruct_surface(points))


@pytest.mark.parametrize("shape", ["solid", "noisy sphere", "torus"])
def test_faces_are_delaunay_facets(shape):
    points = {
        "solid": torch.rand(600, 3),
        "noisy sphere": sphere(600) + 0.05 * torch.randn(600, 3),
        "torus": torus(30, 20),
    }[shape]
    cells = Delaunay(points).simplices.tolist()
    facets = {frozenset(facet) for cell in cells for facet in itertools.combinations(cell, 3)}
    faces = reconstruct_surface(points)
    assert manifold_topology(faces).vertices > 500
    assert face_set(faces) <= facets


@pytest.mark.parametrize("axis", range(3))
def test_a_plane_gives_its_delaunay_triangulation(axis):
    flat = torch.rand(300, 2)
    points = torch.cat((flat, torch.full((300, 1), 7.0)), 1).roll(axis, 1)
    assert face_set(reconstruct_surface(points)) == face_set(Delaunay(flat).simplices)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("tilted", [False, True])
def test_a_grid_is_covered_once(dtype, tilted):
    points = lattice(30, 20, 1).to(dtype) * 0.1
    if tilted:
        points = points @ rotation(dtype)
    faces = reconstruct_surface(points)
    assert manifold_topology(faces) == Topology(600, parts=1, boundary_edges=96, euler=1)
    assert area(points, faces) == pytest.approx(2.9 * 1.9)


def test_a_gridded_box_is_closed():
    points = lattice(9, 9, 9)
    points = points[(points % 8 == 0).any(1)]
    faces = reconstruct_surface(points)
    topology = manifold_topology(faces)
    assert (topology.parts, topology.boundary_edges, topology.euler) == (1, 0, 2)
    # Edges and corners may be bevelled.
    assert topology.vertices >= len(points) - 8
    assert 0.85 * 8**3 < volume(points, faces) <= 8**3


def test_exactly_cospherical_points_give_their_hull():
    points = lattice(43, 43, 43) - 21
    points = points[points.square().sum(1) == 21**2]
    faces = reconstruct_surface(points)
    assert manifold_topology(faces) == Topology(len(points), parts=1, boundary_edges=0, euler=2)
    assert volume(points, faces) == pytest.approx(ConvexHull(points).volume)


def test_exactly_cocircular_points_give_their_polygon():
    points = lattice(131, 131, 1) - torch.tensor([65, 65, 0])
    points = points[points.square().sum(1) == 65**2]
    faces = reconstruct_surface(points)
    assert manifold_topology(faces) == Topology(36, parts=1, boundary_edges=36, euler=1)
    assert area(points, faces) == pytest.approx(ConvexHull(points[:, :2]).volume)


@pytest.mark.parametrize(
    "points",
    [
        torch.zeros(0, 3),
        torch.ones(1, 3),
        torch.ones(9, 3),
        torch.eye(3)[:2].repeat(5, 1),
        torch.full((5, 3), math.nan),
        torch.arange(50.0)[:, None] * torch.tensor([1, 2, -3]),
        torch.linspace(0, 1, 50)[:, None] * torch.tensor([0.1, 0.7, 0.3]),
    ],
    ids=["empty", "one", "equal", "two", "NaN", "line", "rounded line"],
)
def test_points_that_span_no_plane_give_no_faces(points):
    faces = reconstruct_surface(points)
    assert (faces.shape, faces.dtype) == ((0, 3), torch.int64)


def test_three_points_give_a_face_and_four_a_tetrahedron():
    points = torch.tensor([[1.0, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])
    assert face_set(reconstruct_surface(points[:3])) == {frozenset(range(3))}
    assert volume(points, reconstruct_surface(points)) == pytest.approx(8 / 3)


def test_duplicates_and_points_that_are_not_finite_are_left_out():
    points = sphere(200)
    bad = torch.tensor([[math.nan, 0, 0], [0, math.inf, 0], [0, 0, -math.inf]])
    faces = reconstruct_surface(torch.cat((bad, points, points.flip(0))))
    assert torch.equal(faces - 3, reconstruct_surface(points))


def test_the_order_of_points_does_not_matter_even_with_ties():
    points, order = lattice(6, 6, 6), torch.randperm(216)
    assert torch.equal(order[reconstruct_surface(points[order])], reconstruct_surface(points))


@pytest.mark.parametrize(
    ("dtype", "scale", "offset"),
    [
        (torch.float32, 2.0**-130, 0),
        (torch.float32, 2.0**120, 0),
        (torch.float32, 1, 2**12),
        (torch.float64, 2.0**-1040, 0),
        (torch.float64, 2.0**1020, 0),
        (torch.float64, 1, 2**40),
    ],
)
def test_exact_changes_of_scale_and_offset_change_nothing(dtype, scale, offset):
    points = (torus(30, 12).to(dtype) * 256).round() / 256
    assert torch.equal(reconstruct_surface(points * scale + offset), reconstruct_surface(points))


@pytest.mark.parametrize("distance", [1e3, 1e12, 1e36, 1e70])
def test_an_outlier_does_not_disturb_the_surface(distance):
    points = sphere(300)
    faces = reconstruct_surface(
        torch.cat((points, torch.full((1, 3), distance, dtype=torch.float64)))
    )
    assert face_set(faces) == face_set(reconstruct_surface(points))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_degenerate_clouds_give_manifolds(dtype):
    total = 0
    for trial in range(100):
        points = torch.randint(2 + trial % 5, (4 + trial, 3)).to(dtype)
        if trial % 4 == 1:
            points = points @ torch.randint(-1, 2, (3, 3)).to(dtype)  # Often flat.
        elif trial % 4 == 2:
            points = points @ rotation(dtype)
        elif trial % 4 == 3:
            points *= 2.0 ** -torch.randint(100, points.shape).to(dtype)
        total += manifold_topology(reconstruct_surface(points)).vertices
    assert total > 2000


def test_a_large_cloud():
    faces = reconstruct_surface(torus(400, 150))
    assert manifold_topology(faces) == Topology(60_000, parts=1, boundary_edges=0, euler=0)
