"""Reconstruction of real shapes, and agreement with CGAL's implementation of the same method."""

import numpy as np
import pytest
import torch
from surfaces import manifold_topology, sphere, torus, volume

from gtsops import reconstruct_surface


def read_mesh(real_data, name):
    return pytest.importorskip("trimesh").load(real_data / "meshes" / f"{name}.off")


def agreement_with_cgal(points):
    pytest.importorskip("CGAL")
    from gtsops.benchmarks.cases.surface import cgal_front, shared_edges

    theirs = torch.tensor(cgal_front(points)()).view(-1, 3)
    return shared_edges(reconstruct_surface(points), theirs)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("name", ["kitten", "rocker_arm"])
def test_vertices_give_a_closed_surface_of_genus_one(real_data, name, dtype):
    mesh = read_mesh(real_data, name)
    points = torch.tensor(mesh.vertices, dtype=dtype)
    faces = reconstruct_surface(points)
    topology = manifold_topology(faces)
    assert (topology.parts, topology.boundary_edges, topology.euler) == (1, 0, 0)
    assert volume(points, faces) == pytest.approx(abs(mesh.volume), rel=0.02)


def test_the_bunny_is_one_manifold_with_few_gaps(real_data):
    """CGAL's front does not close it either: it leaves 13 boundary edges."""
    points = torch.tensor(read_mesh(real_data, "bunny").vertices)
    topology = manifold_topology(reconstruct_surface(points))
    assert (topology.vertices, topology.parts) == (len(points), 1)
    assert topology.boundary_edges <= 13


@pytest.mark.parametrize("name", ["bunny", "kitten", "rocker_arm"])
def test_edges_agree_with_cgal_on_random_samples(real_data, name):
    samples, _ = pytest.importorskip("trimesh").sample.sample_surface(
        read_mesh(real_data, name), 2048, seed=0
    )
    assert agreement_with_cgal(torch.tensor(samples)) > 0.97


def test_edges_agree_with_cgal_on_generated_shapes():
    points = torch.cat((torus(40, 16), sphere(500) + 0.01 * torch.randn(500, 3) + 4))
    assert agreement_with_cgal(points) > 0.97


def test_a_lidar_sweep_gives_a_manifold(real_data):
    sweep = np.fromfile(real_data / "lidar" / "000000.bin", np.float32).reshape(-1, 4)
    faces = reconstruct_surface(torch.from_numpy(sweep[:, :3]))
    assert manifold_topology(faces).vertices > 0.99 * len(sweep)
