"""The operators on a LiDAR sweep and on scanned meshes."""

import numpy as np
import pytest
import torch
from clouds import some_rows
from compare import assert_matches_twin
from meshes import assert_rings
from samples import geoconv_cloud

import gtsops


@pytest.fixture
def sweep(real_data, device):
    points = np.fromfile(real_data / "lidar" / "000000.bin", np.float32).reshape(-1, 4)[:, :3]
    # The emulator has time for the first few scan lines.
    return torch.from_numpy(points[:5000] if device.name == "emulated" else points)


@pytest.mark.parametrize("search", [gtsops.knn, gtsops.log_polar_neighbors])
def test_searches_on_a_sweep(device, sweep, search):
    assert_matches_twin(device, search, rows=some_rows(sweep, 12), points=sweep, k=20)


def test_geoconv_on_a_sweep(device, sweep):
    cloud = geoconv_cloud(sweep)
    assert_matches_twin(
        device, gtsops.geoconv_aggregate, rows=some_rows(sweep, 12), radius=0.3, **cloud
    )


@pytest.mark.parametrize("name", ["bunny.off", "kitten.off", "rocker_arm.off", "mug.obj"])
def test_rings_on_a_mesh(device, real_data, name):
    mesh = gtsops.io.read_points(real_data / "meshes" / name)
    faces = torch.tensor(mesh.faces)
    results = assert_matches_twin(
        device, gtsops.ring_neighbors, faces=faces, num_points=len(mesh.points), k=16, seed=0
    )
    assert_rings(results["index"], faces)
