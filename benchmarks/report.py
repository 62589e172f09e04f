"""Prints results as tables that fit 80 columns."""

import math
import statistics
from collections.abc import Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from gtsops.benchmarks.case import Kind
from gtsops.benchmarks.measurements import CaseResult, Measurement, Status

_NOTHING = "-"
# On an idle machine, a median is well within this factor of the fastest sample.
_UNSTEADY = 1.5
_WORST_SHOWN = 10
_HIGHEST_SHOWN_RECALL = 0.9999  # More would round to 100%.


def print_environment(console: Console, environment: dict[str, Any]) -> None:
    hardware, build = environment["hardware"], environment["build"]
    console.print(f"gtsops {build['version']}, torch {environment['versions']['torch']}")
    console.print(f"CPU: {hardware['cpu']}, {build['cpu']}, threads: {environment['threads']}")
    if hardware["gpu"]:
        console.print(f"GPU: {hardware['gpu']}")


def print_case(console: Console, result: CaseResult) -> None:
    console.print(f"\n{result.name}: {result.title}", style="bold")
    console.print(f"Input: {result.source}")
    table = _table(Column("", min_width=34), "ms", "peak MiB", "time / gtsops")
    for m in result.measurements:
        table.add_row(_label(m, result), *_time_and_memory(m), _format_ratio(result.ratio(m)))
    console.print(table)
    _print_problems(console, result)
    if any(m.samples and m.seconds > _UNSTEADY * min(m.samples) for m in result.measurements):
        console.print("These times are unsteady; is the machine busy?", style="yellow")
    for note in result.notes:
        console.print(note, style="dim")


def print_summary(console: Console, results: Sequence[CaseResult]) -> None:
    console.print("\ngtsops, and its speed-up over the fastest of each kind", style="bold")
    table = _table(Column("case", no_wrap=True), "ms", "peak MiB", "PyTorch", "rival")
    table.add_column("", overflow="fold")
    for result in results:
        ours = next(m for m in result.measurements if m.kind is Kind.OURS)
        rival = result.best(Kind.RIVAL)
        table.add_row(
            result.name,
            *_time_and_memory(ours),
            _format_ratio(result.ratio(result.best(Kind.PYTORCH))),
            _format_ratio(result.ratio(rival)),
            _label(rival, result) if rival else "",
        )
    console.print(table)


def print_sweep_line(console: Console, result: CaseResult) -> None:
    other = result.fastest_other
    time, _ = _time_and_memory(next(m for m in result.measurements if m.kind is Kind.OURS))
    lead = _format_ratio(result.ratio(other))
    line = f"{result.name:<26} {time!s:>7} ms {lead:>7} {_label(other, result) if other else ''}"
    console.print(line, soft_wrap=True)
    _print_problems(console, result)


def print_sweep_summary(console: Console, results: Sequence[CaseResult]) -> None:
    leads = [(lead, r) for r in results if (lead := r.ratio(r.fastest_other))]
    if not leads:
        return
    mean = statistics.geometric_mean(lead for lead, _ in leads)
    console.print(f"\nGeometric mean of {len(leads)} speed-ups: {mean:.2f}x", style="bold")
    console.print("The smallest:")
    for _, result in sorted(leads, key=lambda entry: entry[0])[:_WORST_SHOWN]:
        print_sweep_line(console, result)
    for note in sorted({n for r in results for n in r.notes if n.startswith("Not installed")}):
        console.print(note, style="dim")


def _print_problems(console: Console, result: CaseResult) -> None:
    for m in result.measurements:
        if m.problem:
            console.print(f"{m.name}: {m.problem}", style="red")


def _table(first: Column, *figures: str) -> Table:
    columns = (Column(header, justify="right", min_width=6) for header in figures)
    return Table(first, *columns, box=box.SIMPLE_HEAD, show_edge=False, collapse_padding=True)


def _label(measurement: Measurement, result: CaseResult) -> str:
    on_gpu = any(m.device != "cpu" for m in result.measurements)
    label = measurement.name + (" (CPU)" if on_gpu and measurement.device == "cpu" else "")
    if measurement.recall is None or measurement.recall == 1:
        return label
    return f"{label}, recall {min(measurement.recall, _HIGHEST_SHOWN_RECALL):.2%}"


def _time_and_memory(measurement: Measurement) -> tuple[str | Text, str]:
    if measurement.status is not Status.OK:
        return Text(measurement.status.value.upper(), style="bold red"), _NOTHING
    peak = measurement.peak_bytes
    memory = _NOTHING if peak is None else f"{peak / 2**20:,.1f}"
    return _three_figures(measurement.seconds * 1000), memory


def _format_ratio(ratio: float | None) -> str:
    return _NOTHING if ratio is None else f"{_three_figures(ratio)}x"


def _three_figures(value: float) -> str:
    return f"{value:,.{max(2 - math.floor(math.log10(value)), 0)}f}"
