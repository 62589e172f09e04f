"""The `gtsops` command. Each subcommand imports what it needs, so that help is quick."""

import typer

from gtsops.cli.bench import bench
from gtsops.cli.info import info

app = typer.Typer(
    help="Fast, exact point-cloud operators for PyTorch.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

for command in (bench, info):
    app.command()(command)
