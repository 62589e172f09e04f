"""Large linear maps take another route on the CPU."""

import pytest
import torch
import torch.nn.functional as F

from gtsops._linear import linear


@pytest.mark.parametrize("shape", [(4095, 64), (4096, 64), (3, 700, 5, 64), (64, 4100)], ids=str)
@pytest.mark.parametrize("threads", [1, 2])
def test_it_is_torchs_linear(shape, threads):
    torch.set_num_threads(threads)
    leaves = [torch.randn(size, requires_grad=True) for size in (shape, (64, 64), (64,))]
    features = leaves[0] if shape[-1] == 64 else leaves[0].T
    results = []
    for function in (linear, F.linear):
        out = function(features, *leaves[1:])
        results.append((out, torch.autograd.grad(out.sin().mean(), leaves)))
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-4)
