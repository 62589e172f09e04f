from itertools import pairwise

import pytest
import torch
from compare import assert_equal

from gtsops.compat.torch_scatter import segment_csr

BOUNDS = [1, 4, 4, 5, 9]  # With an empty range, and rows left out at both ends.
REDUCTIONS = {"sum": torch.sum, "mean": torch.mean, "min": torch.amin, "max": torch.amax}
each_reduction = pytest.mark.parametrize("reduce", REDUCTIONS)


def by_ranges(src, bounds, reduce):
    return torch.stack(
        [REDUCTIONS[reduce](src[a:b], 0) if a < b else src[0] * 0 for a, b in pairwise(bounds)]
    )


@each_reduction
@pytest.mark.parametrize("shape", [(10,), (10, 2, 3)])
def test_values_and_gradients(device, compiler, reduce, shape):
    src = device(torch.randn(shape, dtype=torch.float64)).requires_grad_()
    indptr = device(torch.tensor(BOUNDS))
    expected = by_ranges(src, BOUNDS, reduce)
    torch.testing.assert_close(segment_csr(src, indptr, reduce=reduce), expected)
    out = torch.ones_like(expected)
    assert segment_csr(src.detach(), indptr.int(), out, reduce) is out
    torch.testing.assert_close(out, expected)
    assert torch.autograd.gradcheck(lambda x: segment_csr(x, indptr, reduce=reduce), src)


@each_reduction
def test_ranges_along_a_later_dimension(device, reduce):
    src = device(torch.randn(2, 10, 3)).requires_grad_()
    for rows in ([BOUNDS, [0, 0, 3, 8, 10]], [BOUNDS]):
        expected = [by_ranges(src[b], rows[b % len(rows)], reduce) for b in range(2)]
        result = segment_csr(src, device(torch.tensor(rows)), reduce=reduce)
        torch.testing.assert_close(result, torch.stack(expected))


def test_a_tie_sends_its_gradient_to_the_first(device):
    src = device(torch.tensor([2.0, 5, 5, 1, 1])).requires_grad_()
    (-segment_csr(src, device(torch.tensor([0, 3, 5])), reduce="max")).sum().backward()
    assert src.grad.tolist() == [0, -1, 0, -1, 0]


def test_other_types_and_no_rows(device):
    indptr = device(torch.tensor([0, 3000]))
    ones = device(torch.ones(3000))
    assert_equal(segment_csr(ones.half(), indptr), torch.tensor([3000.0]).half())
    assert_equal(segment_csr(ones.long(), indptr), torch.tensor([3000]))
    assert_equal(segment_csr(ones[:0], indptr * 0, reduce="max"), torch.zeros(1))


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="reduce must be"):
        segment_csr(torch.ones(3), torch.tensor([0, 3]), reduce="mul")
    for bounds in ([0, 4], [2, 1], [-1, 3]):
        with pytest.raises(RuntimeError, match="indptr must be sorted, and within"):
            segment_csr(torch.ones(3), torch.tensor(bounds))
