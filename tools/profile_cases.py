"""Lists where gtsops spends its time in each case of the main benchmark, kernel by kernel.

It is apart from the benchmark, since a GPU's launches stay slower once a profiler has run.
"""

import argparse
from pathlib import Path

import torch
from torch.profiler import profile

from gtsops.benchmarks.case import Contender, Kind
from gtsops.benchmarks.inputs import FULL, TINY, Inputs, read_collection
from gtsops.benchmarks.suites import find_suite

CALLS = 3
SHOWN_ROWS = 12
NAME_WIDTH = 100


def print_profile(ours: Contender) -> None:
    ours.run()
    with profile() as recording:
        for _ in range(CALLS):
            ours.run()
    # An annotation, such as an optimiser's step, spans kernels that are listed too.
    events = [event for event in recording.key_averages() if not event.is_user_annotation]
    kernels, calls = ([e for e in events if e.device_type.name == on] for on in ("CUDA", "CPU"))
    tables = {
        "GPU kernels": [(e.self_device_time_total, e.count, e.key) for e in kernels],
        "calls on the host": [(e.self_cpu_time_total, e.count, e.key) for e in calls],
    }
    for title, rows in tables.items():
        total, count = (sum(row[column] for row in rows) / CALLS for column in (0, 1))
        print(f"{total:10.1f} us {count:6.0f}  {title}")
        for microseconds, times, name in sorted(rows, reverse=True)[:SHOWN_ROWS]:
            print(f"{microseconds / CALLS:10.1f} us {times / CALLS:6.0f}    {name[:NAME_WIDTH]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=[""], help="the starts of their names")
    parser.add_argument("--device", type=torch.device, default="cuda")
    parser.add_argument("--data", type=Path, action="append", default=[], help="as for the bench")
    parser.add_argument("--tiny", action="store_true", help="as for the bench")
    arguments = parser.parse_args()
    suite, sizes = find_suite("main"), TINY if arguments.tiny else FULL
    collections = [read_collection(path, sizes.clouds, print) for path in arguments.data]
    inputs = Inputs(collections, sizes, arguments.device)
    for name in suite.select(arguments.cases):
        case = suite.cases[name](inputs)
        print(f"\n{name}: {case.title}")
        print_profile(next(each for each in case.contenders if each.kind is Kind.OURS))


if __name__ == "__main__":
    main()
