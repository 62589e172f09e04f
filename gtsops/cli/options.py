"""Arguments that several commands take."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from gtsops.cli.messages import blaming

Device = Annotated[
    str | None, typer.Option(help="cpu, cuda or cuda:N.", show_default="the GPU, if any")
]
CheckpointPath = Annotated[
    Path, typer.Argument(help="A checkpoint file, or a run's folder for its best one.")
]
DataOptions = Annotated[
    list[str] | None,
    typer.Option(
        "--data-option",
        metavar="KEY=VALUE",
        help="An option of the data set, such as num_points=2048; may be repeated.",
    ),
]
Category = Annotated[str | None, typer.Option(help="The shapes' category, for a part segmenter.")]
Workers = Annotated[int, typer.Option(min=0, help="Processes that load data.")]
Cache = Annotated[
    Path | None,
    typer.Option(help="Where meshes and diagrams are kept.", show_default="~/.cache/gtsops"),
]

# As text, "off" and "no" would count as true.
_TRUTHS = {"true": True, "on": True, "yes": True, "false": False, "off": False, "no": False}


def parse_settings(option: str, settings: list[str] | None) -> dict[str, Any]:
    values = {}
    with blaming(option):
        for setting in settings or []:
            key, _, text = setting.partition("=")
            if not key or not text:
                raise ValueError(f"expected KEY=VALUE, got {setting!r}")
            values[key.replace("-", "_")] = _parse_value(text)
    return values


def _parse_value(text: str) -> Any:
    """JSON, a truth value, none, a list with commas, or else text."""
    try:
        return json.loads(text)
    except ValueError:
        if "," in text:
            return [_parse_value(part) for part in text.split(",") if part]
        if text.lower() == "none":
            return None
        return _TRUTHS.get(text.lower(), text)
