"""The two sets of cases, and how each is timed and shown."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rich.console import Console

from gtsops.benchmarks import cases, report, wide
from gtsops.benchmarks.case import CaseTable
from gtsops.benchmarks.measurements import CaseResult


@dataclass(frozen=True)
class Suite:
    cases: CaseTable
    by_default: Sequence[str]
    seconds: float  # of timing for each contender
    takes_data: bool
    with_memory: bool
    print_case: Callable[[Console, CaseResult], None]
    print_summary: Callable[[Console, Sequence[CaseResult]], None]

    def select(self, prefixes: Sequence[str]) -> list[str]:
        """The names that start with one of `prefixes`, if there are any."""
        for prefix in prefixes:
            if not any(name.startswith(prefix) for name in self.cases):
                names = ", ".join(self.cases)
                raise ValueError(f"no case starts with {prefix!r}; the cases are {names}")
        if not prefixes:
            return list(self.by_default)
        return [name for name in self.cases if name.startswith(tuple(prefixes))]


_SUITES = {
    "main": Suite(
        cases.CASES,
        cases.HEADLINES,
        seconds=0.6,
        takes_data=True,
        with_memory=True,
        print_case=report.print_case,
        print_summary=report.print_summary,
    ),
    "wide": Suite(
        wide.CASES,
        list(wide.CASES),
        seconds=0.06,
        takes_data=False,
        with_memory=False,
        print_case=report.print_sweep_line,
        print_summary=report.print_sweep_summary,
    ),
}


def find_suite(name: str) -> Suite:
    if name not in _SUITES:
        raise ValueError(f"expected {' or '.join(_SUITES)}; got {name!r}")
    return _SUITES[name]
