"""The `gtsops` command. Each subcommand imports what it needs, so that help is quick."""

import ctypes

import typer

from gtsops.cli.bench import bench
from gtsops.cli.evaluate import evaluate
from gtsops.cli.info import info
from gtsops.cli.messages import plain_warnings
from gtsops.cli.predict import predict
from gtsops.cli.show import show
from gtsops.cli.train import train

app = typer.Typer(
    help="Fast, exact point-cloud operators for PyTorch.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


# From glibc's malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


@app.callback()
def _prepare(context: typer.Context) -> None:
    context.with_resource(plain_warnings())
    # Every step would otherwise get its large tensors from the system afresh, which takes a third
    # of its time on a CPU. The benchmarks keep the default, as users' own programs do.
    if context.invoked_subcommand in ("train", "evaluate", "predict"):
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, -1)


for command in (bench, info, train, evaluate, predict, show):
    app.command()(command)
