"""The script that shares a GPU's time among training runs."""

import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from gtsops.models import Recipe, Stage

SCRIPT = Path(__file__).parents[1] / "tools/train_classifiers.py"


@pytest.mark.parametrize(("seconds", "epochs"), [(-5, 2), (70, 30), (100, 42), (1e4, 150)])
def test_the_longest_run_that_fits(seconds, epochs):
    recipe = Recipe((Stage(100, 1e-3), Stage(50, 1e-3)))
    assert runpy.run_path(SCRIPT)["longest_run"](recipe, {1: 3, 2: 1}, seconds) == epochs


def test_an_earlier_training_is_kept(tmp_path):
    (tmp_path / "train.json").write_text("{}")
    command = [sys.executable, SCRIPT, tmp_path, tmp_path, "--seconds=1", "--device=cpu"]
    assert "earlier training" in subprocess.run(command, capture_output=True, text=True).stderr
    assert (tmp_path / "train.json").read_text() == "{}"
