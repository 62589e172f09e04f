"""The torch_cluster adapter, against its definitions."""

import math

import clouds
import pytest
import torch
from availability import needs_torchscript
from compare import assert_equal

import gtsops
from gtsops.compat import torch_cluster as adapter

SIZES_X, SIZES_Y = [9, 0, 30, 2, 0], [4, 3, 11, 0, 5]


def batch_of(sizes):
    return torch.repeat_interleave(torch.tensor(sizes))


def pair(device):
    batches = batch_of(SIZES_X), batch_of(SIZES_Y)
    return [device(t) for t in (*(torch.rand(len(b), 3) for b in batches), *batches)]


def distances(x, y, batch_x, batch_y):
    """A row for each y; infinite between clouds."""
    return torch.cdist(y.double(), x.double()).where(batch_y[:, None] == batch_x, math.inf)


def listed(rows):
    edges = [(query, neighbor) for query, row in enumerate(rows) for neighbor in row]
    return torch.tensor(edges).view(-1, 2).T


def nearest_edges(table, k):
    return listed(row.argsort()[: min(k, row.isfinite().sum())].tolist() for row in table)


def lowest_edges(table, radius, cap):
    return listed((row < radius).nonzero()[:cap, 0].tolist() for row in table)


def degrees(edges, count):
    return edges[1].bincount(minlength=count).tolist()


@pytest.mark.parametrize("k", [1, 4, 130])
def test_knn_leaves_out_what_short_and_empty_clouds_lack(device, k):
    x, y, batch_x, batch_y = arguments = pair(device)
    expected = nearest_edges(distances(*arguments), k)
    assert_equal(adapter.knn(x, y, k, batch_x, batch_y), expected)


@pytest.mark.parametrize("cap", [1, 3, 10**12])
@pytest.mark.parametrize("ignore", [False, True])
def test_radius_keeps_the_lowest_indices(device, cap, ignore):
    x, y, batch_x, batch_y = arguments = pair(device)
    table = distances(*arguments)
    if ignore:
        table.diagonal().fill_(math.inf)
    edges = adapter.radius(x, y, 0.8, batch_x, batch_y, cap, ignore_same_index=ignore)
    assert_equal(edges, lowest_edges(table, 0.8, cap))


@pytest.mark.parametrize("loop", [False, True])
def test_graphs_flow_from_the_neighbor(device, loop):
    x, _, batch, _ = pair(device)
    table = distances(x, x, batch, batch).fill_diagonal_(0 if loop else math.inf)
    for graph, size, options, expected in [
        (adapter.knn_graph, 3, {}, nearest_edges(table, 3)),
        (adapter.radius_graph, 0.5, {"max_num_neighbors": 4}, lowest_edges(table, 0.5, 4)),
    ]:
        assert_equal(graph(x, size, batch, loop, **options), expected.flip(0))
        assert_equal(graph(x, size, batch, loop, flow="target_to_source", **options), expected)


def test_cosine_ranks_by_angle(device):
    x, y = device(torch.randn(40, 6)), device(torch.randn(7, 6))
    table = 1 - torch.cosine_similarity(y[:, None].double(), x.double(), -1)
    assert_equal(adapter.knn(x, y, 5, cosine=True), nearest_edges(table, 5))


@pytest.mark.parametrize("shape", [clouds.duplicates, clouds.identical])
def test_duplicates_change_no_degree(device, shape):
    x = device(shape(60))
    edges = adapter.knn_graph(x, 3)
    assert degrees(edges, 60) == [3] * 60
    assert (edges[0] != edges[1]).all()
    assert_equal(adapter.knn_graph(x, 3, loop=True)[0, ::3], torch.arange(60))


@pytest.mark.parametrize("loop", [False, True])
def test_a_cap_is_never_exceeded_by_one(device, loop):
    edges = adapter.radius_graph(device(torch.rand(20, 3)), 2.0, loop=loop, max_num_neighbors=5)
    assert degrees(edges, 20) == [5] * 20


def test_the_radius_is_strict_and_a_vector_is_a_line(device):
    x = device(torch.tensor([0.0, 1.0, 1.5, 4.0]))
    assert adapter.radius_graph(x, 1.0).tolist() == [[2, 1], [1, 2]]
    assert adapter.nearest(x, x[[0, 3]]).tolist() == [0, 0, 0, 1]
    assert adapter.fps(x, random_start=False).tolist() == [0, 3]


@pytest.mark.parametrize("scale", [2.0**-40, 2.0**40], ids=["tiny", "far apart"])
def test_scale_changes_nothing(device, scale):
    x, y, batch_x, batch_y = pair(device)

    def results(factor):
        return [
            adapter.knn(x * factor, y * factor, 4, batch_x, batch_y),
            adapter.radius(x * factor, y * factor, 0.5 * factor, batch_x, batch_y),
            adapter.fps(x * factor, batch_x, random_start=False),
            adapter.nearest(x * factor, y * factor),
            adapter.grid_cluster(x * factor, torch.full((3,), 0.3) * factor),
        ]

    assert_equal(results(scale), results(1))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_is_computed_in_float32(device, dtype):
    half = device(torch.rand(80, 3) * 1000).to(dtype)  # Squares overflow float16.

    def results(x):
        return [
            adapter.knn_graph(x, 4),
            adapter.radius_graph(x, 400.0),
            adapter.fps(x, ratio=0.3, random_start=False),
            adapter.nearest(x, x[:9]),
            adapter.grid_cluster(x, x.new_full((3,), 0.75)),
        ]

    assert_equal(results(half), results(half.float()))


def test_a_side_with_no_points_gives_no_edges(device):
    x, batch = device(torch.rand(5, 3)), device(batch_of([2, 3]))
    for first, second in [(slice(0), slice(5)), (slice(5), slice(0)), (slice(0), slice(0))]:
        batches = batch[first], batch[second]
        assert adapter.knn(x[first], x[second], 2, *batches).shape == (2, 0)
        assert adapter.radius(x[first], x[second], 2.0, *batches).shape == (2, 0)
    assert adapter.fps(x[:0], batch[:0]).shape == (0,)
    assert adapter.grid_cluster(x[:0], torch.ones(3)).shape == (0,)


def test_nearest_needs_a_point_only_where_it_is_asked_for_one(device):
    x, y, batch_x, batch_y = pair(device)
    with pytest.raises(ValueError, match="row 39 of x has no nearest point"):
        adapter.nearest(x, y, batch_x, batch_y)
    x, batch_x = x[:39], batch_x[:39]
    expected = distances(y, x, batch_y, batch_x).argmin(1)
    assert_equal(adapter.nearest(x, y, batch_x, batch_y), expected)


def test_fps_counts(device):
    sizes = [10, 0, 1, 30]
    x, batch = device(torch.rand(41, 3)), device(batch_of(sizes))

    def counts(ratio):
        index = adapter.fps(x, batch, ratio)
        assert len(index.unique()) == len(index)
        return batch[index].bincount().tolist()

    assert counts(None) == [5, 0, 1, 15]
    assert counts(0.1) == [1, 0, 1, 3]
    assert counts(0.7) == [7, 0, 1, 21]
    assert counts(torch.tensor([1, 0.5, 0.5, 0.2])) == [10, 0, 1, 6]
    expected = adapter.fps(x, batch, random_start=False)
    for ptr in ([0, 10, 10, 11, 41], device(torch.tensor([0, 10, 10, 11, 41]))):
        assert_equal(adapter.fps(x, random_start=False, ptr=ptr), expected)


def test_fps_with_fewer_points_than_samples_stays_in_each_cloud(device):
    x = device(torch.tensor([0.0, 1, 5, 6]))
    index = adapter.fps(x, device(batch_of([2, 2])), 1.5, random_start=False)
    assert index.tolist() == [0, 1, 0, 2, 3, 2]


def test_fps_repeats_the_first_finite_point(device):
    x = device(torch.tensor([math.nan, 0, 1, math.inf, 5, math.nan]))
    index = adapter.fps(x, device(batch_of([3, 2, 1])), 1.0, random_start=False)
    assert index.tolist() == [1, 2, 1, 4, 4, 5]


@pytest.mark.parametrize("cap", [129, 200, 2**40])
def test_large_caps_on_uneven_clouds(device, cap):
    batch_x, batch_y = batch_of([9, 0, 260, 2, 40, 12]), batch_of([4, 3, 50, 0, 5, 2])
    x, y = (torch.rand(len(batch), 1).double() ** 3 for batch in (batch_x, batch_y))
    across, within = distances(x, y, batch_x, batch_y), distances(x, x, batch_x, batch_x)
    x, y, batch_x, batch_y = map(device, (x, y, batch_x, batch_y))
    assert_equal(adapter.knn(x, y, cap, batch_x, batch_y), nearest_edges(across, cap))
    for loop in (True, False):
        if not loop:
            across.fill_diagonal_(math.inf), within.fill_diagonal_(math.inf)
        assert_equal(adapter.knn_graph(x, cap, batch_x, loop).flip(0), nearest_edges(within, cap))
        for r in (0.1, 0.9):
            edges = adapter.radius(x, y, r, batch_x, batch_y, cap, ignore_same_index=not loop)
            assert_equal(edges, lowest_edges(across, r, cap))
            edges = adapter.radius_graph(x, r, batch_x, loop, cap)
            assert_equal(edges.flip(0), lowest_edges(within, r, cap))


@pytest.mark.parametrize("cap", [2000, 2**31])
def test_memory_follows_the_edges_and_not_the_cap_or_the_fullest_row(monkeypatch, cap):
    slots = []

    def counting(search):
        def counted(*arguments, **options):
            found = search(*arguments, **options)
            slots.append(found.index.numel())
            return found

        return counted

    for name in ("knn", "radius_neighbors"):
        monkeypatch.setattr(gtsops, name, counting(getattr(gtsops, name)))
    x = torch.cat((torch.rand(300, 3) / 1000, torch.rand(6000, 3)))
    for call in [
        lambda: adapter.radius_graph(x, 0.01, max_num_neighbors=cap),
        lambda: adapter.knn_graph(x, cap, batch_of([300] + [3] * 2000)),
        lambda: adapter.knn_graph(x[:100], cap),
    ]:
        slots.clear()
        edges = call()
        assert 0 < max(slots) <= 4 * edges.shape[1]


def test_the_random_start_follows_the_seed(device):
    x = device(torch.rand(50, 3))

    def first(seed):
        torch.manual_seed(seed)
        return int(adapter.fps(x, ratio=0.1)[0])

    assert first(1) == first(1)
    assert len({first(seed) for seed in range(6)}) > 1


def test_grid_cluster(device):
    pos = device(torch.tensor([[0.0, 0], [11, 9], [2, 8], [2, 2], [8, 3]]))
    size = torch.tensor([5, 5])
    assert adapter.grid_cluster(pos, size).tolist() == [0, 5, 3, 0, 1]
    assert adapter.grid_cluster(pos.long(), size).tolist() == [0, 5, 3, 0, 1]
    start, end = torch.tensor([-5.0, 0]), torch.tensor([19.0, 19])
    assert adapter.grid_cluster(pos, size, start, end).tolist() == [1, 8, 6, 1, 2]


@pytest.mark.only_on("cpu")
def test_voxel_numbers_never_wrap_around(device):
    with pytest.raises(RuntimeError, match=r"fewer than 2\*\*63 voxels"):
        adapter.grid_cluster(torch.rand(9, 3) * 1e6, torch.full((3,), 1e-3))


def test_unsorted_batch_vectors_are_refused(device):
    x, good, bad = (device(t) for t in (torch.rand(4, 3), batch_of([2, 2]), torch.arange(4) % 2))
    for call in [
        lambda: adapter.knn(x, x, 2, good, bad),
        lambda: adapter.knn_graph(x, 2, bad),
        lambda: adapter.radius(x, x, 1.0, bad, good),
        lambda: adapter.radius_graph(x, 1.0, bad),
        lambda: adapter.fps(x, bad),
        lambda: adapter.nearest(x, x, bad, bad),
    ]:
        with pytest.raises(ValueError, match="batch must be sorted, but row 2"):
            call()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: adapter.knn(x, x, 2, batch_of([2, 2])), "batch_x and batch_y must both"),
        (lambda x: adapter.knn_graph(x, 2, batch_of([3])), r"batch_x must have shape \(4,\)"),
        (lambda x: adapter.knn_graph(x, 2, flow="up"), "flow must be"),
        (lambda x: adapter.radius(x, x, 1.0, max_num_neighbors=-1), "max_num_neighbors"),
        (lambda x: adapter.fps(x, ratio=-0.5), "ratio must be finite and not negative"),
        (lambda x: adapter.fps(x, ptr=[0, 3]), "ptr must rise from 0 to 4"),
        (lambda x: adapter.grid_cluster(x, torch.ones(2)), "each of 3 axes; got 2"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(torch.rand(4, 3))


def test_graph_operators_can_be_imported_but_not_called():
    with pytest.raises(NotImplementedError, match="graclus_cluster needs torch-cluster"):
        adapter.graclus_cluster(torch.zeros(2), torch.zeros(2))
    assert not hasattr(adapter, "scatter")


def everything(x: torch.Tensor, batch: torch.Tensor):
    picks = adapter.fps(x, batch, 0.25, False)
    y, batch_y = x[picks], batch[picks]
    return [
        picks,
        adapter.fps(x, None, torch.tensor(0.5), False, ptr=[0, 9, x.size(0)]),
        adapter.knn(x, y, 3, batch, batch_y),
        adapter.knn_graph(x, 3, batch),
        adapter.radius(x, y, 0.5, batch, batch_y),
        adapter.radius_graph(x, 0.5, batch, max_num_neighbors=4),
        adapter.nearest(x, y, batch, batch_y),
        adapter.grid_cluster(x, torch.full((3,), 0.3)),
    ]


@pytest.mark.filterwarnings("ignore:.*torch.jit.script.*deprecated")
@needs_torchscript
@pytest.mark.real_gpu
def test_scripted(device):
    x, _, batch, _ = pair(device)
    x.requires_grad_()
    assert_equal(torch.jit.script(everything)(x, batch), everything(x, batch))


@torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True)
def test_compiled_whole(device, compiler):
    x, _, batch, _ = pair(device)
    x.requires_grad_()
    assert_equal(compiler(everything)(x, batch), everything(x, batch))
