"""Preprocessing, blocks and the cups."""

from dataclasses import asdict

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import gtsops
from gtsops.io import PointData
from gtsops.models.data import Preprocessing, collate, open_dataset
from gtsops.models.data.layouts.cups import generate_cup

MAP_OFFSET = np.array([665187.522077, 5648349.895035, 241.767693])


def scene(count, extent=(6, 4, 3)):
    generator = np.random.default_rng(count)
    colors = generator.integers(256, size=(count, 3), dtype=np.uint8)
    labels = generator.integers(-1, 300, size=count)
    return PointData(generator.random((count, 3)) * extent, colors=colors, labels=labels)


@pytest.mark.parametrize("count", [10, 64, 200])
def test_a_shape_is_a_subset_or_repeats_every_point(count):
    points = scene(count).points
    item = Preprocessing("classify", 64).shape(PointData(points + MAP_OFFSET))
    centred = points - points.mean(axis=0)
    distances = cdist(item["points"], centred / np.linalg.norm(centred, axis=1).max())
    assert item["points"].shape == (64, 3)
    assert item["points"].dtype == torch.float32
    assert distances.min(axis=1).max() < 1e-6
    assert len(set(distances.argmin(axis=1))) == min(count, 64)


def test_a_mesh_is_sampled_by_area():
    triangle = np.array([[0.0, 0, 0], [1, 0, 0], [0, 1, 0]])
    mesh = PointData(np.vstack([triangle, triangle * 3 + 1]), faces=np.arange(6).reshape(2, 3))
    heights = Preprocessing("classify", 4000).shape(mesh)["points"][:, 2]
    assert (heights > 0).float().mean() == pytest.approx(0.9, abs=0.02)


@pytest.mark.parametrize("count", [1, 63, 64, 65, 128, 3001])
@pytest.mark.parametrize(("task", "width"), [("parts", 0), ("scenes", 0), ("scenes", 2)])
def test_blocks_count_every_point_once(task, width, count):
    cloud = scene(count)
    batch = collate(list(Preprocessing(task, 64, block_width=width).blocks(cloud)))
    assert batch["points"].shape == (-(-count // 64), 64, 3)
    assert batch["points"].isfinite().all()
    assert batch["rows"].dtype == batch["label"].dtype == torch.int64
    assert sorted(batch["rows"][batch["counted"]].tolist()) == list(range(count))
    assert_array_equal(batch["label"], cloud.labels[batch["rows"]])
    assert all(len(rows.unique()) == min(count, 64) for rows in batch["rows"])


@pytest.mark.parametrize("extent", [(0, 0, 0), (0, 0, 1), (1, 0, 0)])
def test_scenes_without_area(extent):
    batch = collate(list(Preprocessing("scenes", 16).blocks(scene(100, extent))))
    assert batch["counted"].sum() == 100
    assert batch["features"].isfinite().all()


def test_scene_blocks_are_columns_that_keep_map_precision():
    cloud = scene(20_000)
    preprocessing = Preprocessing("scenes", 128, block_width=1, colors=True)
    blocks = preprocessing.blocks(PointData(cloud.points + MAP_OFFSET, colors=cloud.colors))
    batch = collate(list(blocks))
    points = cloud.points[batch["rows"]]
    shifts = points - batch["points"].numpy()
    assert np.ptp(shifts, axis=1).max() < 1e-5
    assert_allclose(shifts[..., 2], 0.03, atol=0.01)
    assert_allclose(batch["points"].amax(1)[:, :2], -batch["points"].amin(1)[:, :2], atol=1e-6)
    widths = np.ptp(points[..., :2], axis=1)
    assert np.median(widths) == pytest.approx(1, abs=0.1)
    assert widths.max() < 1.5
    assert batch["features"].shape[-1] == preprocessing.feature_channels == 6
    assert_allclose(batch["features"][..., :3], cloud.colors[batch["rows"]] / 255, atol=1e-6)
    assert_allclose(batch["features"][..., 3:], points / (6, 4, 3), atol=1e-3)


@pytest.mark.parametrize("scale", [1 / 255, np.uint16(1), np.uint16(257)])
def test_colours_on_any_scale_give_the_same_features(scale):
    cloud, preprocessing = scene(50), Preprocessing("scenes", 64, colors=True)
    scaled = preprocessing.blocks(PointData(cloud.points, colors=cloud.colors * scale))
    assert_array_equal(scaled[0]["features"], preprocessing.blocks(cloud)[0]["features"])
    with pytest.raises(ValueError, match="no colours"):
        preprocessing.blocks(PointData(cloud.points))


@pytest.mark.parametrize("task", ["parts", "scenes"])
def test_points_that_are_not_finite_are_left_out_with_a_warning(task):
    cloud = scene(20)
    cloud.points[[3, 7], 1] = np.nan, np.inf
    with pytest.warns(UserWarning, match="2 of 20 points are not finite"):
        (item,) = Preprocessing(task, 32).blocks(cloud)
    assert set(item["rows"].tolist()) == set(range(20)) - {3, 7}
    with pytest.raises(ValueError, match="no finite points"):
        Preprocessing(task, 32).blocks(PointData(cloud.points[[3]]))


def test_preprocessing_survives_a_checkpoint(tmp_path):
    preprocessing = Preprocessing("scenes", 4096, block_width=1.5, colors=True)
    torch.save(asdict(preprocessing), tmp_path / "saved.pt")
    assert Preprocessing(**torch.load(tmp_path / "saved.pt", weights_only=True)) == preprocessing
    with pytest.raises(ValueError, match="num_points must be at least 1"):
        Preprocessing("classify", 0)


def test_cups_are_balanced_fresh_and_repeatable():
    data = open_dataset("cups", train_cups=280)
    batches = [collate(list(data.split(name))) for name in data.splits]
    assert [batch["label"].bincount().tolist() for batch in batches] == [
        [140] * 2,
        [300] * 2,
        [500] * 2,
    ]
    points = torch.cat([batch["points"] for batch in batches])
    assert points.shape == (1880, 1000, 3)
    assert not points[..., 2].any()
    assert len(points[:, 0].unique(dim=0)) == 1880
    data.split("validation")[0]["points"].zero_()
    for seed in (0, 1):
        again = open_dataset("cups", train_cups=2, seed=seed).split("validation")[0]["points"]
        assert torch.equal(again, data.split("validation")[0]["points"]) == (seed == 0)


@pytest.mark.parametrize("is_ellipse", [False, True])
def test_a_handle_closes_a_loop_with_the_body(is_ellipse):
    def longest_bar(seed, has_handle):
        cup = generate_cup((seed,), is_ellipse=is_ellipse, has_handle=has_handle)
        return gtsops.persistence_diagram(torch.from_numpy(cup.points)).diff().max()

    assert sum(longest_bar(seed, True) > longest_bar(seed, False) for seed in range(5)) == 5
