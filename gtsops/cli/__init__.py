"""The `gtsops` command. Each subcommand imports what it needs, so that help is quick."""

import os

import typer

from gtsops.cli.bench import bench
from gtsops.cli.evaluate import evaluate
from gtsops.cli.info import info
from gtsops.cli.predict import predict
from gtsops.cli.train import train

app = typer.Typer(
    help="Fast, exact point-cloud operators for PyTorch.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.callback()
def _use_huge_pages(context: typer.Context) -> None:
    # Faulting in a network's tensors by small pages takes up to a quarter of a step on a CPU. The
    # benchmarks keep torch's default, as users' own programs do.
    if context.invoked_subcommand != "bench":
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")


for command in (bench, info, train, evaluate, predict):
    app.command()(command)
