"""Meshes and diagrams, and the cache that keeps them."""

import hashlib
import struct
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from full_disk import room_for
from processes import run_python

import gtsops
from gtsops.models.data import collate, topology, with_topology


def clouds(count, size=40):
    points = torch.randn(count, size, 3, generator=torch.Generator().manual_seed(0))
    return [{"points": cloud} for cloud in points]


def attach(items, cache):
    return with_topology(items, faces=True, diagrams=True, cache=cache)


def assert_computed(dataset):
    for item in dataset:
        faces = gtsops.reconstruct_surface(item["points"])
        diagram = gtsops.persistence_diagram(item["points"])
        torch.testing.assert_close(
            (item["faces"], item["diagrams"]), (faces, diagram), rtol=0, atol=0
        )


def forbid_computing(monkeypatch):
    monkeypatch.delattr(topology, "reconstruct_surface")
    monkeypatch.delattr(topology, "persistence_diagram")


@pytest.mark.parametrize("size", [1, 40, 300])
def test_results_are_the_operators_and_are_found_by_content(tmp_path, monkeypatch, size):
    items = clouds(4, size)
    assert_computed(attach(items[:3], tmp_path))
    assert_computed(attach(items[1:], tmp_path))
    assert sum(len(np.load(pack)["keys"]) for pack in tmp_path.rglob("*.npz")) == 2 * 4
    forbid_computing(monkeypatch)
    assert_computed(attach(items[::-1] * 2, tmp_path))


def test_only_what_is_asked_for_goes_to_the_default_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("GTSOPS_CACHE", str(tmp_path))
    assert with_topology(clouds(1), faces=False, diagrams=False)[0].keys() == {"points"}
    assert with_topology(clouds(1), faces=False, diagrams=True)[0].keys() == {"points", "diagrams"}
    assert [path.name for path in (tmp_path / "v1").iterdir()] == ["diagrams-rips-h1-1"]


def test_batches_are_padded(tmp_path):
    items = list(attach([*clouds(1), {"points": torch.zeros(40, 3)}], tmp_path))
    batch = collate(items)
    assert torch.equal(batch["faces"][0], items[0]["faces"])
    assert batch["faces"][1].unique().tolist() == [-1]
    assert torch.equal(batch["diagrams"][0], items[0]["diagrams"])
    assert batch["diagrams"][1].isnan().all()


def test_version_1_opens(tmp_path, monkeypatch):
    """Written as docs/data.md describes it. Every release must pass this unchanged."""
    key = hashlib.sha256(b"float32 3 3\n" + struct.pack("<9f", *range(9))).digest()[:16]
    keys = np.frombuffer(bytes(16) + key, np.uint8).reshape(2, 16)
    stored = {
        "faces-advancing-front-1": np.uint8([[0, 0, 0], [2, 1, 0]]),
        "diagrams-rips-h1-1": np.float32([[0, 0], [0.25, 0.5]]),
    }
    for recipe, rows in stored.items():
        (tmp_path / "v1" / recipe).mkdir(parents=True)
        np.savez(tmp_path / "v1" / recipe / "pack.npz", keys=keys, counts=[1, 1], rows=rows)
    forbid_computing(monkeypatch)
    (item,) = attach([{"points": torch.arange(9.0).reshape(3, 3)}], tmp_path)
    assert item["faces"].tolist() == [[2, 1, 0]]
    assert item["diagrams"].tolist() == [[0.25, 0.5]]


@pytest.mark.parametrize("damage", ["empty", "cut", "flipped", "directory"])
def test_a_damaged_pack_is_computed_again(tmp_path, monkeypatch, damage):
    attach(clouds(8), tmp_path)
    (pack,) = tmp_path.glob("v1/faces*/*.npz")
    content = bytearray(pack.read_bytes())
    # In the directory, this is the flag for encryption.
    content[content.rindex(b"PK\1\2") + 8 if damage == "directory" else len(content) // 2] ^= 1
    pack.write_bytes({"empty": b"", "cut": content[:-30]}.get(damage, content))
    (pack.parent / ".partial-0.npz").write_bytes(b"left by a killed process")
    with pytest.warns(UserWarning, match=f"{pack.name} is damaged") as caught:
        assert_computed(attach(clouds(8), tmp_path))
    assert len(caught) == 1
    forbid_computing(monkeypatch)
    assert_computed(attach(clouds(8), tmp_path))


def test_a_full_disk_leaves_the_packs_that_there_were(tmp_path):
    attach(clouds(2), tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.glob("v1/*/*")}
    with room_for(1000), pytest.raises(OSError, match=r"cannot write .*\.npz: File too large"):
        attach(clouds(20), tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.glob("v1/*/*")} == before
    assert_computed(attach(clouds(20), tmp_path))


def test_two_processes_fill_one_cache(tmp_path, monkeypatch):
    items = clouds(600, size=8)
    torch.save(items, tmp_path / "items.pt")
    code = """
        import pathlib, sys, time, torch
        from gtsops.models.data import with_topology

        folder = pathlib.Path(sys.argv[1])
        items = torch.load(folder / "items.pt")
        torch.set_num_threads(1)
        (folder / f"{sys.argv[2]}.ready").touch()
        while len(list(folder.glob("*.ready"))) < 2:
            time.sleep(0.002)
        with_topology(items, faces=True, diagrams=True, cache=folder)
    """
    with ThreadPoolExecutor(2) as pool:
        finished = list(pool.map(lambda name: run_python(code, str(tmp_path), name), "ab"))
    assert [(process.returncode, process.stderr) for process in finished] == [(0, "")] * 2
    assert not list(tmp_path.rglob(".*"))
    forbid_computing(monkeypatch)
    assert_computed(list(attach(items, tmp_path))[::25])
