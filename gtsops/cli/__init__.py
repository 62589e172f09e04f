"""The `gtsops` command. Each subcommand imports what it needs, so that help is quick."""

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

for command in (bench, info, train, evaluate, predict):
    app.command()(command)
