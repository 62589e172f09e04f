"""`gtsops show`."""

import itertools
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from gtsops._optional import require
from gtsops.cli.messages import blaming
from gtsops.cli.options import Category, Device

_FORMATS = (".png", ".jpg", ".jpeg", ".pdf", ".svg")


class View(str, Enum):
    NEIGHBORS = "neighbors"
    MESH = "mesh"
    PERSISTENCE = "persistence"
    LABELS = "labels"


class Kind(str, Enum):
    KNN = "knn"
    LOG_POLAR = "log-polar"
    MESH = "mesh"
    ADAPTIVE = "adaptive"
    RADIUS = "radius"


class Axis(str, Enum):
    X = "x"
    Y = "y"
    Z = "z"


def show(
    file: Annotated[Path, typer.Argument(help="A cloud or mesh.")],
    view: Annotated[
        View | None,
        typer.Option(
            metavar="NAME",
            help="neighbors, mesh, persistence or labels.",
            show_default="labels or mesh, if the file has them",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(help="A PNG, JPEG, PDF or SVG file.", show_default="a new NAME-VIEW.png"),
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the picture if it exists.")
    ] = False,
    kinds: Annotated[
        list[Kind] | None,
        typer.Option(
            "--neighbors",
            metavar="KIND",
            help="knn, log-polar, mesh, adaptive or radius; may be repeated.",
            show_default="the first three",
        ),
    ] = None,
    k: Annotated[
        int | None, typer.Option("--k", "-k", min=1, max=256, help="Neighbours.", show_default="20")
    ] = None,
    radius: Annotated[
        float | None, typer.Option(help="For radius neighbours, in the file's units.")
    ] = None,
    centre: Annotated[
        int | None,
        typer.Option(
            "--center",
            min=0,
            metavar="ROW",
            help="The point whose neighbours are drawn, from 0.",
            show_default="one that faces you",
        ),
    ] = None,
    points: Annotated[
        int | None,
        typer.Option(
            min=3,
            help="The most points to mesh, or to take a diagram of.",
            show_default="30,000 and 1,024",
        ),
    ] = None,
    checkpoint: Annotated[
        Path | None, typer.Option(help="Label with this checkpoint, or with a run's best one.")
    ] = None,
    category: Category = None,
    device: Device = None,
    up: Annotated[Axis, typer.Option(help="The axis that points up.")] = Axis.Z,
    azimuth: Annotated[float, typer.Option(help="Degrees around that axis.")] = 30,
    elevation: Annotated[
        float | None,
        typer.Option(min=-90, max=90, help="Degrees above level.", show_default="by the shape"),
    ] = None,
) -> None:
    """Save a picture of a cloud's neighbourhoods, mesh, persistence or labels."""
    # The options that only some views take, and those views.
    given = {
        "--neighbors": (kinds or None, [View.NEIGHBORS]),
        "--k": (k, [View.NEIGHBORS]),
        "--radius": (radius, [View.NEIGHBORS]),
        "--center": (centre, [View.NEIGHBORS]),
        "--checkpoint": (checkpoint, [View.LABELS]),
        "--points": (points, [View.MESH, View.PERSISTENCE]),
    }
    with blaming():
        view = _choose_view(view, {o: views for o, (v, views) in given.items() if v is not None})
        if checkpoint is None and (category or device):
            raise ValueError("--category and --device go with --checkpoint")
        names = _kind_names(kinds or [], radius)
        if output is not None:
            _check_output(output, overwrite)
        require("matplotlib", "gtsops show")

        from gtsops.io import read_points
        from gtsops.plots import figures, labels, mesh, neighborhoods, persistence
        from gtsops.plots.camera import Camera
        from gtsops.plots.clouds import Cloud

        camera = Camera(up.value, azimuth, elevation)
        data = read_points(file)
        cloud = Cloud.of(file.name, data)
        usual = View.NEIGHBORS if data.faces is None else View.MESH
        view = view or (usual if data.labels is None else View.LABELS)
        match view:
            case View.NEIGHBORS:
                figure = neighborhoods.plot_neighborhoods(
                    cloud, camera, names, k or 20, radius, centre
                )
            case View.MESH:
                figure = mesh.plot_mesh(cloud, camera, points or mesh.MESH_POINTS)
            case View.PERSISTENCE:
                figure = persistence.plot_persistence(
                    cloud, camera, points or persistence.DIAGRAM_POINTS
                )
            case View.LABELS:
                from gtsops.models.training.legends import predicted_labels, stored_labels

                if checkpoint is None:
                    found = stored_labels(file, data)
                else:
                    found = predicted_labels(file, data, checkpoint, category, device)
                figure = labels.plot_labels(cloud, camera, *found)
        output = output or _default_output(f"{file.stem}-{view.value}", overwrite)
        output.parent.mkdir(parents=True, exist_ok=True)
        figures.save_figure(figure, output)
    typer.echo(output)


def _choose_view(chosen: View | None, given: dict[str, list[View]]) -> View | None:
    """An option that one view alone takes chooses it."""
    view = chosen or next((views[0] for views in given.values() if len(views) == 1), None)
    for option, views in given.items():
        if view not in views:
            raise ValueError(f"{option} goes with --view {' or '.join(v.value for v in views)}")
    return view


def _kind_names(kinds: list[Kind], radius: float | None) -> list[str]:
    if radius is not None:
        kinds = [*kinds, Kind.RADIUS]
    elif Kind.RADIUS in kinds:
        raise ValueError("--neighbors radius needs --radius")
    return [kind.value for kind in dict.fromkeys(kinds or (Kind.KNN, Kind.LOG_POLAR, Kind.MESH))]


def _check_output(output: Path, overwrite: bool) -> None:
    if output.is_dir() or output.suffix.lower() not in _FORMATS:
        raise ValueError(
            f"--output must be a file that ends in {', '.join(_FORMATS)}; got {output}"
        )
    if output.exists() and not overwrite:
        raise FileExistsError(f"{output} exists; name another file, or add --overwrite")


def _default_output(stem: str, overwrite: bool) -> Path:
    paths = (Path(f"{stem}-{n}.png" if n > 1 else f"{stem}.png") for n in itertools.count(1))
    return next(path for path in paths if overwrite or not path.exists())
