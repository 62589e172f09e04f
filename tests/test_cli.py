import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

import gtsops
from gtsops.benchmarks.cases import CASES, HEADLINES
from gtsops.benchmarks.wide import CASES as WIDE_CASES
from gtsops.cli import app


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    threads = torch.get_num_threads()
    yield lambda line: CliRunner(env={"COLUMNS": "80"}).invoke(app, line, catch_exceptions=False)
    torch.set_num_threads(threads)


def test_bench_checks_prints_and_saves_every_case(run, tmp_path):
    result = run("bench --all --tiny --threads 1 --json new/figures.json")
    assert result.exit_code == 0, result.output
    assert "…" not in result.output, "a cell is cut short at 80 columns"
    figures = json.loads((tmp_path / "new/figures.json").read_text())
    assert figures["threads"] == 1
    assert figures["versions"]["torch"] == torch.__version__
    assert figures["hardware"]["cpu"]
    assert [case["name"] for case in figures["cases"]] == list(CASES)
    assert set(HEADLINES) < set(CASES)
    for case in figures["cases"]:
        assert f"{case['name']}: " in result.output
        if any(c["kind"] == "pytorch" for c in case["contenders"]):
            assert case["speedup"]["pytorch"] > 0
        assert [c["problem"] for c in case["contenders"] if c["status"] != "ok"] == []


def test_the_wide_suite_checks_every_case(run, tmp_path):
    result = run("bench --suite wide --tiny --threads 1 --seed 3 --json figures.json")
    assert result.exit_code == 0, result.output
    cases = json.loads((tmp_path / "figures.json").read_text())["cases"]
    assert [case["name"] for case in cases] == list(WIDE_CASES)
    compared = sum(case["lead"] is not None for case in cases)  # A few have only optional rivals.
    assert compared > 0.9 * len(cases)
    assert f"Geometric mean of {compared} speed-ups" in result.output
    plain = [c for case in cases for c in case["contenders"] if c["kind"] == "pytorch"]
    assert [c["problem"] for c in plain if c["status"] != "ok"] == []


def spoil_neighbors(result):
    return result._replace(index=result.index.flip(-1))


@pytest.mark.parametrize(
    ("case", "operator", "spoil"),
    [
        ("knn-large", "knn", spoil_neighbors),
        ("log-polar-small", "log_polar_neighbors", spoil_neighbors),
        ("radius-nearest", "radius_neighbors", spoil_neighbors),
        ("farthest-small", "farthest_points", lambda index: index.flip(-1)),
        ("reduce", "neighbor_reduce", lambda output: output * 1.001),
        ("rings", "ring_neighbors", lambda index: index.flip(-1)),
        ("geoconv", "geoconv_aggregate", lambda output: output * 1.001),
        ("geoconv", "geoconv_aggregate", lambda output: 2 * output - output.detach()),
    ],
    ids=[
        "knn",
        "log-polar",
        "radius",
        "farthest",
        "reduce",
        "rings",
        "geoconv output",
        "geoconv gradient",
    ],
)
def test_a_wrong_result_fails_the_run(run, monkeypatch, case, operator, spoil):
    right = getattr(gtsops, operator)
    monkeypatch.setattr(gtsops, operator, lambda *args, **kwargs: spoil(right(*args, **kwargs)))
    result = run(f"bench --tiny --only {case}")
    assert result.exit_code == 1
    assert "WRONG" in result.output
    assert f"failed in: {case}" in result.output


def test_bench_names_its_inputs(run):
    np.save("clouds.npy", np.random.default_rng(0).random((4, 200, 3)))
    result = run("bench --tiny --data clouds.npy --only knn-small --only rings")
    assert result.exit_code == 0, result.output
    assert "Input: 2 clouds from clouds.npy" in result.output
    assert "Input: generated surfaces (the data has no mesh)" in result.output
    assert "geoconv" not in result.output


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--only nothing", "the cases are knn-small"),
        ("--suite narrow", "expected main or wide"),
        ("--suite wide --data empty.xyz", "generates all its inputs"),
        ("--device tpu", "expected cpu, cuda"),
        ("--device cuda:99", "cuda:99 is not there"),
        ("--data absent.ply", "absent.ply"),
        ("--data empty.xyz", "empty.xyz: the file is empty"),
        ("--json empty.xyz/figures.json", "--json"),
    ],
)
def test_bad_options(run, tmp_path, options, message):
    (tmp_path / "empty.xyz").touch()
    result = run(f"bench --tiny {options}")
    assert result.exit_code == 2
    assert message in result.output


def test_info(run):
    result = run("info")
    assert result.exit_code == 0
    build = gtsops.build_info()
    for fact in (build["version"], build["cpu"], build["compiler"], torch.__version__):
        assert fact in result.output


def test_help_loads_no_benchmarks_or_readers(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "gtsops", "--help"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "bench" in result.stdout
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert not imported & {"gtsops.benchmarks", "gtsops.io", "scipy", "trimesh"}
