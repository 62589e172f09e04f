"""What only a GPU can show: streams, graph capture, and no waiting on the host."""

import pytest
import torch
from batches import each_form
from compare import apply, assert_matches_twin, assert_same, evaluate, twin_of
from graphs import capture, forbid_waits
from samples import each_sample

pytestmark = pytest.mark.only_on("cuda")


def overwrite(static, batch):
    for name, value in batch.items():
        if isinstance(value, torch.Tensor):
            static[name].copy_(value)


@each_sample()
def test_kernels_run_on_the_current_stream(device, sample):
    batch = apply(device, sample.batch("padded", (4200, 0, 300)))
    expected = evaluate(sample.operator, batch)
    static, stream = apply(device, sample.batch("padded", (0, 300, 4200))), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        evaluate(sample.operator, static)  # First allocations wait, which would hide a fault.
        torch.cuda._sleep(100_000_000)  # A kernel on another stream would see the old batch.
        overwrite(static, batch)
        results = evaluate(sample.operator, static)
    stream.synchronize()
    assert_same(results, expected)


@each_sample()
@each_form
def test_a_captured_graph_replays_on_new_points_and_lengths(device, sample, form):
    static = apply(device, sample.batch(form, (4200, 0, 300)))
    graph, results = capture(lambda: evaluate(sample.operator, static))
    for sizes in ((0, 300, 4200), (300, 4200, 0)):
        batch = apply(device, sample.batch(form, sizes))
        overwrite(static, batch)
        graph.replay()
        assert_same(results, evaluate(sample.operator, batch))


@each_sample()
@each_form
def test_the_host_never_waits(device, sample, form):
    batch = sample.batch(form)
    expected = assert_matches_twin(device, sample.operator, gradients=True, **batch)
    batch = apply(device, batch)
    for lengths in (batch["lengths"], batch["lengths"].tolist()):
        with forbid_waits():
            results = evaluate(sample.operator, batch | {"lengths": lengths})
        assert_same(results, expected)


@each_sample()
@each_form
def test_the_twin_runs_on_the_gpu_too(device, sample, form):
    twin, batch = twin_of(sample.operator), sample.batch(form)
    assert_same(evaluate(twin, apply(device, batch)), evaluate(twin, batch))
