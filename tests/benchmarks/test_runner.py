import mmap
import re
import sys

import pytest
import torch
from rich.console import Console

from gtsops.benchmarks import report, rivals
from gtsops.benchmarks.case import Case, Contender, Kind
from gtsops.benchmarks.checks import require
from gtsops.benchmarks.measurements import CaseResult, Measurement, Status
from gtsops.benchmarks.memory import peak_bytes
from gtsops.benchmarks.runner import run_case

CPU = torch.device("cpu")
MIB = 1 << 20


def run_jobs(**jobs):
    contenders = [
        Contender(kind, Kind(kind), job, lambda result: require(result == 1, "not one"))
        for kind, job in jobs.items()
    ]
    return run_case("case", Case("title", "source", contenders), CPU, seconds=0)


def test_wrong_and_broken_baselines_are_reported_and_not_timed():
    result = run_jobs(gtsops=lambda: 1, pytorch=lambda: 2, rival=lambda: 1 / 0)
    assert [(m.status, m.problem, bool(m.samples)) for m in result.measurements] == [
        (Status.OK, None, True),
        (Status.WRONG, "not one", False),
        (Status.FAILED, "ZeroDivisionError: division by zero", False),
    ]
    assert result.passed
    assert result.to_json()["speedup"] == {"pytorch": None, "rival": None}


@pytest.mark.parametrize("ours", [lambda: 2, lambda: 1 / 0])
def test_a_fault_of_gtsops_fails_the_case(ours):
    assert not run_jobs(gtsops=ours, pytorch=lambda: 1).passed


def test_speedups_are_of_medians_against_the_best_of_each_kind():
    samples = [("gtsops", [1, 2, 90]), ("pytorch", [40]), ("pytorch", [20]), ("rival", [3])]
    measurements = [Measurement(k, Kind(k), "cpu", samples=times) for k, times in samples]
    result = CaseResult("case", "title", "source", [], measurements)
    assert result.to_json()["speedup"] == {"pytorch": 10, "rival": 1.5}


def test_a_recall_is_saved_and_shown_if_it_falls_short():
    recalls = {"gtsops": None, "pytorch": 1.0, "rival": 0.999999}
    contenders = [Contender(k, Kind(k), lambda r=r: r, lambda r: r) for k, r in recalls.items()]
    result = run_case("case", Case("title", "source", contenders), CPU, seconds=0)
    assert {c["name"]: c["recall"] for c in result.to_json()["contenders"]} == recalls
    console = Console(record=True, width=80)
    report.print_case(console, result)
    assert re.findall(r"\w+, recall \S+", console.export_text()) == ["rival, recall 99.99%"]


def test_a_change_of_threads_ends_the_run():
    with pytest.raises(RuntimeError, match="changed the number of threads"):
        run_jobs(gtsops=lambda: 1, rival=lambda: torch.set_num_threads(2) or 1)


def test_absent_rivals_are_noted(monkeypatch):
    monkeypatch.setitem(sys.modules, "napf", None)
    searches, (note,) = rivals.knn_searches(torch.rand(1, 9, 3), 2)
    assert "napf" not in searches
    assert "napf" in note


def test_cpu_memory_sees_brief_native_allocations():
    def touch_pages():
        with mmap.mmap(-1, 64 * MIB) as pages:
            pages[:: mmap.PAGESIZE] = bytes(len(pages) // mmap.PAGESIZE)

    peak = peak_bytes(touch_pages, CPU)
    if peak is None:
        pytest.skip("this system cannot reset a process's peak memory")
    assert 56 * MIB < peak < 80 * MIB
    assert peak_bytes(lambda: None, CPU) < 8 * MIB
