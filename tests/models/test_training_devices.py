"""A run on any device can be resumed, scored and used on any other."""

import numpy as np
import pytest
import torch
from training_data import SMALL, write_classes, write_parts

from gtsops.models import evaluate, load_checkpoint, resume, train
from gtsops.models.training import run_files, runs

pytestmark = pytest.mark.only_on("cpu", "cuda")


@pytest.fixture
def options(device, tmp_path, monkeypatch):
    monkeypatch.setenv("GTSOPS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(run_files, "can_plot", lambda: False)
    return SMALL | {"device": device.name, "output": tmp_path / "run", "recipe": "short"}


@pytest.mark.parametrize(
    ("write", "network", "precision"),
    [
        (write_classes, "gts", "float32"),
        (write_classes, "gts", "bfloat16"),
        (write_classes, "geomgcn", "bfloat16"),
        (write_classes, "pinet", "float16"),
        (write_parts, "dgcnn", "float32"),
    ],
)
def test_the_cpu_scores_a_run_as_its_device_does(tmp_path, options, write, network, precision):
    run = train(write(tmp_path / "data"), network=network, precision=precision, epochs=1, **options)
    here, on_the_cpu = (evaluate(run.folder, device=name) for name in (options["device"], "cpu"))
    assert np.isfinite(run.best["train_loss"])
    # Near ties between features fall either way, and later graphs follow.
    assert here.loss == pytest.approx(on_the_cpu.loss, rel=0.02)


@pytest.mark.parametrize("moves", [False, True], ids=["in place", "on the cpu"])
def test_a_checkpoint_needs_no_gpu_and_resumes(tmp_path, options, monkeypatch, moves):
    def save_and_stop(folder, checkpoint):
        run_files.save_epoch(folder, checkpoint)
        raise InterruptedError

    with monkeypatch.context() as patch, pytest.raises(InterruptedError):
        patch.setattr(runs, "save_epoch", save_and_stop)
        train(write_classes(tmp_path / "data"), network="pinet", epochs=2, **options)
    folder, places = options["output"], set()
    for name in ("last.pt", "best.pt"):
        torch.load(folder / name, lambda storage, place: places.add(place) or storage)
    assert places == {"cpu"}
    assert load_checkpoint(folder).weights._metadata
    run = resume(folder, device="cpu" if moves else options["device"], progress=False)
    assert [record["epoch"] for record in run.history] == [1, 2]
