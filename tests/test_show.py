"""`gtsops show`: what is drawn, and where it is saved."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from training_data import MAP_ORIGIN, SMALL, write_scenes
from typer.testing import CliRunner

import gtsops
from gtsops.cli import app
from gtsops.io import write_ply
from gtsops.models import predict, train
from gtsops.models.training import run_files

figures = pytest.importorskip("gtsops.plots.figures", exc_type=ImportError)

SPHERE = np.random.default_rng(0).normal(size=(300, 3))
SPHERE /= np.linalg.norm(SPHERE, axis=1, keepdims=True)
SQUARE = "OFF\n4 2 0\n0 0 0\n1 0 0\n1 1 0\n0 1 0\n3 0 1 2\n3 0 2 3\n"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("ball.npy", SPHERE + MAP_ORIGIN)
    return lambda line: CliRunner().invoke(app, f"show {line}", catch_exceptions=False)


@pytest.fixture
def draw(run, monkeypatch):
    """Gives the figure, which is not rendered."""
    drawn = []
    monkeypatch.setattr(figures, "save_figure", lambda figure, path: drawn.append(figure))

    def draw(line):
        result = run(line)
        assert result.exit_code == 0, result.output
        return drawn.pop()

    return draw


def legend(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


def test_nothing_is_overwritten_unasked(run):
    Path("a.off").write_text(SQUARE)
    assert [run("a.off").stdout for _ in range(2)] == ["a-mesh.png\n", "a-mesh-2.png\n"]
    assert Path("a-mesh.png").read_bytes().startswith(b"\x89PNG")
    Path("mine.PDF").write_text("mine")
    assert "add --overwrite" in run("a.off --output mine.PDF").stderr
    assert Path("mine.PDF").read_text() == "mine"
    assert run("a.off --output mine.PDF --overwrite").exit_code == 0
    assert Path("mine.PDF").read_bytes().startswith(b"%PDF")


def test_neighbours_are_the_operators_on_the_whole_cloud(draw):
    """Along scan lines, log-polar selection walks past the first 2,048 points."""
    points = np.random.default_rng(0).random((2500, 3)) * [1, 1e-4, 1e-4]
    points[-20:] += SPHERE[:20] * 3
    np.save("line.npy", np.vstack([[np.nan] * 3, points + MAP_ORIGIN]))
    figure = draw("line.npy --center 8 -k 64 --neighbors knn --neighbors log-polar --radius 0.002")
    points = torch.from_numpy(points)
    expected = (
        gtsops.knn(points, 64, include_self=False),
        gtsops.log_polar_neighbors(points, 64),
        gtsops.radius_neighbors(points, 0.002, 64, include_self=False),
    )
    assert ((points - points[7]).square().sum(1) < expected[1].sq_distance[7].max()).sum() > 2048
    assert figure.get_suptitle() == "line.npy: neighbours of point 8"
    assert "1 not finite" in figure.get_supxlabel()
    for axes, (index, sq_distance) in zip(figure.axes[1:], expected, strict=True):
        found = sq_distance[7][index[7] >= 0]
        assert axes.get_xlabel() == f"{len(found)} within {found.max().sqrt():.3g}"
        assert len(axes.collections[1].get_segments()) == len(found)


def test_a_cloud_in_map_coordinates_is_meshed_whole(draw):
    assert draw("ball.npy --view mesh").get_supxlabel() == "300 points; 596 faces"
    assert (
        "100 farthest points; 196 faces"
        in draw("ball.npy --view mesh --points 100").get_supxlabel()
    )


def test_a_circle_has_one_loop_in_the_files_units(draw):
    angles = np.arange(60) * np.pi / 30
    np.save("circle.npy", 50 * np.c_[np.cos(angles), np.sin(angles), 0 * angles] + MAP_ORIGIN)
    _, diagram, image, _ = draw("circle.npy --view persistence").axes
    birth, death = 100 * np.sin(np.pi / 60), 50 * np.sqrt(3)
    assert_allclose(diagram.collections[1].get_offsets(), [[birth, death]], rtol=1e-6)
    pixels, top = image.images[0].get_array(), image.get_xlim()[1]
    peak = np.add(np.unravel_index(pixels.argmax(), pixels.shape), 0.5) * top / len(pixels)
    assert_allclose(peak, [death - birth, birth], atol=top / len(pixels))


def test_a_stray_point_does_not_shrink_the_rest(draw):
    np.save("stray.npy", np.vstack([SPHERE + MAP_ORIGIN, [0, 0, 0]]))
    figure = draw("stray.npy")
    assert np.ptp(figure.axes[0].get_xlim()) < 3
    assert "1 far outside" in figure.get_supxlabel()


@pytest.mark.parametrize("up", "xyz")
def test_the_up_axis_points_up(up):
    from gtsops.plots.camera import Camera

    view = Camera(up, elevation=0).project(np.eye(3))
    assert_allclose(view["xyz".index(up)], [0, 1, 0], atol=1e-12)
    assert np.linalg.det(view) == pytest.approx(1), "the picture is mirrored"


def test_names_stay_text(run):
    Path("classes.txt").write_text("2 _low\n6 $\\bad$ <b>\n")
    write_ply("$^$.ply", SPHERE[:4], labels=[2, 2, 6, -1])
    with pytest.importorskip("matplotlib").rc_context({"svg.fonttype": "none"}):
        assert run("'$^$.ply' --output a.svg").exit_code == 0
    picture = Path("a.svg").read_text()
    for text in ("$^$.ply: its own labels", "_low (2)", r"$\bad$ &lt;b&gt; (1)", "unlabelled (1)"):
        assert f">{text}<" in picture


def test_a_checkpoint_and_its_prediction_give_one_picture(draw, tmp_path, monkeypatch):
    monkeypatch.setattr(run_files, "can_plot", lambda: False)
    data = write_scenes(tmp_path / "data")
    (data / "classes.txt").write_text("1 roof\n0 ground\n")
    train(data, recipe="short", epochs=2, output="run", **SMALL)
    (prediction,) = predict("run", data / "test", "out", device="cpu")
    shutil.move("out", "moved")
    direct = draw("data/test/scene.ply --checkpoint run --device cpu")
    stored = draw("moved/scene.ply.ply")
    for figure in (direct, stored):
        assert "model-labelled" in figure.get_suptitle()
        assert set(legend(figure)) == {f"{name} ({n})" for name, n in prediction.counts.items()}
    assert_array_equal(*(f.axes[0].collections[0].get_facecolors() for f in (direct, stored)))
    shutil.copy("data/test/scene.ply", "moved/other.ply")
    assert "model-labelled" not in draw("moved/other.ply").get_suptitle()


@pytest.mark.parametrize("view", ["neighbors", "persistence"])
@pytest.mark.parametrize("rows", ["1 2 3", "1 2 3\n" * 3, "0 0 0\n1 0 0\n2 0 0"], ids=len)
@pytest.mark.filterwarnings("error")
def test_degenerate_clouds_are_drawn(draw, view, rows):
    Path("a.xyz").write_text(rows)
    assert np.ptp(draw(f"a.xyz --view {view}").axes[0].get_ylim()) > 0


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("absent.ply", "absent.ply"),
        (".", "is a folder"),
        ("nan.xyz", "nan.xyz has no finite points"),
        ("line.xyz --view mesh", "line.xyz gives no surface"),
        ("ball.npy --view labels", "has no labels"),
        ("ball.npy --center 300", "no finite point 300"),
        ("ball.npy --view mesh -k 3", "--k goes with --view neighbors"),
        ("ball.npy --points 9", "--points goes with --view mesh or persistence"),
        ("ball.npy --category Cap", "go with --checkpoint"),
        ("ball.npy --neighbors radius", "needs --radius"),
        ("ball.npy --radius -1", "radius"),
        ("ball.npy --azimuth nan", "must be finite"),
        ("ball.npy --output ball.npy --overwrite", "ends in .png"),
        ("ball.npy --checkpoint ball.npy", "not a gtsops checkpoint"),
    ],
)
def test_bad_input(run, tmp_path, line, message):
    Path("nan.xyz").write_text("nan nan nan")
    Path("line.xyz").write_text("0 0 0\n1 0 0\n2 0 0")
    result = run(line)
    assert result.exit_code == 2
    assert message in result.stderr
    assert not list(tmp_path.glob("*.png"))


def test_without_matplotlib_the_error_names_the_command(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert "run `pip install matplotlib`" in run("ball.npy").stderr
