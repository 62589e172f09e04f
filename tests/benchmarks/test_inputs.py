import numpy as np
import pytest
import torch

from gtsops.benchmarks.inputs import TINY, DataError, Inputs, files, read_collection
from gtsops.benchmarks.inputs.generated import surface_mesh

CLOUD = np.random.default_rng(0).normal(size=(150, 3))


def inputs_from(*paths, warn=pytest.fail):
    collections = [read_collection(path, TINY.clouds, warn) for path in paths]
    return Inputs(collections, TINY, torch.device("cpu"))


def save_obj(path, points, faces):
    with path.open("w") as file:
        np.savetxt(file, points, "v %f %f %f")
        np.savetxt(file, faces + 1, "f %d %d %d")


def test_generated_inputs_repeat():
    for name in ("small_clouds", "dense_clouds", "large_cloud", "mesh"):
        first, second = getattr(inputs_from(), name), getattr(inputs_from(), name)
        assert torch.equal(first[0], second[0])
        assert first[0].isfinite().all()
        assert first.source.startswith("generated")


def test_a_folder_is_sampled_evenly_and_strays_are_passed_over(tmp_path, monkeypatch):
    for number in range(1, 40):
        np.save(tmp_path / f"{number:02}.npy", CLOUD + number)
    (tmp_path / "00_names.txt").write_text("airplane\nbathtub\n")
    (tmp_path / "README.md").write_text("Clouds")
    opened, warnings = [], []
    read = files.read_points
    monkeypatch.setattr(files, "read_points", lambda path: opened.append(path.name) or read(path))
    read_collection(tmp_path, 4, warnings.append)
    assert opened == ["00_names.txt", "01.npy", "10.npy", "20.npy", "30.npy"]
    assert len(warnings) == 1
    assert "00_names.txt" in warnings[0]


@pytest.mark.parametrize("order", [1, -1])
def test_each_input_comes_from_the_path_that_suits_it(tmp_path, order):
    clouds, mesh, scan = paths = [tmp_path / name for name in ("a.npz", "b.obj", "c.npy")]
    np.savez(clouds, labels=np.arange(5), xyz=np.stack([CLOUD * 9 + 50] * 5))
    torus = surface_mesh(6, np.random.default_rng(0))
    save_obj(mesh, torus.points, torus.faces)
    np.save(scan, np.tile(CLOUD, (6, 1)) + 5e6)
    inputs = inputs_from(*paths[::order])

    assert inputs.small_clouds.source == f"2 clouds from {clouds}"
    assert inputs.small_clouds.points.shape == (2, 128, 3)
    assert inputs.small_clouds.points.norm(dim=-1).max() == pytest.approx(1)
    assert inputs.dense_clouds.source == inputs.mesh.source == f"1 mesh from {mesh}"
    assert str(scan) in inputs.large_cloud.source
    centred = torch.from_numpy(CLOUD - CLOUD.mean(axis=0)).float()
    torch.testing.assert_close(inputs.large_cloud.points[0, :150], centred)


def test_what_the_data_lacks_is_generated(tmp_path):
    np.save(tmp_path / "cloud.npy", np.concatenate([CLOUD, [[np.nan, 0, 0]]]))
    warnings = []
    inputs = inputs_from(tmp_path, warn=warnings.append)
    assert "not finite" in warnings[0]
    assert inputs.small_clouds.points.isfinite().all()
    assert "reused" in inputs.small_clouds.source
    for lacking in (inputs.dense_clouds, inputs.large_cloud, inputs.mesh):
        assert lacking.source.startswith("generated")
        assert "the data has no" in lacking.source


def test_loose_triangles_are_joined_for_rings(tmp_path):
    torus = surface_mesh(6, np.random.default_rng(0))
    corners = torus.points[torus.faces].reshape(-1, 3)
    save_obj(tmp_path / "soup.obj", corners, np.arange(len(corners)).reshape(-1, 3))
    assert inputs_from(tmp_path).mesh.num_points == 36


def test_unusable_paths(tmp_path):
    with pytest.raises(DataError, match="no readable clouds"):
        inputs_from(tmp_path)
    path = tmp_path / "pack.npz"
    np.savez(path, gaps=np.zeros((5, 2, 9), np.uint8))
    with pytest.raises(DataError, match=r"pack.npz: no .* \(B, N, 3\); found gaps uint8"):
        inputs_from(path)
    path.write_bytes(path.read_bytes()[:50])
    with pytest.raises(DataError, match=r"pack\.npz"):
        inputs_from(path)
