"""Results are the same bit for bit, whatever the threads do."""

from concurrent.futures import ThreadPoolExecutor

import emulator
import pytest
import torch
from batches import each_form
from compare import apply, assert_equal, assert_matches_twin, evaluate
from samples import each_sample, with_kernel


@each_sample(with_kernel)
@pytest.mark.parametrize(
    ("form", "sizes"),
    [("packed", (9000,)), ("packed", (4200, 0, 300, 5000)), ("padded", (700, 33, 0) * 8)],
    ids=["one large", "packed", "many"],
)
@pytest.mark.only_on("cpu", "cuda")
def test_the_number_of_threads_changes_nothing(device, sample, form, sizes):
    batch = apply(device, sample.batch(form, sizes))
    expected = evaluate(sample.operator, batch)
    for threads in (2, 5, 1):
        torch.set_num_threads(threads)
        assert_equal(evaluate(sample.operator, batch), expected)


@each_sample(with_kernel)
@pytest.mark.only_on("emulated")
def test_the_order_of_cuda_threads_changes_nothing(device, sample):
    batch = sample.batch("packed", (150, 0, 37, 300))
    expected = assert_matches_twin(device, sample.operator, gradients=True, **batch)
    for order in emulator.ORDERS:
        emulator.schedule(order, seed=1)
        assert_equal(evaluate(sample.operator, batch), expected)


@each_sample(with_kernel)
def test_python_threads_can_call_at_once(device, sample):
    sizes = [(size * (8 if device.name == "emulated" else 100), 5) for size in range(1, 9)]
    batches = [apply(device, sample.batch("packed", each)) for each in sizes]
    expected = [evaluate(sample.operator, batch) for batch in batches]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda batch: evaluate(sample.operator, batch), batches))
    assert_equal(results, expected)


@each_sample()
@each_form
def test_deterministic_mode(device, sample, form, deterministic):
    # This mode also poisons new tensors, so an element that no kernel writes would show.
    batch = sample.batch(form, (130, 0, 2, 41))
    first = assert_matches_twin(device, sample.operator, gradients=True, **batch)
    assert_equal(evaluate(sample.operator, apply(device, batch)), first)
