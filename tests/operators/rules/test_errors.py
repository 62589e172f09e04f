"""A bad argument raises an error that names it, and says what was received."""

import pytest
import torch
from batches import each_form
from compare import apply
from refusals import assert_refused
from samples import each_sample, with_floats


def tensors_of(arguments):
    return {name: value for name, value in arguments.items() if isinstance(value, torch.Tensor)}


@each_sample()
def test_an_array_in_place_of_a_tensor(device, sample):
    arguments = apply(device, sample.single(5))
    for name, tensor in tensors_of(arguments).items():
        with pytest.raises(TypeError, match=f"{name} must be a torch.Tensor; got ndarray"):
            sample.operator(**arguments | {name: tensor.cpu().numpy()})


@each_sample()
def test_integers_for_floats_and_floats_for_integers(device, sample):
    batch = apply(device, sample.batch("padded", fill=0))
    for name, tensor in tensors_of(batch).items():
        for wrong in (torch.int32 if tensor.is_floating_point() else torch.float32, torch.bool):
            with pytest.raises(TypeError, match=f"{name}.*{wrong}"):
                sample.operator(**batch | {name: tensor.to(wrong)})


@each_sample(with_floats)
def test_mixed_precisions(device, sample):
    arguments = apply(device, sample.single(5))
    # Points that only choose a shell may have a precision of their own.
    for name in set(sample.float_arguments) - {sample.leader}:
        with pytest.raises(TypeError, match=f"{name}.*float64"):
            sample.operator(**arguments | {name: arguments[name].double()})


@each_sample()
@each_form
def test_too_many_or_too_few_axes(device, sample, form):
    batch = apply(device, sample.batch(form))
    for name, tensor in tensors_of(batch).items():
        for wrong in (tensor[None, None], tensor.flatten()[0]):
            with pytest.raises(ValueError, match=name) as error:
                sample.operator(**batch | {name: wrong})
            assert f"got {tuple(wrong.shape)}" in str(error.value)


@each_sample()
def test_a_tensor_on_another_device(device, sample):
    batch = apply(device, sample.batch("padded"))
    for name, tensor in tensors_of(batch).items():
        # Lengths may stay on the CPU, and the rest must be where the leader is.
        other = "cpu" if device.name == "cuda" and not name.endswith("lengths") else "meta"
        if name not in (sample.leader, "faces"):
            with pytest.raises(ValueError, match=f"{name} must be on .*got {other}"):
                sample.operator(**batch | {name: tensor.to(other)})


@each_sample()
def test_lengths_that_are_not_an_integer_a_cloud(device, sample):
    padded, packed = (apply(device, sample.batch(form, (4, 6))) for form in ("padded", "packed"))
    for name in (name for name in padded if name.endswith("lengths")):
        with pytest.raises(ValueError, match=rf"^{name} must have shape \(2,\).*got \(3,\)"):
            sample.operator(**padded | {name: [1, 1, 1]})
        with pytest.raises(ValueError, match=f"^{name} must sum to"):
            sample.operator(**packed | {name: []})
        with pytest.raises(TypeError, match=f"^{name} must hold integers"):
            sample.operator(**padded | {name: [1.5, 2]})
        with pytest.raises(TypeError, match=f"^{name} must be .*got int"):
            sample.operator(**padded | {name: 4})


@each_sample(lambda sample: "k" in sample.options)
def test_k_that_is_not_a_count(device, sample):
    arguments = apply(device, sample.single(5))
    with pytest.raises(ValueError, match="k must not be negative; got -1"):
        sample.operator(**arguments | {"k": -1})
    with pytest.raises(RuntimeError, match=r"argument 'k'.*float"):
        sample.operator(**arguments | {"k": 2.5})


@each_sample()
@pytest.mark.device_assertion
def test_lengths_out_of_range(device, sample):
    padded, packed = sample.batch("padded", (4, 6, 5)), sample.batch("packed", (4, 6, 5))
    name = "query_lengths" if "query" in padded else "lengths"
    longest = padded["query"].shape[1] if "query" in padded else 9
    total, most = int(packed[name].sum()), 2**63 - 1
    too_long = [[longest + 1, 4, 4], [4, 4, 2**32 + 4], [4, -1, 4]]
    wrong_sum = [[total, 0, 1], [total - 1, 0, 0], [total + 1, -1, 0], [most, most, total + 2]]
    cases = [padded | {name: torch.tensor(lengths)} for lengths in too_long]
    cases += [packed | {name: torch.tensor(lengths)} for lengths in wrong_sum]
    assert_refused(device, sample.operator, cases, match="lengths")
