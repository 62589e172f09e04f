"""group and neighbor_reduce."""

import math

import pytest
import torch
from batches import collate, each_form
from clouds import each_precision
from compare import apply, assert_equal, assert_matches_twin, cast, evaluate
from refusals import assert_refused
from samples import edges

from gtsops import group, neighbor_reduce

each_reduction = pytest.mark.parametrize("reduce", ["max", "min", "sum", "mean"])
each_extreme = pytest.mark.parametrize(("reduce", "sign"), [("max", 1), ("min", -1)])
each_operator = pytest.mark.parametrize("operator", [group, neighbor_reduce])


def test_by_hand(device):
    features = device(torch.tensor([[1.0, -2], [3, -8], [5, -5]]))
    index = device(torch.tensor([[2, -1, 0], [-1, -1, -1]]))
    assert group(features, index).tolist() == [[[5, -5], [0, 0], [1, -2]], [[0, 0]] * 3]
    for reduce, row in {"max": [5, -2], "min": [1, -5], "sum": [6, -7], "mean": [3, -3.5]}.items():
        assert neighbor_reduce(features, index, reduce).tolist() == [row, [0, 0]]
    weights = device(torch.tensor([[-1, math.nan, 2], [math.nan] * 3]))
    for reduce, row in {"max": [2, 5], "sum": [-3, 1], "mean": [-1.5, 0.5]}.items():
        assert neighbor_reduce(features, index, reduce, weights).tolist() == [row, [0, 0]]


@each_reduction
@each_precision
@pytest.mark.parametrize("weighted", [False, True], ids=["plain", "weighted"])
@pytest.mark.parametrize("channels", [0, 1, 2, 3, 4, 7, 15, 23, 50, 64, 70, 119, 260])
def test_reducing_any_number_of_channels(device, reduce, dtype, weighted, channels):
    arguments = cast(edges(20, channels, weighted=weighted), dtype)
    assert_matches_twin(device, neighbor_reduce, gradients=True, reduce=reduce, **arguments)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize("channels", [0, 1, 2, 3, 7, 8, 35, 70, 260])
def test_grouping_any_number_of_channels(device, dtype, channels):
    assert_matches_twin(device, group, gradients=True, **cast(edges(20, channels), dtype))


@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16])
def test_grouping_copies_every_half_number(device, half):
    every = device(torch.arange(-(2**15), 2**15 + 1).to(torch.int16))
    bits = every[1:].view(-1, 64)  # Not aligned to a pair.
    grouped = group(bits.view(half), device(torch.arange(len(bits)))[:, None])
    assert_equal(grouped[:, 0].view(torch.int16), bits)


@each_operator
def test_half_gradients_are_summed_in_float32(device, operator):
    features = device(torch.ones(1, 2, dtype=torch.bfloat16)).requires_grad_()
    operator(features, device(torch.zeros(1024, 1, dtype=torch.int64))).sum().backward()
    assert features.grad.tolist() == [[1024, 1024]]


@each_reduction
@pytest.mark.parametrize("k", [0, 1, 4, 33, 300])
def test_any_number_of_slots(device, reduce, k):
    arguments = edges(9, k=k, weighted=True)
    arguments["index"][0] = 3  # A row with no padding.
    assert_matches_twin(device, neighbor_reduce, gradients=True, reduce=reduce, **arguments)
    del arguments["weights"]
    assert_matches_twin(device, group, gradients=True, **arguments)


@each_reduction
@pytest.mark.only_on("cpu", "cuda")
def test_threads_share_the_channels_of_one_cloud(device, reduce):
    arguments = edges(900, 71, weighted=True) | {"reduce": reduce}
    expected = assert_matches_twin(device, neighbor_reduce, gradients=True, **arguments)
    for threads in (2, 3, 7):
        torch.set_num_threads(threads)
        assert_equal(evaluate(neighbor_reduce, apply(device, arguments)), expected)


@each_extreme
@pytest.mark.parametrize("value", [2.0, -math.inf, math.nan])
def test_a_tie_goes_to_the_first_valid_slot(device, reduce, sign, value):
    features = device(torch.full((3, 21), sign * value)).requires_grad_()
    reduced = neighbor_reduce(features, device(torch.tensor([[-1, 1, 0, 2]])), reduce)
    reduced.sum().backward()
    assert_equal(reduced[0], features[1])
    assert features.grad.tolist() == [[0] * 21, [1] * 21, [0] * 21]


@each_reduction
@pytest.mark.parametrize("bad", [math.nan, math.inf, -math.inf])
def test_values_that_are_not_finite_reach_only_their_own_rows(device, reduce, bad):
    arguments = edges(40, 87)
    arguments["features"][torch.rand(40, 87) < 0.1] = bad
    out = assert_matches_twin(device, neighbor_reduce, gradients=True, reduce=reduce, **arguments)[
        "out"
    ]
    assert_equal(out.isnan(), group(**apply(device, arguments)).isnan().any(-2))


@each_operator
@pytest.mark.parametrize("given", [(), ("lengths",), ("query_lengths",)])
@each_form
def test_lengths_are_optional(device, operator, given, form):
    batch = apply(device, collate(edges, (9, 0, 20), form))
    fewer = {name: batch[name] for name in ("features", "index", *given)}
    assert_equal(evaluate(operator, fewer), evaluate(operator, batch))


@each_operator
def test_padding_rows_of_the_index_may_hold_anything(device, operator):
    batch = collate(edges, (9, 0, 20), "padded")
    batch["index"][torch.arange(batch["index"].shape[1]) >= batch["query_lengths"][:, None]] = 2**40
    assert_matches_twin(device, operator, gradients=True, **batch)


@each_operator
def test_narrow_indices(device, operator):
    arguments = edges(20)
    assert_matches_twin(
        device, operator, gradients=True, **arguments | {"index": arguments["index"].int()}
    )


def test_group_has_second_derivatives(device):
    features, index = apply(device, cast(edges(6, 2, 3), torch.float64)).values()
    assert torch.autograd.gradgradcheck(lambda x: group(x, index), (features.requires_grad_(),))


@each_operator
def test_the_result_may_be_edited_in_place(device, operator):
    arguments = apply(device, edges(20))
    edited = evaluate(lambda **inputs: operator(**inputs).relu_(), arguments)
    assert_equal(edited, evaluate(lambda **inputs: operator(**inputs).relu(), arguments))


@each_operator
@each_form
@pytest.mark.device_assertion
def test_an_index_out_of_range(device, operator, form):
    batch = collate(edges, (4, 6), form)
    cases = [batch | {"index": batch["index"].clone()} for _ in range(4)]
    for case, wrong in zip(cases, (4, -2, 2**32, -(2**63)), strict=True):
        case["index"].view(-1)[1] = wrong
    assert_refused(device, operator, cases, match="index must hold points")


def test_bad_arguments(device):
    batch = apply(device, collate(lambda n: edges(n, weighted=True), (4, 6), "packed"))
    with pytest.raises(ValueError, match="reduce must be one of max, min, sum, mean; got 'amax'"):
        neighbor_reduce(**batch, reduce="amax")
    with pytest.raises(ValueError, match="same number of clouds; got 1 and 2"):
        neighbor_reduce(**batch | {"lengths": [10]})
    with pytest.raises(ValueError, match=r"weights must have the shape of index.*got \(9, 5\)"):
        neighbor_reduce(**batch | {"weights": batch["weights"][:, 1:]})
    with pytest.raises(ValueError, match=r"index must have shape \(2, M, k\).*got \(1, 9, 6\)"):
        group(batch["features"].view(2, 5, 5), batch["index"][None])


@pytest.mark.parametrize("operator", [group, neighbor_reduce])
def test_a_tangent_on_the_incoming_gradient_is_refused(operator):
    features = torch.rand(5, 3, requires_grad=True)
    out = operator(features, torch.randint(5, (4, 2)))
    with (
        torch.autograd.forward_ad.dual_level(),
        pytest.raises(NotImplementedError, match="tangent"),
    ):
        dual = torch.autograd.forward_ad.make_dual(torch.ones_like(out), torch.ones_like(out))
        torch.autograd.grad(out, features, dual)
