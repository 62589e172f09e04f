import errno
import json
import os
import shutil
import signal
import sys
from dataclasses import asdict, replace

import numpy as np
import pytest
import torch
from full_disk import room_for
from processes import run_python
from training_data import SMALL, assert_same_run, write_classes, write_parts, write_scenes
from typer.testing import CliRunner

from gtsops.cli import app
from gtsops.io import read_points, write_ply
from gtsops.io.atomic import replacing
from gtsops.models import PINet, Recipe, Stage, evaluate, load_checkpoint, predict, resume, train
from gtsops.models.training import folders, run_files, runs


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """Holds the data sets, a run on each, and the cache. Plots are slow, and so are off."""
    root = tmp_path_factory.mktemp("training")
    torch.set_num_threads(1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GTSOPS_CACHE", str(root / "cache"))
        patch.setattr(run_files, "can_plot", lambda: False)
        for name, write in (
            ("classes", write_classes),
            ("parts", write_parts),
            ("scenes", write_scenes),
        ):
            options = {"network": "dgcnn", "recipe": "short", "epochs": 6, **SMALL}
            train(write(root / name), output=root / f"{name}-run", **options)
        yield root


@pytest.fixture
def command(root, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda line: CliRunner().invoke(app, line, catch_exceptions=False)


def test_networks_learn(root):
    assert evaluate(root / "classes-run").scores["accuracy"] >= 0.9
    scenes = evaluate(root / "scenes-run")
    assert scenes.scores["miou"] > 0.9
    assert (scenes.count, scenes.scores["majority_accuracy"]) == (501, 375 / 501)
    history = load_checkpoint(root / "parts-run/last.pt").history
    assert history[-1]["train_loss"] < history[0]["train_loss"]


def test_the_best_checkpoint_is_chosen_on_validation_data(root):
    log = (root / "parts-run/metrics.jsonl").read_text().splitlines()
    best = max(json.loads(line)["validation"]["instance_miou"] for line in log)
    assert len(log) == 6
    assert evaluate(root / "parts-run", split="validation").scores["instance_miou"] == best


def test_training_never_reads_the_test_split(root, tmp_path):
    data = write_classes(tmp_path / "data")
    (data / "ball/test/0.npy").write_text("not an array")
    run = train(data, network="pinet", epochs=1, output=tmp_path / "run", **SMALL)
    with pytest.raises(ValueError, match=r"0\.npy"):
        evaluate(run.folder)


def test_subsampling_computes_diagrams_of_the_points_kept(root, tmp_path):
    run = train(root / "classes", network="pinet", epochs=1, output=tmp_path, **SMALL)
    whole, shuffled, few = (evaluate(run.folder, points=n).loss for n in (None, 48, 12))
    assert shuffled == pytest.approx(whole)
    assert few != pytest.approx(whole)
    assert few == evaluate(run.folder, points=12).loss


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_mixed_precision(root, tmp_path, precision):
    options = {"network": "dgcnn", "recipe": "short", "epochs": 1, **SMALL}
    run = train(root / "scenes", output=tmp_path, precision=precision, **options)
    assert np.isfinite(run.best["train_loss"])
    checkpoint = load_checkpoint(tmp_path / "last.pt")
    assert bool(checkpoint.optimizer_state["scaler"]) == (precision == "float16")
    assert {w.dtype for w in checkpoint.weights.values()} == {torch.float32, torch.int64}


KILLED_WHILE_SAVING = """
    import os, signal, sys, torch
    from training_data import SMALL
    from gtsops.models import train
    from gtsops.models.training import run_files

    def sync_or_die(descriptor, sync=os.fsync):
        path = os.readlink(f"/proc/self/fd/{descriptor}")
        stored = torch.load(path) if path.endswith(".pt") else {"history": []}
        if len(stored["history"]) == 2 and stored["optimizer_state"]:
            os.truncate(path, 1000)
            os.kill(os.getpid(), signal.SIGKILL)
        sync(descriptor)

    os.fsync, run_files.can_plot = sync_or_die, lambda: False
    torch.set_num_threads(1)
    train(sys.argv[1], output=sys.argv[2], network="gts", epochs=4, **SMALL)
"""


def test_a_killed_run_resumes_to_the_same_bits(root, tmp_path):
    """Its stages have 2, 1 and 1 epochs, so it resumes within one and crosses the others."""
    killed = run_python(KILLED_WHILE_SAVING, str(root / "classes"), str(tmp_path / "killed"))
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    assert len(load_checkpoint(tmp_path / "killed/last.pt").history) == 1
    assert len(list(tmp_path.glob("killed/.partial-*"))) == 1
    resume(tmp_path / "killed", device="cpu")
    assert not list(tmp_path.glob("killed/.partial-*"))
    run = train(root / "classes", output=tmp_path / "whole", network="gts", epochs=4, **SMALL)
    assert [record["stage"] for record in run.history] == [1, 1, 2, 3]
    for name in ("last.pt", "best.pt"):
        assert_same_run(*(load_checkpoint(tmp_path / f / name) for f in ("killed", "whole")))
    assert len((tmp_path / "killed/metrics.jsonl").read_text().splitlines()) == 4


IN_EACH_PROCESS = """
import dataclasses, json, os, pathlib, sys
from gtsops.models import evaluate, train

root, output = map(pathlib.Path, sys.argv[1:])
results = {
    name: dataclasses.asdict(evaluate(root / f"{name}-run", split="train", device="cpu"))
    for name in ("classes", "parts", "scenes")
}
results["run"] = train(
    root / "classes", output=output / "run", epochs=3, batch_size=8, device="cpu",
    data_options={"num_points": 48},
).best
(output / f"{os.environ['RANK']}.json").write_text(json.dumps(results))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="names the loopback interface")
def test_two_processes_train_and_give_the_metrics_of_one(root, tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    (tmp_path / "job.py").write_text(IN_EACH_PROCESS)
    launcher = "--nproc-per-node 2 --rdzv-backend c10d --rdzv-endpoint 127.0.0.1:0"
    arguments = [
        *launcher.split(),
        "--local-addr",
        "127.0.0.1",
        tmp_path / "job.py",
        root,
        tmp_path,
    ]
    job = run_python("from torch.distributed.run import main; main()", *map(str, arguments))
    assert job.returncode == 0, job.stderr
    assert job.stdout.count("Epoch 1/3") == 1
    for rank in (0, 1):
        results = json.loads((tmp_path / f"{rank}.json").read_text())
        assert (results["classes"]["count"], results["scenes"]["count"]) == (18, 501)
        for name in ("classes", "parts", "scenes"):
            alone = evaluate(root / f"{name}-run", split="train", device="cpu")
            assert results[name] == asdict(alone)
        saved = evaluate(tmp_path / "run", split="validation", device="cpu")
        assert results["run"]["validation"] == {"loss": saved.loss, **saved.scores}


def test_a_run_killed_before_its_first_checkpoint_can_start_again(root, tmp_path):
    with folders.lock(tmp_path), replacing(tmp_path / "last.pt") as temporary:
        temporary.touch()
        shutil.copytree(tmp_path, killed := root / "killed-at-once")
    assert train(root / "classes", network="pinet", epochs=1, output=killed, **SMALL).history


def test_a_run_overwrites_nothing(root, command, tmp_path, monkeypatch):
    pytest.importorskip("matplotlib")
    monkeypatch.setattr(run_files, "can_plot", lambda: True)
    (tmp_path / "$^$").symlink_to(root / "classes")  # not to be read as mathematics in the plot
    line = "train '$^$' --network pinet --epochs 1 --data-option num_points=48 --set extent=1,2"
    for number in (1, 2):
        assert f"pinet-{number}" in command(line).output
    first = tmp_path / "runs/$^$-pinet-1"
    assert (first / "curves.png").read_bytes().startswith(b"\x89PNG")
    assert load_checkpoint(first).network_options["extent"] == [1, 2]
    before = (first / "last.pt").read_bytes()
    assert "is not empty" in command(f"{line} --output '{first}'").output
    with folders.lock(first):
        assert "in use by another run" in command(f"train --resume '{first}'").output
    assert command(f"train --resume '{first}'").exit_code == 0
    assert (first / "last.pt").read_bytes() == before
    assert json.loads(command(f"evaluate '{first}' --json").stdout)["count"] == 10


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train absent", "absent"),
        ("train {0}/scenes --network gts", "expected dgcnn, geomgcn"),
        ("train {0}/classes --set depth=3", "depth"),
        ("train {0}/classes --set fusion", "KEY=VALUE"),
        ("train {0}/classes --set num_classes=3", "comes from the data"),
        ("train {0}/classes --set topology_branch=of", "must be one of True, False"),
        ("train {0}/parts --network dgcnn --set transform=flase", "must be one of True, False"),
        ("train {0}/classes --network geomgcn --set encoder=n", "must be one of True, False"),
        ("train {0}/classes --network dgcnn --set k=2.5", "cannot be built"),
        ("train {0}/classes --set extent=1,2,3", "extent must be two"),
        ("train {0}/classes --set sigma=wide", "cannot be built"),
        ("train {0}/classes --data-option num_points=1k", "must be a whole number"),
        ("train {0}/scenes --data-option block_width=2m", "must be a number"),
        ("train {0}/scenes --data-option colors=of", "must be true or false"),
        ("train {0}/classes --data-option cache=1,2", "cache must be a folder's path"),
        ("train {0}/classes --data-option cache=a --cache b", "given twice"),
        ("evaluate {0}/classes-run --data-option source=a", "source is no data option"),
        ("train {0}/classes --recipe long", "paper or short"),
        ("train {0}/classes --precision half", "bfloat16"),
        ("train --resume absent", "no run to resume"),
        ("train --resume {0}/classes-run --epochs 9", "leave out the epochs"),
        ("evaluate {0}/classes-run {0}/scenes", "the task scenes"),
        ("evaluate {0}/classes-run --points 49", "a shape's 48"),
        ("evaluate {0}/scenes-run --points 9", "every point"),
        ("evaluate {0}/classes-run/metrics.jsonl", "not a gtsops checkpoint"),
        ("predict {0}/parts-run {0}/parts", "category must be one of"),
        ("predict {0}/classes-run absent.ply", "does not exist"),
        ("predict {0}/scenes-run {0}/scenes/test --output {0}/scenes/test", "is not empty"),
    ],
)
def test_bad_input(root, command, line, message):
    result = command(line.format(root))
    assert result.exit_code == 2
    assert message in result.output
    assert not os.listdir()  # noqa: PTH208


def test_a_scene_keeps_its_coordinates_and_order(root, tmp_path):
    scene = read_points(root / "scenes/test/scene.ply")
    points = np.concatenate([scene.points, np.full((1, 3), np.nan)])
    write_ply(tmp_path / "scene.ply", points)
    with pytest.warns(UserWarning, match="not finite"):
        (prediction,) = predict(root / "scenes-run", tmp_path / "scene.ply", tmp_path / "out")
    written = read_points(prediction.output)
    np.testing.assert_array_equal(written.points, points)
    accuracy = evaluate(root / "scenes-run").scores["accuracy"]
    assert (written.labels[:-1] == scene.labels).mean() == accuracy
    assert written.labels[-1] == -1
    legend = json.loads((tmp_path / "out/predictions.json").read_text())["classes"]
    assert written.colors[:-1].tolist() == [legend[label]["color"] for label in written.labels[:-1]]


def test_every_point_of_a_shape_gets_a_part_of_its_category(root, tmp_path):
    (prediction,) = predict(
        root / "parts-run", root / "parts/02773838/0.txt", tmp_path, category="Cap"
    )
    labels = read_points(prediction.output).labels
    assert len(labels) == 110
    assert set(labels) <= {6, 7}


def test_a_bad_file_does_not_stop_a_folder(root, command, tmp_path):
    (tmp_path / "in/deep").mkdir(parents=True)
    (tmp_path / "in/bad.xyz").touch()
    np.save("in/deep/a.npy", np.load(root / "classes/ball/train/0.npy"))
    np.savetxt("in/deep/a.xyz", np.load(root / "classes/ring/train/0.npy"))
    result = command(f"predict {root}/classes-run in")
    assert result.exit_code == 1
    for line in ("bad.xyz: the file is empty", "deep/a.npy.ply: ball", "deep/a.xyz.ply: ring"):
        assert line in result.output


def test_a_folder_is_searched_as_a_data_set_is(root, tmp_path, monkeypatch):
    source = tmp_path / "in"
    source.mkdir()
    (source / "loop").symlink_to(source)
    (source / "linked").symlink_to(root / "scenes/test")
    shutil.copy(root / "scenes/test/scene.ply", source / "license_plate.ply")
    for name in ("README.txt", "LICENSE.txt", "classes.txt", "a.las"):
        (source / name).write_text("no points")
    monkeypatch.setitem(sys.modules, "laspy", None)
    errors = []
    found = predict(root / "scenes-run", source, tmp_path / "out", on_error=errors.append)
    assert [prediction.source.name for prediction in found] == ["license_plate.ply", "scene.ply"]
    assert [type(error) for error in errors] == [ImportError]


def test_numpy_settings_give_checkpoints_that_open(root, tmp_path):
    recipe = Recipe((Stage(np.int64(1), np.float64(1e-3)),), weight_decay=np.float32(0))
    options = SMALL | {"batch_size": np.int64(4), "network_options": {"extent": np.ones(2)}}
    network, seed = np.str_("pinet"), np.int64(3)
    train(root / "classes", network=network, recipe=recipe, seed=seed, output=tmp_path, **options)
    assert load_checkpoint(tmp_path / "last.pt").seed == 3


def test_validation_data_without_labels_does_not_end_a_run(root, tmp_path):
    scene = write_scenes(tmp_path / "data") / "validation/scene.ply"
    write_ply(scene, read_points(scene).points, labels=np.full(501, -1))
    run = train(tmp_path / "data", recipe="short", epochs=1, output=tmp_path / "run", **SMALL)
    assert run.best["validation"] == {}


def test_a_split_that_is_drawn_anew_is_not_scored(root, tmp_path):
    data = tmp_path / "data"
    for name in ("ball", "ring"):
        shutil.copytree(root / "classes" / name / "train", data / name)
    run = train(data, network="pinet", epochs=1, output=tmp_path / "run", **SMALL).folder
    assert evaluate(run, data_options={"seed": 1, "num_points": 48}) == evaluate(run)
    defaults = {"seed": 0, "layout": "class-folders"}
    assert evaluate(run, split="validation", data_options=defaults).count == 2
    (tmp_path / "link").symlink_to(data)
    for source in (None, shutil.copytree(data, tmp_path / "copy")):
        with pytest.raises(ValueError, match="trained on: seed was 0 and is now 1"):
            evaluate(run, source, split="validation", data_options={"seed": 1})
    assert evaluate(run, root / "classes", split="validation", data_options={"seed": 1}).count == 2
    shutil.copy(root / "classes/ball/test/0.npy", data / "ball/new.npy")
    for source, split in ((None, "test"), (None, "validation"), (tmp_path / "link", "test")):
        with pytest.raises(ValueError, match="has 15 items and had 14"):
            evaluate(run, source, split=split)


def test_a_given_split_is_scored_whatever_becomes_of_the_others(root, tmp_path):
    data = write_scenes(tmp_path / "data")
    checkpoint = replace(load_checkpoint(root / "scenes-run"), data=str(data))
    with pytest.raises(ValueError, match="is among its training files"):
        evaluate(checkpoint, data / "train")
    shutil.copy(data / "train/scene.ply", data / "train/more.ply")
    assert evaluate(checkpoint, split="validation", data_options={"seed": 1}).count == 501


def test_a_scan_that_was_trained_on_is_no_test_scan(root, tmp_path):
    scans = tmp_path / "training_10_classes"
    scans.mkdir()
    scene = read_points(root / "scenes/test/scene.ply")
    for name in ("Lille2", "Paris"):
        write_ply(scans / f"{name}.ply", scene.points, labels=scene.labels + 1)
    run = train(scans, recipe="short", epochs=1, output=tmp_path / "run", **SMALL).folder
    assert evaluate(run, data_options={"test_scan": "Lille2"}).count == 501
    with pytest.raises(ValueError, match="test_scan was 'Lille2' and is now 'Paris'"):
        evaluate(run, data_options={"test_scan": "Paris"})


def test_the_cache_as_a_data_option_is_used_and_not_stored(root, command, tmp_path):
    line = f"train {root}/classes --network pinet --epochs 1 --output run"
    assert command(f"{line} --data-option num_points=48 --data-option cache=a").exit_code == 0
    assert command("evaluate run --data-option cache=b").exit_code == 0
    assert {path.parts[-4] for path in tmp_path.rglob("*.npz")} == {"a", "b"}
    assert load_checkpoint("run").data_options == {"num_points": 48}


def test_a_full_disk_ends_a_run_that_then_resumes(root, command, tmp_path):
    options = {"network": "pinet", "epochs": 1, **SMALL}
    whole = train(root / "classes", output="whole", **options).folder
    # There is room for weights, but not for the optimiser's state as well.
    with room_for(2 * (whole / "best.pt").stat().st_size):
        with pytest.raises(OSError, match=r"cannot write run/last\.pt: File too large") as error:
            train(root / "classes", output="run", **options)
        before = (tmp_path / "run/last.pt").read_bytes()
        result = command("train --resume run --device cpu")
    assert error.value.errno == errno.EFBIG
    assert (result.exit_code, result.stderr.count("\n")) == (2, 1)
    assert "cannot write run/last.pt" in result.stderr
    assert (tmp_path / "run/last.pt").read_bytes() == before
    assert not list(tmp_path.rglob(".partial-*"))
    resume("run", device="cpu")
    assert_same_run(load_checkpoint("run/last.pt"), load_checkpoint(whole / "last.pt"))


def test_a_full_disk_leaves_no_part_of_a_prediction(root, command, tmp_path):
    with room_for(300):
        result = command(f"predict {root}/scenes-run {root}/scenes/test --output out")
    assert "cannot write out/scene.ply.ply: File too large" in result.stderr
    assert not list(tmp_path.rglob("*.ply"))


def test_an_unfinished_run_says_how_to_finish_it(root, tmp_path):
    shutil.copy(root / "classes-run/last.pt", tmp_path)
    with pytest.raises(FileNotFoundError, match="gtsops train --resume"):
        evaluate(tmp_path)


def test_training_without_matplotlib_names_the_command(root, command, monkeypatch):
    monkeypatch.setattr(runs, "can_plot", lambda: False)
    line = f"train {root}/classes --network pinet --epochs 1 --data-option num_points=48"
    assert "pip install matplotlib" in command(line).output


def version_1():
    """Never edit this: files with this layout exist, and must go on opening."""
    weights = {}
    shapes = {0: (4, 1, 4, 4), 3: (16, 4, 3, 3), 6: (64, 16, 3, 3), 9: (128, 64, 3, 3)}
    layers = [("convolutions", i, shape) for i, shape in shapes.items()] + [("mlp", 0, (256, 512))]
    for group, i, shape in layers:
        weights[f"topology.{group}.{i}.weight"] = torch.zeros(shape)
        weights[f"topology.{group}.{i + 1}.num_batches_tracked"] = torch.tensor(1)
        for name in ("weight", "bias", "running_mean", "running_var"):
            weights[f"topology.{group}.{i + 1}.{name}"] = torch.ones(shape[0])
    weights |= {"to_logits.weight": torch.zeros(2, 256), "to_logits.bias": torch.tensor([0.0, 1])}
    scores = {"loss": 0.7, "accuracy": 0.5, "class_mean_accuracy": 0.5}
    return {
        "format": "gtsops-checkpoint",
        "version": 1,
        "task": "classify",
        "network": "pinet",
        "network_options": {"num_classes": 2, "extent": [0.5, 0.25], "sigma": 0.01},
        "class_names": ["ball", "ring"],
        "category_names": [],
        "parts_of_category": [],
        "preprocessing": {
            "task": "classify",
            "num_points": 48,
            "unit_ball": True,
            "block_width": 0.0,
            "colors": False,
        },
        "data": "/data/shapes",
        "data_options": {"num_points": 48},
        "train_size": 18,
        "recipe": {
            "stages": (
                {"epochs": 2, "learning_rate": 1e-3, "branches": None, "body_learning_rate": None},
            ),
            "optimizer": "adam",
            "schedule": "step",
            "weight_decay": 1e-5,
            "label_smoothing": 0.0,
            "batch_size": 4,
            "augmentation": {"scale": 1.0, "shift": 0.0, "jitter": 0.01},
        },
        "seed": 0,
        "precision": "float32",
        "stage": None,
        "weights": weights,
        "history": [
            {
                "epoch": 1,
                "stage": 1,
                "train_loss": 0.7,
                "learning_rate": 1e-3,
                "validation": scores,
                "seconds": 1.0,
            }
        ],
        "optimizer_state": None,
    }


def test_version_1_opens_scores_and_resumes(root, tmp_path):
    torch.save(version_1(), tmp_path / "last.pt")
    checkpoint = load_checkpoint(tmp_path / "last.pt")
    assert isinstance(checkpoint.build_network(), PINet)
    assert evaluate(checkpoint, root / "classes").per_class == {"ball": 0, "ring": 1}
    old, new = resume(tmp_path, root / "classes").history
    assert old.keys() == new.keys()


def test_version_1_is_what_is_written(root, tmp_path):
    torch.save(version_1(), tmp_path / "old.pt")
    load_checkpoint(tmp_path / "old.pt").save(tmp_path / "new.pt")
    assert torch.load(tmp_path / "new.pt") | {"weights": None} == version_1() | {"weights": None}
    state = torch.load(root / "classes-run/last.pt", weights_only=True)["optimizer_state"]
    assert state.keys() == {"optimizer", "scaler"}


def test_unusable_checkpoints_are_refused(tmp_path):
    path = tmp_path / "file.pt"
    for stored, message in (
        (version_1() | {"version": 1000}, "upgrade gtsops"),
        (version_1()["weights"], "not a gtsops checkpoint"),
        (version_1() | {"data": tmp_path}, "not a gtsops checkpoint"),  # needs unpickling
    ):
        torch.save(stored, path)
        with pytest.raises(ValueError, match=message):
            load_checkpoint(path)
    torch.save(version_1(), path)
    whole = path.read_bytes()
    middle = len(whole) // 2
    for damaged in (whole[:middle], whole[:middle] + b"\x07" + whole[middle + 1 :]):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match="damaged"):
            load_checkpoint(path)


def test_divergence_keeps_the_last_good_checkpoint(root, tmp_path):
    recipe = load_checkpoint(root / "classes-run").recipe
    recipe = replace(recipe, stages=(replace(recipe.stages[0], learning_rate=1e30),))
    with pytest.raises(FloatingPointError, match="epoch 1"):
        train(root / "classes", network="pinet", recipe=recipe, output=tmp_path, **SMALL)
    assert load_checkpoint(tmp_path / "last.pt").history == []


def test_settings_replace_those_of_the_recipe(root, tmp_path):
    settings = {"learning_rate": 0.02, "weight_decay": 0.003, "label_smoothing": 0.25}
    run = train(
        root / "classes", network="pinet", epochs=1, output=tmp_path / "run", **SMALL, **settings
    )
    checkpoint = load_checkpoint(run.folder / "last.pt")
    (group,) = checkpoint.optimizer_state["optimizer"]["param_groups"]
    assert (group["initial_lr"], group["weight_decay"]) == (0.02, 0.003)
    assert checkpoint.recipe.label_smoothing == 0.25
    for name in settings:
        with pytest.raises(ValueError, match=name.replace("_", " ")):
            train(root / "classes", output=tmp_path / name, **SMALL, **{name: float("nan")})
