"""Making and saving figures, without pyplot and so without a display."""

from pathlib import Path

from matplotlib.figure import Figure

from gtsops.io.atomic import replacing

_DPI = 130


def literal(text: str) -> str:
    """A name as matplotlib must get it: with no mathematics, and no bytes that are not text."""
    return "".join(c if c.isprintable() else "?" for c in text).replace("$", r"\$")


def new_figure(title: str, width: float, height: float) -> Figure:
    figure = Figure(figsize=(width, height), dpi=_DPI, layout="constrained")
    figure.suptitle(literal(title))
    return figure


def add_caption(figure: Figure, notes: list[str]) -> None:
    figure.supxlabel("; ".join(notes), fontsize="small", color="dimgrey")


def save_figure(figure: Figure, path: Path) -> None:
    with replacing(path) as temporary:
        figure.savefig(temporary)
