import math
from types import SimpleNamespace

import pytest
import torch
import torch.nn.functional as F
from compare import assert_equal

from gtsops.compat.pytorch3d import (
    ball_query,
    chamfer_distance,
    knn_gather,
    knn_points,
    sample_farthest_points,
)

LENGTHS = [7, 3, 0, 5], [12, 2, 4, 0]


def padded(device, all_lengths=LENGTHS):
    """Two batches and their lengths. The padding is NaN, so that any use of it shows."""
    batches = [torch.rand(len(sizes), max(sizes), 3).double() for sizes in all_lengths]
    for batch, sizes in zip(batches, all_lengths, strict=True):
        batch[torch.arange(batch.shape[1]) >= torch.tensor(sizes)[:, None]] = math.nan
    return [device(t) for t in (*batches, *map(torch.tensor, all_lengths))]


def table(a, b, norm=2):
    return (a[:, None] - b).abs().pow(norm).sum(-1)


@pytest.mark.parametrize("norm", [1, 2])
def test_knn_points_pads_with_zeros(device, norm):
    p1, p2, *lengths = padded(device)
    dists, idx, nearest = knn_points(p1, p2, *lengths, norm, K=4, return_nn=True)
    expected = torch.zeros_like(dists), torch.zeros_like(idx)
    for cloud, (queries, size) in enumerate(zip(*LENGTHS, strict=True)):
        best = table(p1[cloud, :queries], p2[cloud, :size], norm).topk(min(4, size), largest=False)
        for whole, part in zip(expected, best, strict=True):
            whole[cloud, :queries, :size] = part
        assert_equal(nearest[cloud, :, :size], p2[cloud][idx[cloud, :, :size]])
        assert (nearest[cloud, :, size:] == 0).all()
    torch.testing.assert_close((dists, idx), expected)


def test_more_neighbors_than_points(device):
    points = device(torch.rand(2, 3, 3))
    dists, idx, nearest = knn_points(points, points, K=5, return_nn=True)
    assert all((part[:, :, 3:] == 0).all() for part in (dists, idx, nearest))
    assert_equal(knn_gather(points, idx), nearest)
    assert knn_points(points, points).knn is None


def test_ball_query_keeps_the_lowest_indices_up_to_the_cap(device):
    p1, p2, *lengths = padded(device)
    dists, idx, nearest = ball_query(p1, p2, *lengths, K=3, radius=0.7)
    for cloud in range(4):
        for row, squares in enumerate(table(p1[cloud], p2[cloud])):
            inside = (squares < 0.49).nonzero()[:3, 0]
            spare = 3 - len(inside)
            assert_equal(idx[cloud, row], F.pad(inside, (0, spare), value=-1))
            torch.testing.assert_close(dists[cloud, row], F.pad(squares[inside], (0, spare)))
            assert_equal(nearest[cloud, row], F.pad(p2[cloud, inside], (0, 0, 0, spare)))


@pytest.mark.parametrize("search", [knn_points, ball_query])
def test_distances_may_be_edited_in_place(device, search):
    def edited(p1, p2):
        dists = search(p1, p2, K=3).dists
        dists[:, 0] = 0
        dists *= 2
        return dists

    clouds = [device(torch.rand(2, 5, 3).double() / 4).requires_grad_() for _ in range(2)]
    assert torch.autograd.gradcheck(edited, clouds, fast_mode=True)


def test_sampling_pads_short_clouds(device):
    points = device(torch.tensor([[0.0, 1, 9, 4], [3, 5, 7, 7]]))[..., None]
    lengths = device(torch.tensor([4, 2]))
    picked, idx = sample_farthest_points(points, lengths, K=3)
    assert idx.tolist() == [[0, 2, 3], [0, 1, -1]]
    assert picked[..., 0].tolist() == [[0, 9, 4], [3, 5, 0]]
    for counts in ([1, 2], device(torch.tensor([1, 2]))):
        assert sample_farthest_points(points, lengths, counts)[1].tolist() == [[0, -1], [0, 1]]
    starts = torch.cat([sample_farthest_points(points, lengths, 1, True)[1] for _ in range(30)], 1)
    assert [row.unique().tolist() for row in starts] == [[0, 1, 2, 3], [0, 1]]


def terms_of(source, target, source_normals, target_normals, norm, abs_cosine):
    distance, match = table(source, target, norm).min(1)
    cosine = F.cosine_similarity(source_normals, target_normals[match])
    return torch.stack((distance, 1 - (cosine.abs() if abs_cosine else cosine)))


@pytest.mark.parametrize("point_reduction", ["mean", "sum"])
@pytest.mark.parametrize("batch_reduction", ["mean", "sum", None])
@pytest.mark.parametrize("defaults", [True, False])
def test_chamfer_and_its_gradients(device, point_reduction, batch_reduction, defaults):
    sizes = [7, 3, 1], [4, 9, 5]
    x, y, *lengths = padded(device, sizes)
    normals = [side - 0.5 for side in padded(device, sizes)[:2]]
    leaves = [leaf.requires_grad_() for leaf in (x, y, *normals)]
    norm, one_way, abs_cosine = (2, False, True) if defaults else (1, True, False)
    weights = x.new_tensor([1, 1, 1] if defaults else [2, 0, 0.5])

    reduce, losses = getattr(torch, point_reduction), []
    for cloud, (n, m) in enumerate(zip(*sizes, strict=True)):
        a, b, u, v = (leaf[cloud, :size] for leaf, size in zip(leaves, (n, m, n, m), strict=True))
        ways = [(a, b, u, v), (b, a, v, u)][: 2 - one_way]
        losses.append(sum(reduce(terms_of(*way, norm, abs_cosine), 1) for way in ways))
    expected = torch.stack(losses, 1) * weights
    if batch_reduction:
        expected = expected.sum(1) / (weights.sum() if batch_reduction == "mean" else 1)

    options = batch_reduction, point_reduction, norm, one_way, abs_cosine
    actual = chamfer_distance(x, y, *lengths, *normals, None if defaults else weights, *options)
    actual = torch.stack(actual)
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(*(torch.autograd.grad(r.sum(), leaves) for r in (actual, expected)))


def test_chamfer_by_point_and_hausdorff(device):
    x, y = (device(torch.tensor([values]))[..., None] for values in ([0.0, 1], [0.0, 3, 5]))
    (there, back), normal_loss = chamfer_distance(x, y, None, None, None, None, None, None, None)
    assert (there.tolist(), back.tolist(), normal_loss) == ([[0, 1]], [[0, 4, 16]], None)
    assert chamfer_distance(x, y, point_reduction="max")[0] == 16
    assert chamfer_distance(x, y, point_reduction="max", single_directional=True)[0] == 1
    assert chamfer_distance(x, y, weights=x.new_zeros(1))[0] == 0


def test_chamfer_with_an_empty_cloud_on_one_side(device):
    x, y, *lengths = padded(device)
    loss, _ = chamfer_distance(x, y, *lengths, batch_reduction=None)
    assert (loss > 0).tolist() == [True, True, False, False]
    assert (loss[2:] == 0).all()
    assert chamfer_distance(x[:1], y[:1, :0], point_reduction="max")[0] == 0


def test_chamfer_takes_pointclouds(device):
    x, y, x_lengths, y_lengths = padded(device)
    clouds = SimpleNamespace(
        points_padded=lambda: x, num_points_per_cloud=lambda: x_lengths, normals_padded=lambda: None
    )
    expected = chamfer_distance(x, y, x_lengths, y_lengths)[0]
    assert chamfer_distance(clouds, y, y_lengths=y_lengths)[0] == expected


@pytest.mark.parametrize("bad", [math.nan, math.inf])
def test_a_diverged_model_never_scores_well(device, bad):
    good = device(torch.rand(2, 6, 3))
    diverged = good.clone()
    diverged[1, 2, 0] = bad
    for search in (knn_points, ball_query):
        assert search(diverged, good, K=1).dists.isnan().nonzero().tolist() == [[1, 2, 0]]
    assert knn_points(good, good * bad).dists.isnan().all()
    for x, y in [(diverged, good), (good, diverged), (diverged, good[:, :0])]:
        for one_way in (False, True):
            loss, _ = chamfer_distance(x, y, batch_reduction=None, single_directional=one_way)
            assert loss.isnan().tolist() == [False, True]


@pytest.mark.parametrize("scale", [2.0**-40, 2.0**40], ids=["tiny", "far apart"])
def test_chamfer_at_any_scale(device, scale):
    x, y = device(torch.rand(2, 2, 20, 3))
    assert chamfer_distance(x * scale, y * scale)[0] == chamfer_distance(x, y)[0] * scale**2


def test_half_precision_is_computed_in_float32(device):
    x, y = device(torch.rand(2, 2, 20, 3) * 4000).half()
    assert_equal(chamfer_distance(x, y)[0], chamfer_distance(x.float(), y.float())[0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"norm": 3}, "norm must be 1 or 2"),
        ({"batch_reduction": "max"}, "batch_reduction must be 'mean'"),
        ({"point_reduction": "min"}, "point_reduction must be"),
        ({"point_reduction": None}, "batch_reduction must be None"),
        ({"point_reduction": "max", "x_normals": torch.ones(2, 4, 3)}, "takes no normals"),
        ({"x_normals": torch.ones(2, 5, 3)}, "x_normals must have an entry for each"),
        ({"weights": torch.ones(3)}, "weights must have shape"),
        ({"weights": -torch.ones(2)}, "weights must not be negative"),
        ({"y": torch.ones(4, 3)}, r"y must have shape \(N, P, D\)"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises((ValueError, RuntimeError), match=message):
        chamfer_distance(**{"x": torch.rand(2, 4, 3), "y": torch.rand(2, 4, 3)} | options)


@pytest.mark.parametrize("dtype", [torch.int64, torch.uint8, torch.bool])
def test_knn_gather_keeps_labels_exact(device, dtype):
    labels = device(torch.arange(6).view(2, 3, 1) + 2**60 + 1).to(dtype)
    idx, lengths = device(torch.tensor([[[2, 0]], [[0, 0]]])), device(torch.tensor([3, 1]))
    expected = labels.flatten()[[2, 0, 3, 3]]
    expected[3] = 0
    assert_equal(knn_gather(labels, idx, lengths), expected.view(2, 1, 2, 1))


@pytest.mark.filterwarnings("ignore:There is a performance drop")
def test_knn_points_under_vmap(device):
    first, second = device(torch.rand(2, 1, 7, 3)), device(torch.rand(2, 1, 9, 3))
    mapped = torch.vmap(lambda p1, p2: knn_points(p1, p2, K=2).dists)(first, second)
    assert_equal(mapped[:, 0], knn_points(first[:, 0], second[:, 0], K=2).dists)
