"""knn: separate queries, and each size of its lists."""

import math

import pytest
import torch
from batches import FORMS, collate
from clouds import (
    SHAPES,
    cloud_sizes,
    each_precision,
    each_shape,
    grid,
    identical,
    precisions,
    spoiled,
    uniform,
)
from compare import apply, assert_matches_twin, cast
from hypothesis import given
from hypothesis import strategies as st

from gtsops import knn


def test_a_case_worked_by_hand(device):
    points = device(torch.tensor([[0.0, 0], [3, 4], [1, 0], [-1, 0]]))
    index, sq_distance = knn(points, 3)
    assert index.tolist() == [[0, 2, 3], [1, 2, 0], [2, 0, 3], [3, 0, 2]]
    assert sq_distance.tolist() == [[0, 1, 1], [0, 20, 25], [0, 1, 4], [0, 1, 4]]


@pytest.mark.parametrize(
    "k", [3, 4, 5, 8, 9, 15, 16, 17, 20, 21, 24, 25, 32, 33, 34, 64, 65, 66, 128, 129, 130, 257]
)
@each_precision
def test_k_around_blocks_and_registers(device, k, dtype):
    # Ties must stay in order from one block, or one pass, to the next.
    points = grid(k + 40).to(dtype)
    for include_self in (True, False):
        assert_matches_twin(device, knn, points=points, k=k, include_self=include_self)
    assert_matches_twin(device, knn, points=uniform(400).to(dtype), k=k, query=points[:9])


@pytest.mark.parametrize("queries", [0, 1, 15, 16, 17, 32, 33, 128, 129])
def test_few_and_many_queries(device, queries):
    assert_matches_twin(
        device, knn, gradients=True, points=uniform(600), k=5, query=uniform(queries) * 3 - 1
    )


@each_shape
@pytest.mark.parametrize("queries", [20, 140])
def test_queries_into_awkward_clouds(device, shape, queries):
    points = shape(1100)
    query = torch.cat((points[: queries - 11], spoiled(11)))
    assert_matches_twin(device, knn, gradients=True, points=points, k=18, query=query)


def test_a_query_is_not_itself(device):
    points = device(identical(5))
    for include_self in (True, False):
        assert knn(points, 2, points, include_self=include_self).index.tolist() == [[0, 1]] * 5


def test_one_tensor_as_points_and_query_gets_both_gradients(device):
    points = device(uniform(30).double()).requires_grad_()
    (as_both,) = torch.autograd.grad(knn(points, 4, points).sq_distance.sum(), points)
    (as_self,) = torch.autograd.grad(knn(points, 4).sq_distance.sum(), points)
    torch.testing.assert_close(as_both, as_self)


def test_every_query_can_pull_on_one_point(device):
    assert_matches_twin(device, knn, gradients=True, points=uniform(2), k=1, query=uniform(1000))


def test_a_gradient_with_enough_edges_to_share_out(device):
    torch.set_num_threads(3)
    assert_matches_twin(device, knn, gradients=True, points=uniform(300), k=28)


def test_clouds_may_lack_points_or_queries(device):
    lengths = {"lengths": [0, 4, 3, 0], "query_lengths": [2, 0, 1, 0]}
    results = assert_matches_twin(
        device, knn, gradients=True, points=uniform(7), k=4, query=uniform(3), **lengths
    )
    assert (results["sq_distance"] < math.inf).sum(-1).tolist() == [0, 0, 3]


@pytest.mark.parametrize("given_lengths", ["lengths", "query_lengths"])
def test_either_lengths_may_be_left_out(device, given_lengths):
    padded = {"points": torch.rand(2, 9, 3), "query": torch.rand(2, 6, 3), given_lengths: [6, 2]}
    assert_matches_twin(device, knn, gradients=True, k=4, **padded)
    packed = {"points": uniform(6), "query": uniform(6), given_lengths: [6]}
    assert_matches_twin(device, knn, gradients=True, k=4, **packed)


@given(
    shape=st.sampled_from(SHAPES),
    sizes=cloud_sizes,
    dims=st.integers(1, 5),
    k=st.integers(0, 75),
    queries=st.sampled_from(["self", "others", 0, 3, 40]),
    form=st.sampled_from(FORMS),
    dtype=precisions,
    seed=st.integers(0, 999),
)
def test_any_batch_matches_the_twin(device, shape, sizes, dims, k, queries, form, dtype, seed):
    def cloud(size):
        query = {} if isinstance(queries, str) else {"query": shape(queries, dims)}
        return {"points": shape(size, dims), **query}

    torch.manual_seed(seed)
    batch = cast(collate(cloud, sizes, form), dtype)
    assert_matches_twin(device, knn, k=k, include_self=queries != "others", **batch)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"query": torch.zeros(2, 4, 2)}, r"query must have shape \(B, N, 3\).*got \(2, 4, 2\)"),
        ({"query": torch.zeros(3, 4, 3)}, r"query must be batched as points.*got \(3, 4, 3\)"),
        ({"query": torch.zeros(4, 3)}, r"query must be batched as points.*got \(4, 3\)"),
        ({"query_lengths": [1, 1]}, "query_lengths was given without a query"),
        (
            {"points": torch.zeros(5, 3), "lengths": [2, 3], "query": torch.zeros(4, 3)},
            "same number of clouds; got 2 and 1",
        ),
    ],
)
def test_a_query_that_does_not_fit(device, arguments, message):
    with pytest.raises(ValueError, match=message):
        knn(k=2, **apply(device, {"points": torch.zeros(2, 5, 3)} | arguments))
