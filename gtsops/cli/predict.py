"""`gtsops predict`."""

from pathlib import Path
from typing import Annotated

import typer

from gtsops.cli.messages import blaming, warn
from gtsops.cli.options import Category, CheckpointPath, Device


def predict(
    checkpoint: CheckpointPath,
    source: Annotated[Path, typer.Argument(help="A cloud or mesh, or a folder of them.")],
    output: Annotated[
        Path | None,
        typer.Option(help="A new or empty folder.", show_default="new, under predictions/"),
    ] = None,
    category: Category = None,
    batch_size: Annotated[int, typer.Option(min=1, help="Blocks of a large cloud at a time.")] = 8,
    device: Device = None,
) -> None:
    """Label every point, and write PLY files with labels and colours.

    Exits with status 1 if a file could not be labelled; the others still are.
    """
    from gtsops import models

    errors: list[Exception] = []
    with blaming():
        predictions = models.predict(
            checkpoint,
            source,
            output,
            category=category,
            batch_size=batch_size,
            device=device,
            on_error=errors.append,
        )
    for prediction in predictions:
        if prediction.probability is None:
            found = ", ".join(f"{name} {count:,}" for name, count in prediction.counts.items())
        else:
            found = f"{next(iter(prediction.counts))} ({prediction.probability:.1%})"
        typer.echo(f"{prediction.output}: {found}")
    for error in errors:
        warn(f"Error: {error}")
    if errors:
        raise typer.Exit(1)
