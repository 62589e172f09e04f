"""The torch_cluster adapter, against torch-cluster's own CPU kernels on seeded random batches."""

import pytest
import torch
from compare import assert_equal

from gtsops.compat import torch_cluster as adapter

package = pytest.importorskip("torch_cluster")
pytestmark = pytest.mark.parametrize("seed", range(6))


def draw(seed):
    """Two ragged batches, in 1 to 6 dimensions and either precision."""
    torch.manual_seed(seed)
    sizes = torch.randint(1, 50, (2, 1 + seed % 4))
    batch_x, batch_y = map(torch.repeat_interleave, sizes)
    dtype = torch.float64 if seed % 2 else torch.float32
    x, y = (torch.rand(len(batch), 1 + seed, dtype=dtype) for batch in (batch_x, batch_y))
    return x, y, batch_x, batch_y


def both(device, name, *arguments, **options):
    ours = getattr(adapter, name)(*map(device, arguments), **options)
    return ours.cpu(), getattr(package, name)(*arguments, **options)


def test_knn(device, seed):
    x, y, batch_x, batch_y = draw(seed)
    assert_equal(*both(device, "knn", x, y, 7, batch_x, batch_y))
    assert_equal(*both(device, "knn", x, y, 7))
    assert_equal(*both(device, "nearest", x, y, batch_x, batch_y))
    for loop, flow in [(False, "source_to_target"), (True, "target_to_source")]:
        assert_equal(*both(device, "knn_graph", x, 5, batch_x, loop, flow))


def test_radius(device, seed):
    """Its CPU kernel goes in tree order, so the sets are compared, and under a cap the degrees."""
    x, y, batch_x, batch_y = draw(seed)
    radius = 0.15 * (1 + seed)
    for results in [
        both(device, "radius", x, y, radius, batch_x, batch_y, 64),
        both(device, "radius_graph", x, radius, batch_x, False, 64),
        both(device, "radius_graph", x, radius, batch_x, True, 64, "target_to_source"),
    ]:
        ours, theirs = (sorted(edges.T.tolist()) for edges in results)
        assert ours == theirs != []
    ours, theirs = both(device, "radius", x, y, radius, batch_x, batch_y, 3)
    assert_equal(ours[0], theirs[0])


def test_fps(device, seed):
    x, _, batch, _ = draw(seed)
    for ratio in (None, 0.1, 0.3, 0.6, 1.0, 1.2, torch.rand(int(batch.max()) + 1)):
        assert_equal(*both(device, "fps", x, batch, ratio, False))


def test_grid_cluster(device, seed):
    x = draw(seed)[0]
    size = torch.rand_like(x[0]) / 4 + 0.01
    assert_equal(*both(device, "grid_cluster", x, size))
    assert_equal(*both(device, "grid_cluster", x, size, size, 1 + size))
