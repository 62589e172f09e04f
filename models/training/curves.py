"""Plots a run's history. Needs matplotlib."""

from itertools import pairwise
from pathlib import Path
from typing import Any

from matplotlib.ticker import MaxNLocator, PercentFormatter

from gtsops.plots.figures import new_figure, save_figure


def plot_curves(history: list[dict[str, Any]], title: str, path: Path) -> None:
    figure = new_figure(title, 10, 4)
    losses, scores = figure.subplots(1, 2)
    epochs = [record["epoch"] for record in history]
    losses.plot(epochs, [record["train_loss"] for record in history], ".-", label="training")
    for name in history[-1]["validation"]:
        values = [record["validation"][name] for record in history]
        if name == "loss":
            losses.plot(epochs, values, ".-", label="validation")
        else:
            scores.plot(epochs, values, "--" if name.startswith("majority") else ".-", label=name)
    losses.set_ylabel("loss")
    scores.set_ylabel("validation score")
    scores.yaxis.set_major_formatter(PercentFormatter(1))

    stage_starts = [
        record["epoch"] - 0.5
        for before, record in pairwise(history)
        if record["stage"] != before["stage"]
    ]
    for axes in (losses, scores):
        if not axes.lines:
            axes.remove()
            continue
        axes.set_xlabel("epoch")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.legend()
        for start in stage_starts:
            axes.axvline(start, color="grey", linestyle=":")
    save_figure(figure, path)
