"""Draws the learning curves in benchmarks/results/modelnet40.json."""

import json
from pathlib import Path

from matplotlib.figure import Figure

CHECKOUT = Path(__file__).resolve().parents[1]
NAMES = {"gts": "GTS-CNN", "dgcnn": "DGCNN", "geomgcn": "Local geometry", "pinet": "PI-Net"}


def main() -> None:
    results = json.loads((CHECKOUT / "benchmarks/results/modelnet40.json").read_text())
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    losses, networks, alone = figure.subplots(1, 3)
    for number, (key, name) in enumerate(NAMES.items()):
        run, style = results[key], {"color": f"C{number}", "label": name, "marker": "."}
        epochs = range(1, run["epochs"] + 1)
        (alone if key == "pinet" else networks).plot(epochs, run["validation_accuracy"], **style)
        if key != "pinet":
            losses.plot(epochs, run["train_loss"], **style)
    losses.set(title="Training loss", xlabel="Epoch")
    for axes in (networks, alone):
        axes.set(title="Validation accuracy, %", xlabel="Epoch")
    for axes in figure.axes:
        axes.legend()
        axes.grid(alpha=0.3)
        axes.locator_params("x", integer=True)
    figure.savefig(CHECKOUT / "docs/images/modelnet40.png", dpi=100)


if __name__ == "__main__":
    main()
