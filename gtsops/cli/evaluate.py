"""`gtsops evaluate`."""

import json
from dataclasses import asdict
from typing import Annotated

import typer

from gtsops.cli.messages import blaming
from gtsops.cli.options import Cache, CheckpointPath, DataOptions, Device, Workers, parse_settings


def evaluate(
    checkpoint: CheckpointPath,
    data: Annotated[
        str | None, typer.Argument(help="A data set's folder.", show_default="that of training")
    ] = None,
    split: Annotated[str, typer.Option(help="train, validation or test.")] = "test",
    points: Annotated[
        int | None, typer.Option(min=1, help="Keep this many random points of each shape.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, unrounded.")] = False,
    data_options: DataOptions = None,
    batch_size: Annotated[
        int | None, typer.Option(min=1, help="For each process.", show_default="the recipe's")
    ] = None,
    device: Device = None,
    workers: Workers = 0,
    cache: Cache = None,
) -> None:
    """Score a checkpoint on a split of a data set."""
    from gtsops import models
    from gtsops.models.training.processes import Processes

    with blaming():
        result = models.evaluate(
            checkpoint,
            data,
            split=split,
            points=points,
            data_options=parse_settings("--data-option", data_options),
            batch_size=batch_size,
            device=device,
            workers=workers,
            cache=cache,
        )
    if not Processes.join(device).is_first:
        return
    if as_json:
        typer.echo(json.dumps({"split": split, "points": points, **asdict(result)}, indent=2))
        return
    width = max(map(len, [*result.per_class, *result.scores]))
    for table in (result.per_class, result.scores):
        for name, value in table.items():
            typer.echo(f"{name:<{width}}  {value:7.2%}")
        typer.echo()
    typer.echo(f"Scored {result.count:,} of the {split} split; loss {result.loss:.4f}")
