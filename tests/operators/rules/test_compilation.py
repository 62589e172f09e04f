"""The dispatcher's contract, torch.compile and torch.export."""

import pytest
import torch
import torch._inductor.config
from batches import dynamic_shapes, each_form
from compare import apply, assert_same, evaluate, named
from samples import SAMPLES, each_sample, with_kernel
from torch.utils._python_dispatch import TorchDispatchMode

# The compiler takes equal sizes for one symbol, so these differ from every size in the samples.
FIRST, SECOND = (23, 0, 12, 7, 1, 2, 4), (9, 38, 0, 3)


class Recorder(TorchDispatchMode):
    """Lists the calls to our registered operators, those of the backward pass included."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        if operator.namespace == "gtsops":
            self.calls.append((operator, args))
        return operator(*args, **kwargs or {})


def leaf(value, differentiable):
    if not isinstance(value, torch.Tensor):
        return value
    return value.detach().requires_grad_(differentiable and value.requires_grad)


@each_sample(with_kernel)
def test_opcheck(device, sample):
    with Recorder() as recorder:
        evaluate(sample.operator, apply(device, sample.batch("padded", (9, 0, 7), fill=0.5)))
    assert recorder.calls
    for operator, arguments in recorder.calls:
        # The private operators are gradients, and have none of their own.
        public = not operator.__name__.startswith("_")
        torch.library.opcheck(operator, tuple(leaf(value, public) for value in arguments))


@each_sample()
def test_one_compiled_graph_serves_every_size(device, sample, compiler):
    compiled = compiler(sample.operator)
    with torch._dynamo.config.patch(error_on_recompile=True):
        for sizes in (FIRST, SECOND):
            batch = apply(device, sample.batch("padded", sizes))
            assert_same(evaluate(compiled, batch), evaluate(sample.operator, batch))


@each_sample()
def test_compiles_with_lengths_as_lists(device, sample, compiler):
    compiled = compiler(sample.operator)
    for sizes in ((23, 12, 7), (9, 38, 4)):
        batch = apply(device, sample.batch("packed", sizes))
        batch |= {name: batch[name].tolist() for name in batch if name.endswith("lengths")}
        assert_same(evaluate(compiled, batch, False), evaluate(sample.operator, batch, False))


@pytest.mark.real_gpu
def test_inductor(device, compiler):
    # One graph for all, because the backend is slow to start.
    samples = list(filter(with_kernel, SAMPLES))
    batches = [apply(device, sample.batch("padded")) for sample in samples]
    operators = [sample.operator for sample in samples]

    def run_all(batches):
        return [operators[number](**batch) for number, batch in enumerate(batches)]

    # Probing the processor, and starting workers, would take longer than all the rest.
    options = {"cpp.vec_isa_ok": True, "compile_threads": 1}
    with torch._inductor.config.patch(options):
        results = compiler(run_all, backend="inductor")(batches)
    for result, expected in zip(results, run_all(batches), strict=True):
        assert_same(named(result), named(expected))


class Exportable(torch.nn.Module):
    def __init__(self, operator, options):
        super().__init__()
        self.operator, self.options = operator, options

    def forward(self, tensors):
        if "num_points" in tensors:
            tensors = {**tensors, "num_points": tensors["num_points"].shape[0]}
        return self.operator(**tensors, **self.options)


@each_sample()
@each_form
def test_one_exported_program_serves_every_size(device, sample, form):
    def inputs(sizes):
        batch = sample.batch(form, sizes)
        if "num_points" in batch:  # Only a shape can be dynamic.
            batch["num_points"] = torch.zeros(batch["num_points"])
        return {name: device(batch[name]) for name in batch if name not in sample.options}

    module, tensors = Exportable(sample.operator, apply(device, sample.options)), inputs(FIRST)
    program = torch.export.export(
        module, (tensors,), dynamic_shapes=(dynamic_shapes(tensors, form),)
    )
    tensors = inputs(SECOND)
    assert_same(named(program.module()(tensors)), named(module(tensors)))


@each_sample(with_kernel)
@each_form
@pytest.mark.only_on("cpu")
def test_meta_tensors_give_the_shapes(device, sample, form):
    def shapes(arguments):
        return apply(lambda out: (out.shape, out.dtype), evaluate(sample.operator, arguments))

    batch = sample.batch(form)
    assert shapes(apply(lambda tensor: tensor.to("meta"), batch)) == shapes(batch)
