"""Padded, packed, single and empty clouds."""

import math

import numpy as np
import pytest
import torch
from batches import each_form, join, padding_of, split
from clouds import each_precision
from compare import apply, assert_equal, assert_matches_twin, assert_same, cast, evaluate
from samples import RAGGED, each_sample, with_floats

PADDING = {"index": -1, "sq_distance": math.inf, "out": 0}


@each_sample()
@each_form
@each_precision
def test_a_ragged_batch_matches_the_twin(device, sample, form, dtype):
    assert_matches_twin(device, sample.operator, gradients=True, **cast(sample.batch(form), dtype))


@each_sample()
@pytest.mark.parametrize("size", [0, 1, 2, 50])
def test_one_cloud_needs_no_lengths(device, sample, size):
    assert_matches_twin(device, sample.operator, gradients=True, **sample.single(size))


@each_sample()
@pytest.mark.parametrize(("clouds", "size"), [(3, 33), (1, 5), (0, 5), (3, 0), (0, 0)])
def test_a_full_batch_needs_no_lengths(device, sample, clouds, size):
    batch = join([sample.cloud(size) for _ in range(clouds)], "padded", sample.cloud(size))
    batch = {name: value for name, value in batch.items() if not name.endswith("lengths")}
    assert_matches_twin(device, sample.operator, gradients=True, **batch, **sample.options)


@each_sample()
@each_form
@pytest.mark.parametrize(
    "sizes",
    [(), (0,), (0, 0, 0), (0, 0, 9, 0), (2, 0, 0) * 44],
    ids=["no clouds", "one empty", "all empty", "empty at the ends", "many tiny"],
)
def test_empty_clouds_are_fine(device, sample, form, sizes):
    assert_matches_twin(device, sample.operator, gradients=True, **sample.batch(form, sizes))


@each_sample()
@each_form
def test_a_batch_gives_what_its_clouds_give_alone(device, sample, form):
    def run(arguments):
        return evaluate(sample.operator, apply(device, arguments | sample.options), gradients=False)

    clouds = [sample.cloud(size) for size in RAGGED]
    batch = join(clouds, form, sample.cloud(max(RAGGED)))
    together = apply(lambda output: split(output, batch, form), run(batch))
    for number, cloud in enumerate(clouds):
        assert_same({name: parts[number] for name, parts in together.items()}, run(cloud))


@each_sample(lambda sample: sample.has_rows)
def test_padding_rows_give_padding(device, sample):
    batch = sample.batch("padded", fill=0.5)
    for name, output in evaluate(sample.operator, apply(device, batch), gradients=False).items():
        padding = padding_of(output.cpu(), batch.get("query_lengths", batch["lengths"]))
        assert padding.unique().tolist() == [PADDING[name]]


@each_sample(with_floats)
@pytest.mark.parametrize("fill", [0.0, 0.5, 3e38, -math.inf])
def test_what_is_in_the_padding_changes_nothing(device, sample, fill):
    batch = apply(device, sample.batch("padded", fill=math.nan))
    refilled = apply(lambda tensor: tensor.nan_to_num(fill), batch)
    assert_equal(evaluate(sample.operator, refilled), evaluate(sample.operator, batch))


@each_sample()
@each_form
def test_lengths_can_be_any_integers(device, sample, form):
    batch = apply(device, sample.batch(form))
    expected = evaluate(sample.operator, batch)
    lengths = {name: value for name, value in batch.items() if name.endswith("lengths")}
    for convert in (
        torch.Tensor.tolist,
        torch.Tensor.cpu,
        torch.Tensor.int,
        torch.Tensor.byte,
        lambda tensor: tuple(tensor.tolist()),
        lambda tensor: np.array(tensor.tolist()),
    ):
        assert_equal(evaluate(sample.operator, batch | apply(convert, lengths)), expected)


@each_sample()
@each_form
def test_an_empty_list_is_no_clouds(device, sample, form):
    assert_matches_twin(device, sample.operator, **sample.batch(form, ()) | {"lengths": []})
