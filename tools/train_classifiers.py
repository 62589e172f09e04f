"""Trains the three classifiers side by side, on as much of their papers' recipes as time allows.

A trial of a few epochs sets each length. The test split is scored once, at the end. Other options
go to `gtsops train`. Leaves the runs, and `train.json` in the form of benchmarks/results/.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

from gtsops import models
from gtsops.benchmarks.environment import describe_environment
from gtsops.models.training.recipes import named_recipe
from gtsops.models.training.run_files import best_record

NETWORKS = {
    "gts": models.GTSClassifier,
    "geomgcn": models.GeomGCNClassifier,
    "dgcnn": models.DGCNNClassifier,
}
STARTING_SECONDS = 15  # To start Python and read the data.
SCORING_SECONDS = 30  # The same, with the test split's meshes and diagrams, and the scoring.
SAVING_SECONDS = 0.4  # After each epoch, whose own time leaves it out.
PLANNED_SHARE = 0.9  # The rest allows for epochs that are slower than the trial's.


def longest_run(recipe: models.Recipe, epoch_seconds: Mapping[int, float], seconds: float) -> int:
    """The most epochs that fit, given the time of one for each stage, from 1. At least one each."""
    for epochs in range(recipe.epochs, len(recipe.stages), -1):
        stages = enumerate(recipe.with_epochs(epochs).stages, 1)
        if sum(stage.epochs * epoch_seconds[number] for number, stage in stages) <= seconds:
            return epochs
    return len(recipe.stages)


def run_gtsops(arguments: Sequence[str], seconds: float | None = None, **options: Any) -> Any:
    threads = max(len(os.sched_getaffinity(0)) // len(NETWORKS), 1)
    environment = {"OMP_NUM_THREADS": str(threads), **os.environ}
    command = [sys.executable, "-m", "gtsops", *arguments]
    return subprocess.run(command, env=environment, timeout=seconds, check=True, **options)


def plan_epochs(network: str, training: Sequence[str], end: float) -> int:
    recipe = named_recipe("paper", NETWORKS[network](1))
    with tempfile.TemporaryDirectory() as folder:
        # The first epoch also loads kernels, so its stage has a second.
        run_gtsops([*training, f"--epochs={len(recipe.stages) + 1}", f"--output={folder}"])
        history = models.load_checkpoint(Path(folder, "last.pt")).history
    each = {record["stage"]: record["seconds"] + SAVING_SECONDS for record in history}
    return longest_run(recipe, each, PLANNED_SHARE * (end - time.monotonic() - STARTING_SECONDS))


def train_and_score(
    network: str, data: Path, folder: Path, device: str, options: Sequence[str], deadline: float
) -> dict[str, Any]:
    training = ["train", str(data), f"--network={network}", f"--device={device}", *options]
    end = deadline - SCORING_SECONDS
    epochs = plan_epochs(network, training, end)
    training.append(f"--epochs={epochs}")
    started = time.monotonic()
    with suppress(subprocess.TimeoutExpired):  # Its finished epochs are scored, and counted.
        run_gtsops([*training, f"--output={folder}"], end - started)
    seconds = time.monotonic() - started
    last = models.load_checkpoint(folder / "last.pt")
    if not last.history:
        raise TimeoutError("no epoch finished in time")
    scoring = ["evaluate", str(folder), "--json", f"--device={device}"]
    scores = json.loads(run_gtsops(scoring, stdout=subprocess.PIPE).stdout)["scores"]
    best = best_record(last)
    return {
        **{name: percent(score) for name, score in scores.items()},
        "command": shlex.join(["gtsops", "train", data.name, *training[2:]]),
        "epochs": len(last.history),
        "cut_short": len(last.history) < epochs,
        "seed": last.seed,
        "seconds": round(seconds),
        "scored_epoch": best["epoch"],
        "scored_validation_accuracy": percent(best["validation"]["accuracy"]),
        "train_loss": [round(record["train_loss"], 4) for record in last.history],
        "validation_accuracy": [percent(each["validation"]["accuracy"]) for each in last.history],
    }


def percent(share: float) -> float:
    return round(100 * share, 2)


def describe_hardware(device: str) -> str:
    names = describe_environment(torch.device(device))["hardware"]
    return (
        f"{names['gpu'] or names['cpu']}, shared by {len(NETWORKS)} runs; torch {torch.__version__}"
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("data", type=Path, help="a data set of classes, such as ModelNet40")
    parser.add_argument("out", type=Path)
    parser.add_argument("--seconds", type=float, required=True, help="for everything")
    parser.add_argument("--device", default="cuda")
    arguments, options = parser.parse_known_args()
    deadline = time.monotonic() + arguments.seconds
    data, out, device = arguments.data.resolve(), arguments.out, arguments.device
    if any((out / name).exists() for name in ("train.json", "runs")):
        parser.error(f"{out} holds an earlier training")
    hardware, results = describe_hardware(device), {}
    with ThreadPoolExecutor(len(NETWORKS)) as pool:
        jobs = {
            pool.submit(train_and_score, n, data, out / "runs" / n, device, options, deadline): n
            for n in NETWORKS
        }
        for job in as_completed(jobs):
            if error := job.exception():  # The others go on.
                print(f"{jobs[job]} failed: {error}", file=sys.stderr)
                continue
            results[jobs[job]] = job.result() | {"hardware": hardware}
            (out / "train.json").write_text(json.dumps(results, indent=2) + "\n")
    for network, result in results.items():
        length = f"{result['epochs']} epochs" + (", cut short" if result["cut_short"] else "")
        print(f"{network}: {result['accuracy']}% on the test split after {length}")
    return int(len(results) < len(NETWORKS))


if __name__ == "__main__":
    sys.exit(main())
