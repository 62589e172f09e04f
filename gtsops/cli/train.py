"""`gtsops train`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from gtsops.cli.messages import blaming
from gtsops.cli.options import Cache, DataOptions, Device, Workers, parse_settings


def train(
    data: Annotated[
        str | None,
        typer.Argument(help="A data set's folder; its layout sets the task.", show_default="cups"),
    ] = None,
    network: Annotated[
        str | None,
        typer.Option(
            help="pinet, gts, dgcnn or geomgcn.",
            show_default="gts; pinet for cups, dgcnn for scenes",
        ),
    ] = None,
    output: Annotated[
        Path | None, typer.Option(help="A new or empty folder.", show_default="new, under runs/")
    ] = None,
    recipe: Annotated[
        str | None, typer.Option(help="paper or short.", show_default="paper; short for cups")
    ] = None,
    epochs: Annotated[
        int | None, typer.Option(min=1, help="Over all stages.", show_default="the recipe's")
    ] = None,
    batch_size: Annotated[
        int | None, typer.Option(min=2, help="Over all processes.", show_default="the recipe's")
    ] = None,
    learning_rate: Annotated[
        float | None,
        typer.Option(min=0, help="At the start of each stage.", show_default="the recipe's"),
    ] = None,
    weight_decay: Annotated[
        float | None, typer.Option(min=0, help="The L2 penalty.", show_default="the recipe's")
    ] = None,
    label_smoothing: Annotated[
        float | None,
        typer.Option(min=0, max=1, help="Of the cross-entropy.", show_default="the recipe's"),
    ] = None,
    network_options: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="KEY=VALUE",
            help="An option of the network, such as neighbors=knn; may be repeated.",
        ),
    ] = None,
    data_options: DataOptions = None,
    seed: Annotated[
        int | None,
        typer.Option(min=0, help="For weights, order and augmentation.", show_default="0"),
    ] = None,
    precision: Annotated[
        str | None,
        typer.Option(help="float32, or mixed with bfloat16 or float16.", show_default="float32"),
    ] = None,
    resume: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Finish this run, with the settings it began with."),
    ] = None,
    device: Device = None,
    workers: Workers = 0,
    cache: Cache = None,
) -> None:
    """Train a network. With no arguments, PI-Net on generated cups."""
    from gtsops import models

    settings = {
        "network": network,
        "output": output,
        "recipe": recipe,
        "epochs": epochs,
        "batch_size": batch_size,
        "learning_rate": learning_rate,
        "weight_decay": weight_decay,
        "label_smoothing": label_smoothing,
        "network_options": parse_settings("--set", network_options) or None,
        "data_options": parse_settings("--data-option", data_options) or None,
        "seed": seed,
        "precision": precision,
    }
    given: dict[str, Any] = {name: value for name, value in settings.items() if value is not None}
    with blaming():
        if resume is None:
            source = "cups" if data is None else data
            models.train(source, **given, device=device, workers=workers, cache=cache)
        elif given:
            names = ", ".join(name.replace("_", " ") for name in given)
            raise ValueError(f"a resumed run keeps its settings; leave out the {names}")
        else:
            models.resume(resume, data, device=device, workers=workers, cache=cache)
