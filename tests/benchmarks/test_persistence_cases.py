"""The persistence cases notice a wrong result, with rivals or without."""

import sys

import pytest
import torch

import gtsops
from gtsops.benchmarks.cases import CASES
from gtsops.benchmarks.inputs.provider import TINY, Inputs
from gtsops.benchmarks.runner import run_case


def stretch(result):
    return [bars * 1.01 for bars in result] if isinstance(result, list) else result * 1.01


@pytest.mark.parametrize(
    ("name", "operator", "absent"),
    [
        ("rips", "persistence_diagram", []),
        ("rips", "persistence_diagram", ["redzed_tda"]),
        ("persistence-image", "persistence_image", []),
        ("persistence-grid", "persistence_bspline_grid", []),
    ],
)
def test_only_a_right_result_passes(name, operator, absent, monkeypatch):
    def passes():
        cpu = torch.device("cpu")
        return run_case(name, CASES[name](Inputs([], TINY, cpu)), cpu, seconds=0).passed

    for module in absent:
        monkeypatch.setitem(sys.modules, module, None)
    assert passes()
    right = getattr(gtsops, operator)
    monkeypatch.setattr(gtsops, operator, lambda *args, **kwargs: stretch(right(*args, **kwargs)))
    assert not passes()
