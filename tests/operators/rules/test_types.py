"""Half types, autocast, strides and the processor's floating-point mode."""

import pytest
import torch
from batches import each_form
from clouds import each_precision
from compare import apply, assert_equal, assert_matches_twin, assert_same, cast, evaluate
from samples import each_sample, with_floats, with_kernel_and_floats

each_half = pytest.mark.parametrize(
    "half", [torch.float16, torch.bfloat16], ids=["float16", "bfloat16"]
)


def assert_dtypes(results, dtype):
    """Distances are never narrower than float32; the rest follows the input."""
    fixed = {"index": torch.int64, "sq_distance": torch.promote_types(dtype, torch.float32)}
    for name, result in results.items():
        assert result.dtype == fixed.get(name, dtype), name


@each_sample()
@each_precision
def test_full_precision_is_kept(device, sample, dtype):
    assert_dtypes(evaluate(sample.operator, apply(device, cast(sample.single(9), dtype))), dtype)


@each_sample(with_floats)
@each_half
def test_half_types_match_the_twin(device, sample, half):
    batch = cast(sample.batch("padded"), half)
    assert_dtypes(assert_matches_twin(device, sample.operator, gradients=True, **batch), half)


@each_sample(with_kernel_and_floats)
@each_half
def test_half_types_are_rounded_only_at_the_end(device, sample, half):
    batch = apply(device, cast(sample.batch("packed"), half))
    results = evaluate(sample.operator, batch)
    wide = evaluate(sample.operator, cast(batch, torch.float32))
    assert_equal(results, {name: wide[name].to(results[name].dtype) for name in wide})


@each_sample(with_kernel_and_floats)
@each_half
def test_autocast_changes_nothing(device, sample, half):
    batch = apply(device, sample.batch("padded"))
    with torch.autocast(device.torch.type, half):
        results = evaluate(sample.operator, batch)
    assert_equal(results, evaluate(sample.operator, batch))


def every_other(tensor):
    return torch.stack((torch.zeros_like(tensor), tensor), -1)[..., 1]


def column_major(tensor):
    axes = tuple(reversed(range(tensor.dim())))
    return tensor.permute(axes).contiguous().permute(axes)


def misaligned(tensor):
    """Contiguous, but one element past a vector's boundary."""
    return torch.cat((tensor.new_zeros(1), tensor.flatten()))[1:].view(tensor.shape)


@each_sample()
@each_form
@each_precision
@pytest.mark.parametrize("layout", [every_other, column_major, misaligned])
def test_any_layout_is_accepted(device, sample, form, dtype, layout):
    batch = apply(device, cast(sample.batch(form, (21, 0, 40)), dtype))
    assert_same(evaluate(sample.operator, apply(layout, batch)), evaluate(sample.operator, batch))


@each_sample()
def test_a_batch_can_be_one_cloud_expanded(device, sample):
    cloud = apply(device, sample.cloud(20))
    batch = apply(lambda tensor: tensor.expand(3, *tensor.shape), cloud) | sample.options
    batch = apply(device, batch)
    copied = apply(torch.Tensor.contiguous, batch)
    assert_same(evaluate(sample.operator, batch), evaluate(sample.operator, copied))


@each_sample()
@each_form
def test_inputs_are_left_as_they_were(device, sample, form):
    batch = apply(device, sample.batch(form))
    tensors = [value for value in batch.values() if isinstance(value, torch.Tensor)]
    before = [tensor.clone() for tensor in tensors]
    evaluate(sample.operator, batch)
    assert_equal(tensors, before)


@each_sample(with_kernel_and_floats)
@each_precision
def test_flushing_denormals_changes_nothing(device, sample, dtype):
    # A key made of a zero distance and an index has the bits of a denormal.
    arguments = cast(sample.single(100), dtype)
    coarse = arguments[sample.leader].mul(2).round() / 2
    arguments = apply(device, arguments | {sample.leader: coarse})
    expected = evaluate(sample.operator, arguments)
    torch.set_flush_denormal(True)
    try:
        results = evaluate(sample.operator, arguments)
    finally:
        torch.set_flush_denormal(False)
    assert_equal(results, expected)
