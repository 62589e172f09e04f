import clouds
import pytest
import torch
from compare import assert_equal

from gtsops.compat import pointops


def on_a_line(device, *places):
    return device(torch.tensor([[place, 0.0, 0.0] for place in places]))


def ends(device, *offset):
    return device(torch.tensor(offset, dtype=torch.int32))


def test_knn_query_pads_short_and_empty_clouds(device):
    xyz, offset = on_a_line(device, 0, 1, 3, 7).requires_grad_(), ends(device, 3, 3, 4)
    idx, dist = pointops.knn_query(2, xyz, offset)
    assert (idx.dtype, dist.requires_grad) == (torch.int32, False)
    assert idx.tolist() == [[0, 1], [1, 0], [2, 1], [3, -1]]
    assert dist.tolist() == [[0, 1], [0, 1], [0, 2], [0, 1e5]]
    idx, dist = pointops.knn_query(2, xyz, offset, on_a_line(device, 4, 4), ends(device, 1, 2, 2))
    assert (idx.tolist(), dist.tolist()) == ([[2, 1], [-1, -1]], [[1, 3], [1e5, 1e5]])


def test_a_point_comes_first_among_its_duplicates(device):
    xyz, offset = device(clouds.identical(9)), ends(device, 9)
    assert pointops.knn_query(3, xyz, offset, xyz, offset)[0][:, 0].tolist() == list(range(9))


@pytest.mark.parametrize("scale", [2.0**-40, 2.0**40], ids=["tiny", "far apart"])
def test_scale_changes_no_index(device, scale):
    xyz, offset, new_offset = device(torch.rand(40, 3)), ends(device, 25, 40), ends(device, 6, 9)
    idx, dist = pointops.knn_query(5, xyz, offset)
    assert_equal(pointops.knn_query(5, xyz * scale, offset), (idx, dist * scale))
    assert_equal(
        *(pointops.farthest_point_sampling(xyz * s, offset, new_offset) for s in (scale, 1))
    )


def test_sampling_repeats_within_a_short_cloud(device):
    xyz, offset = on_a_line(device, 0, 1, 3, 7, 8), ends(device, 3, 3, 5)
    idx = pointops.farthest_point_sampling(xyz, offset, ends(device, 2, 2, 5))
    assert (idx.dtype, idx.tolist()) == (torch.int32, [0, 2, 3, 4, 3])
    with pytest.raises(ValueError, match="cloud 1 has no points to sample"):
        pointops.farthest_point_sampling(xyz, offset, ends(device, 2, 3, 5))


def test_grouping_gives_zeros_at_padding_and_offsets_first(device):
    xyz, feat = on_a_line(device, 0, 1, 3), device(torch.tensor([[10.0], [20], [30]]))
    idx, centres = device(torch.tensor([[2, -1]], dtype=torch.int32)), on_a_line(device, 1)
    assert pointops.grouping(idx, feat, xyz).tolist() == [[[30], [0]]]
    assert pointops.grouping(idx, feat, xyz, centres, True).tolist() == [[[2, 0, 0, 30], [0] * 4]]
    assert pointops.knn_query_and_group(feat, xyz, idx=idx)[1] is idx
    with pytest.raises(ValueError, match="nsample and offset are required"):
        pointops.knn_query_and_group(feat, xyz)


@pytest.mark.parametrize("moving", [False, True])
def test_grouping_gradients(device, moving):
    feat, xyz = (device(torch.rand(7, 3).double()) for _ in range(2))
    offset = ends(device, 5, 7)

    def grouped(feat, xyz):
        return pointops.knn_query_and_group(feat, xyz, offset, nsample=3, with_xyz=True)[0]

    leaves = feat.requires_grad_(), xyz.requires_grad_(moving)
    assert torch.autograd.gradcheck(grouped, leaves, fast_mode=True)


def test_interpolation_never_reads_another_cloud(device):
    xyz, feat = on_a_line(device, 0, 4, 0), device(torch.tensor([[8.0], [16], [1e9]]))
    feat.requires_grad_()
    offsets = ends(device, 2, 2, 3), ends(device, 2, 3, 3)
    result = pointops.interpolation(xyz, on_a_line(device, 1, 4, 0), feat, *offsets)
    torch.testing.assert_close(result, feat.new_tensor([[10], [16], [0]]))
    result.sum().backward()
    torch.testing.assert_close(feat.grad, feat.new_tensor([[0.75], [1.25], [0]]))


def test_half_features_give_float32(device):
    xyz, feat, offset = device(torch.rand(9, 3)), device(torch.rand(9, 4)).half(), ends(device, 9)

    def results(feat):
        return [
            pointops.knn_query_and_group(feat, xyz, offset, nsample=3)[0],
            pointops.knn_query_and_group(feat, xyz, offset, nsample=3, with_xyz=True)[0],
            pointops.interpolation(xyz, xyz / 2, feat, offset, offset),
        ]

    assert_equal(results(feat), results(feat.float()))


def test_batch_vectors(device):
    batch = pointops.offset2batch(ends(device, 2, 2, 3))
    assert batch.tolist() == [0, 0, 2]
    assert_equal(pointops.batch2offset(batch), ends(device, 2, 2, 3))
    with pytest.raises(ValueError, match="batch must be sorted"):
        pointops.batch2offset(batch.flip(0))


def test_labels_give_float32(device):
    xyz, labels, offset = (
        device(torch.rand(4, 3)),
        device(torch.randint(9, (4, 1))),
        ends(device, 4),
    )

    def results(feat):
        return [
            pointops.knn_query_and_group(feat, xyz, offset, nsample=5)[0],
            pointops.knn_query_and_group(feat, xyz, offset, nsample=5, with_xyz=True)[0],
            pointops.interpolation(xyz, xyz / 2, feat, offset, offset),
        ]

    assert_equal(results(labels), results(labels.float()))
