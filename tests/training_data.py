"""Tiny generated data sets for the tests of training."""

import numpy as np
import torch

from gtsops.io import write_ply

SMALL = {"data_options": {"num_points": 48}, "batch_size": 4, "device": "cpu", "progress": False}
MAP_ORIGIN = np.array([4e5, 5e6, 100])


def write_classes(folder):
    """Balls and rings: 9 of each to train on, 1 to validate, and 5 to test."""
    generator = np.random.default_rng(0)
    for name, axes in (("ball", [1, 1, 1]), ("ring", [1, 1, 0.02])):
        for split, count in (("train", 10), ("test", 5)):
            (folder / name / split).mkdir(parents=True)
            for index in range(count):
                points = generator.normal(size=(60, 3)) * axes
                points /= np.linalg.norm(points, axis=1, keepdims=True)
                np.save(folder / name / split / f"{index}.npy", points)
    return folder


def write_parts(folder):
    """Bags and caps in ShapeNet's layout, cut in two by height."""
    generator = np.random.default_rng(0)
    folder.mkdir(exist_ok=True)
    (folder / "synsetoffset2category.txt").write_text("Bag\t02773838\nCap\t02954340\n")
    for synset, first_part in (("02773838", 4), ("02954340", 6)):
        (folder / synset).mkdir()
        for index in range(6):
            points = generator.normal(size=(110, 3))
            table = np.column_stack([points, points, first_part + (points[:, 2] > 0)])
            np.savetxt(folder / synset / f"{index}.txt", table)
    return folder


def write_scenes(folder):
    """Ground and roofs in map coordinates. The test scene has 375 and 126 points of them."""
    generator = np.random.default_rng(0)
    for split in ("train", "validation", "test"):
        labels = (np.arange(501) % 4 == 0).astype(int)
        points = generator.random((501, 3)) * [4, 4, 0.1] + labels[:, None] * [0, 0, 2]
        (folder / split).mkdir(parents=True)
        write_ply(folder / split / "scene.ply", points + MAP_ORIGIN, labels=labels)
    return folder


def assert_same_run(one, other):
    """Two checkpoints, bit for bit, but for the time taken."""
    torch.testing.assert_close(one.weights, other.weights, rtol=0, atol=0)
    untimed = [[record | {"seconds": 0} for record in c.history] for c in (one, other)]
    assert untimed[0] == untimed[1]
