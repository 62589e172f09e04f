"""What is particular to mesh_neighbors; tests/operators/rules/ checks the rest."""

import math

import pytest
import torch
from surfaces import lattice, sphere

import gtsops
from gtsops import mesh_neighbors, reference

LENGTHS = [50, 0, 1, 4, 70]


def scattered_faces(lengths, count=12):
    """A few random faces a cloud, so that rows are full, short or empty."""
    sizes = torch.tensor(lengths)[:, None, None]
    faces = (torch.rand(len(lengths), count, 3) * sizes).long()
    return faces.where(sizes > 0, -1)


def assert_equals_twin(device, points, k, faces, lengths=None):
    index = mesh_neighbors(device(points), k, device(faces), lengths=lengths, seed=5)
    assert index.device.type == device.torch.type
    assert torch.equal(
        index.cpu(), reference.mesh_neighbors(points, k, faces, lengths=lengths, seed=5)
    )
    return index.cpu()


@pytest.mark.parametrize("k", [0, 1, 7, 40, 80])
@pytest.mark.parametrize("packed", [False, True])
def test_batches_equal_the_twin(device, k, packed):
    points, faces = torch.randint(5, (5, 70, 3)).float(), scattered_faces(LENGTHS)
    points[0, 3, 1], points[4, :9, 0] = math.nan, math.inf
    if packed:
        lengths = torch.tensor(LENGTHS)
        points = points[torch.arange(70) < lengths[:, None]]
        faces = faces.where(faces < 0, faces + (lengths.cumsum(0) - lengths)[:, None, None])
        faces = faces.flatten(0, 1)
    assert_equals_twin(device, points, k, faces, LENGTHS)


@pytest.mark.parametrize("dims", [1, 2, 5])
def test_points_of_any_dimension(device, dims):
    assert_equals_twin(device, torch.randn(60, dims), 9, scattered_faces([60])[0])


def test_rings_come_first_and_the_nearest_unused_points_after(device):
    points = torch.tensor([[0.0], [10], [20], [1], [-2], [11]])
    index = mesh_neighbors(device(points), 6, device(torch.tensor([[0, 1, 2]]))).tolist()
    assert (sorted(index[0][:2]), index[0][2:]) == ([1, 2], [3, 4, 5, -1])
    assert index[3] == [0, 4, 1, 5, 2, -1]


def test_no_faces_give_the_nearest_others(device):
    points = device(torch.rand(1100, 3))
    index = mesh_neighbors(points, 5, device(torch.zeros(0, 3, dtype=torch.int64)))
    assert torch.equal(index, gtsops.knn(points, 5, include_self=False).index)


def test_faces_are_reconstructed_by_default(device):
    points, lengths = device(sphere(160).view(2, 80, 3)), [80, 60]
    faces = gtsops.reconstruct_surface(points, lengths=lengths)
    rings = gtsops.ring_neighbors(faces, 80, 10, lengths=lengths, seed=3)
    assert torch.equal(mesh_neighbors(points, 10, lengths=lengths, seed=3), rings)


def test_points_that_are_not_finite_take_no_part_even_in_faces(device):
    points = sphere(60)
    faces = gtsops.reconstruct_surface(points)
    points[[4, 9], [0, 2]] = torch.tensor([math.nan, -math.inf])
    index = assert_equals_twin(device, points, 8, faces)
    assert (index[[4, 9]] == -1).all()
    assert not torch.isin(index, torch.tensor([4, 9])).any()
    assert (index >= 0).all(1).sum() == 58


def test_neighbourhoods_stay_on_their_own_sheet_where_knn_crosses(device):
    points = lattice(18, 18, 2) * torch.tensor([1, 1, 1.6]) + 0.2 * torch.rand(648, 3)
    upper = points[:, 2] > 1
    # At the rim, the front joins the two sheets.
    inner = ((points[:, :2] > 4) & (points[:, :2] < 13)).all(1)

    def crosses(index):
        return (upper[index.cpu()] != upper[:, None]).any(1)[inner]

    assert crosses(gtsops.knn(device(points), 16).index).all()
    assert not crosses(mesh_neighbors(device(points), 16)).any()


@pytest.mark.parametrize("rows", [(0,), (0, 4), (2, 0)])
def test_empty_input(device, rows):
    assert mesh_neighbors(device(torch.zeros(*rows, 3)), 4).shape == (*rows, 4)


def test_the_default_seed_is_drawn_from_torch(device):
    points, draws = device(sphere(60)), []
    for seed in (1, 1, 2):
        torch.manual_seed(seed)
        draws.append(mesh_neighbors(points, 8))
    assert torch.equal(draws[0], draws[1])
    assert not torch.equal(draws[0], draws[2])


@pytest.mark.parametrize(
    ("k", "faces", "error", "message"),
    [
        (-1, torch.tensor([[0, 1, 2]]), ValueError, "k must not be negative"),
        (2, [[0, 1, 2]], TypeError, "faces must be a torch.Tensor"),
        (2, torch.zeros(1, 3), TypeError, "faces must hold integers"),
        (2, torch.tensor([[0, 1]]), ValueError, "faces must have shape"),
        (2, torch.tensor([[[0, 1, 2]]]), ValueError, "faces must be batched as points is"),
        (2, torch.tensor([[0, 1, 5]]), (ValueError, IndexError), "faces must hold three vertices"),
    ],
)
def test_errors_name_the_argument(k, faces, error, message):
    with pytest.raises(error, match=message):
        mesh_neighbors(torch.full((5, 3), math.nan), k, faces)
