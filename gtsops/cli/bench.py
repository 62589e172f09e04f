"""`gtsops bench`."""

import json
import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from gtsops.cli.messages import blaming, warn


def bench(
    suite_name: Annotated[
        str,
        typer.Option(
            "--suite",
            metavar="NAME",
            help="main, for each operator on a usual input; or wide, for a sweep over generated "
            "inputs of many sizes and kinds, which takes several minutes.",
        ),
    ] = "main",
    data: Annotated[
        list[Path] | None,
        typer.Option(
            exists=True,
            metavar="PATH",
            help="A file or folder of clouds or meshes; may be repeated. "
            "What it cannot supply is generated.",
        ),
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="Run the cases that start with this, such as knn, log-polar-large, rings, "
            "edgeconv, step or ported; may be repeated.",
        ),
    ] = None,
    every: Annotated[
        bool,
        typer.Option(
            "--all", help="Run every case of the main suite, which takes several minutes."
        ),
    ] = False,
    device: Annotated[
        str | None, typer.Option(help="cpu, cuda or cuda:N.", show_default="the GPU, if any")
    ] = None,
    threads: Annotated[
        int | None,
        typer.Option(min=1, help="CPU threads for every contender.", show_default="torch's"),
    ] = None,
    json_file: Annotated[
        Path | None,
        typer.Option(
            "--json", dir_okay=False, help="Save the figures, with hardware and versions."
        ),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="For what is generated or sampled.")] = 0,
    tiny: Annotated[
        bool, typer.Option("--tiny", help="Tiny inputs: a quick check, whose times mean little.")
    ] = False,
) -> None:
    """Check the main operators, then time them against plain PyTorch and installed rivals.

    Exits with status 1 if a result of gtsops is wrong.
    """
    import torch
    from rich.console import Console

    from gtsops._devices import choose_device
    from gtsops.benchmarks import report
    from gtsops.benchmarks.environment import describe_environment
    from gtsops.benchmarks.inputs import FULL, TINY, Inputs, read_collection
    from gtsops.benchmarks.runner import full_precision, run_case
    from gtsops.benchmarks.suites import find_suite

    sizes = TINY if tiny else FULL
    with blaming("--suite"):
        suite = find_suite(suite_name)
    with blaming("--only"):
        names = suite.select([""] if every else only or [])
    with blaming("--device"):
        chosen_device = choose_device(device)
    with blaming("--data"):
        if data and not suite.takes_data:
            raise ValueError(f"the {suite_name} suite generates all its inputs")
        collections = [read_collection(path, sizes.clouds, warn) for path in data or []]
    if json_file:
        with blaming("--json"):  # now, and not after a minute's work
            json_file.parent.mkdir(parents=True, exist_ok=True)
            json_file.touch()
    if threads:
        torch.set_num_threads(threads)

    console = Console(markup=False, highlight=False, emoji=False)
    inputs = Inputs(collections, sizes, chosen_device, seed)
    environment = describe_environment(chosen_device)
    report.print_environment(console, environment)
    if chosen_device.type == "cuda":
        torch.cuda.set_device(chosen_device.index or 0)
    elif device is None and torch.cuda.is_available():
        warn("There is a GPU, but gtsops was built without CUDA, so this runs on the CPU.")

    command = shlex.join(["gtsops", *sys.argv[1:]])
    results = []
    for name in names:
        with full_precision():
            case = suite.cases[name](inputs)
        seconds = 0 if tiny else suite.seconds
        results.append(run_case(name, case, chosen_device, seconds, memory=suite.with_memory))
        suite.print_case(console, results[-1])
        if json_file:  # after each case, so that a run cut short keeps its figures
            figures = {"command": command, **environment, "cases": [r.to_json() for r in results]}
            json_file.write_text(json.dumps(figures, indent=2) + "\n")
    suite.print_summary(console, results)

    if failed := [result.name for result in results if not result.passed]:
        warn(f"Error: gtsops gave a wrong result or failed in: {', '.join(failed)}")
        raise typer.Exit(1)
