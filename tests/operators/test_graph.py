"""to_edge_index and lengths_from_batch."""

import pytest
import torch
from batches import collate
from clouds import uniform
from compare import apply, assert_equal

from gtsops import knn, lengths_from_batch, to_edge_index


@pytest.mark.parametrize("dtype", [torch.int64, torch.int32, torch.int8], ids=str)
def test_edges_go_from_neighbour_to_centre_and_skip_padding(device, dtype):
    index = torch.tensor([[2, 1], [-1, -1], [-1, 0]], dtype=dtype)
    edges = to_edge_index(device(index))
    assert edges.device.type == device.torch.type
    assert_equal(edges, torch.tensor([[2, 1, 0], [0, 0, 2]]))


def test_an_unsigned_index_has_no_padding(device):
    index = torch.tensor([[255], [0]], dtype=torch.uint8)
    assert to_edge_index(device(index)).tolist() == [[255, 0], [0, 1]]


def test_padded_clouds_are_numbered_one_after_another(device):
    index = device(torch.tensor([[[1], [0]], [[-1], [1]]]))
    assert to_edge_index(index).tolist() == [[1, 0, 3], [0, 1, 3]]
    assert to_edge_index(index, num_points=5).tolist() == [[1, 0, 6], [0, 1, 3]]


def test_edges_of_a_padded_search_index_its_flattened_points(device):
    batch = collate(lambda size: {"points": uniform(size), "query": uniform(4)}, (9, 2), "padded")
    batch = apply(device, batch)
    index, sq_distance = knn(k=3, **batch)
    neighbor, centre = to_edge_index(index, num_points=batch["points"].shape[1])
    offset = batch["points"].flatten(0, 1)[neighbor] - batch["query"].flatten(0, 1)[centre]
    torch.testing.assert_close(offset.square().sum(-1), sq_distance[index >= 0])


@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (0, 2, 3), (2, 0, 3), (2, 3, 0)], ids=str)
def test_no_edges(device, shape):
    assert to_edge_index(device(torch.zeros(shape, dtype=torch.int64))).shape == (2, 0)


@pytest.mark.parametrize(
    ("index", "options", "error", "message"),
    [
        ([[0.0]], {}, TypeError, "index must hold integers; got torch.float32"),
        ([0, 1], {}, ValueError, r"index must have shape.*got \(2,\)"),
        ([[0, -2]], {}, IndexError, "index must .*got -2"),
        ([[[0], [2]]], {}, IndexError, "index holds 2.*pass num_points"),
        ([[4]], {"num_points": 4}, IndexError, "index holds 4"),
    ],
)
def test_a_bad_index(device, index, options, error, message):
    with pytest.raises(error, match=message):
        to_edge_index(device(torch.tensor(index)), **options)


@pytest.mark.parametrize("dtype", [torch.int64, torch.int32, torch.uint8], ids=str)
@pytest.mark.parametrize(
    ("batch", "num_clouds", "expected"),
    [
        ([0, 0, 1, 3], None, [2, 1, 0, 1]),
        ([2, 2], 4, [0, 0, 2, 0]),
        ([], None, []),
        ([], 2, [0, 0]),
    ],
)
def test_lengths_count_each_cloud(device, dtype, batch, num_clouds, expected):
    lengths = lengths_from_batch(device(torch.tensor(batch, dtype=dtype)), num_clouds)
    assert lengths.device.type == device.torch.type
    assert_equal(lengths, torch.tensor(expected, dtype=torch.int64))


@pytest.mark.parametrize(
    ("batch", "num_clouds", "error", "message"),
    [
        ([0, 1, 0], None, ValueError, "batch must be sorted, but row 2"),
        ([-1, 0], None, ValueError, "batch must not be negative; got -1"),
        ([[0]], None, ValueError, r"batch must have shape.*got \(1, 1\)"),
        ([0.0], None, TypeError, "batch must hold integers"),
        ([0, 2], 2, ValueError, "3 clouds, but num_clouds is 2"),
        ([0], -1, ValueError, "num_clouds must not be negative; got -1"),
    ],
)
def test_a_bad_batch_vector(device, batch, num_clouds, error, message):
    with pytest.raises(error, match=message):
        lengths_from_batch(device(torch.tensor(batch)), num_clouds)
