"""Each page's Python examples run, in order, and its links and commands lead somewhere."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import torch
import typer
from processes import run_python

from gtsops.cli import app
from gtsops.io import write_ply

CHECKOUT = Path(__file__).parents[1]
PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]
TETRAHEDRON = "OFF\n4 4 0\n0 0 0\n1 0 0\n0 1 0\n0 0 1\n3 0 2 1\n3 0 1 3\n3 0 3 2\n3 1 2 3\n"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def each_page_with(language):
    pages = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.stem)


@pytest.fixture
def users_folder(tmp_path, monkeypatch):
    """With small stand-ins for the files that the examples name."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GTSOPS_CACHE", str(tmp_path / "cache"))
    write_ply("scan.ply", np.random.default_rng(0).random((50, 3)))
    Path("bunny.off").write_text(TETRAHEDRON)
    return tmp_path


@each_page_with("python")
def test_the_examples_run(page, users_folder):
    code = "\n".join(blocks(page, "python"))
    if "compat.install" in code:  # It changes what the whole process imports.
        finished = run_python(code)
        assert finished.returncode == 0, finished.stderr
    else:
        exec(compile(code, page.name, "exec"), {"model": torch.nn.Linear(1, 1)})


@each_page_with("sh")
def test_the_commands_have_those_options(page):
    commands = typer.main.get_command(app).commands
    for line in re.findall(r"(?:^|&& |-m )gtsops (.*)", "".join(blocks(page, "sh")), re.MULTILINE):
        name, *words = shlex.split(line, comments=True)
        known = {option for parameter in commands[name].params for option in parameter.opts}
        assert {word for word in words if word.startswith("--")} <= known, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings}
