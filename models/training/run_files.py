"""What a run keeps in its folder. `last.pt` is the record; the rest follows from it."""

import json
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from gtsops.io.atomic import replacing
from gtsops.models.training.checkpoint import BEST, LAST, Checkpoint
from gtsops.models.training.metrics import MAIN_SCORE

METRICS = "metrics.jsonl"
CURVES = "curves.png"


def best_record(checkpoint: Checkpoint) -> dict[str, Any]:
    """The epoch of the latest stage that scored best, by loss in a tie; unscored, the latest."""
    latest = checkpoint.history[-1]
    if not latest["validation"]:
        return latest
    name = MAIN_SCORE[checkpoint.task]
    return max(
        (record for record in checkpoint.history if record["stage"] == latest["stage"]),
        key=lambda record: (record["validation"][name], -record["validation"]["loss"]),
    )


def save_epoch(folder: Path, checkpoint: Checkpoint) -> None:
    """`last.pt` goes last: a run that is killed before it repeats the epoch, and all of this."""
    if best_record(checkpoint) is checkpoint.history[-1]:
        replace(checkpoint, optimizer_state=None).save(folder / BEST)
    with replacing(folder / METRICS) as temporary:
        temporary.write_text("".join(json.dumps(record) + "\n" for record in checkpoint.history))
    if can_plot():
        from gtsops.models.training.curves import plot_curves

        title = f"{checkpoint.network} on {Path(checkpoint.data).name}"
        plot_curves(checkpoint.history, title, folder / CURVES)
    checkpoint.save(folder / LAST)


def can_plot() -> bool:
    return find_spec("matplotlib") is not None
