"""Loading the kernels, choosing their level, and saying what was built."""

import importlib.util
import os
import sys

import pytest
import torch
from processes import run_python

import gtsops
from gtsops import _backend, _batches

GPU = torch.device("cuda", 0)


def import_backend_afresh():
    spec = importlib.util.spec_from_file_location("fresh_backend", _backend.__file__)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def test_build_info(device):
    info = gtsops.build_info()
    assert info["version"] == gtsops.__version__
    assert info["cpu_levels"][0] == "baseline"
    assert info["cpu"] == (os.environ.get("GTSOPS_CPU") or info["cpu_levels"][-1])
    assert bool(info["cuda_archs"]) == (info["cuda_toolkit"] is not None)
    assert info["cuda_archs"] or device.name != "cuda"


@pytest.mark.parametrize("level", gtsops.build_info()["cpu_levels"])
def test_the_environment_chooses_the_level(level, monkeypatch):
    monkeypatch.setenv("GTSOPS_CPU", level)
    assert import_backend_afresh().build_info()["cpu"] == level


def test_an_unknown_level_lists_the_known_ones(monkeypatch):
    monkeypatch.setenv("GTSOPS_CPU", "avx1024")
    with pytest.raises(ValueError, match=r"GTSOPS_CPU must be one of baseline.*got 'avx1024'"):
        import_backend_afresh()


def test_a_missing_binary_gives_the_remedy(monkeypatch):
    monkeypatch.setitem(sys.modules, "gtsops._core", None)
    with pytest.raises(ImportError, match=r"no compiled kernels.*pip install -e \."):
        import_backend_afresh()


def test_a_cuda_tensor_on_a_build_without_cuda_says_how_to_rebuild(monkeypatch):
    monkeypatch.setattr(_backend.core, "cuda_archs", "")
    with pytest.raises(RuntimeError, match=r"built without CUDA.*GTSOPS_CUDA=1 pip install"):
        _backend.launch("knn", GPU)


def test_other_accelerators_are_refused():
    with pytest.raises(RuntimeError, match="CPU and on NVIDIA GPUs; got a tensor on mps"):
        _backend.launch("knn", torch.device("mps"))


def test_lengths_on_the_host_cannot_be_captured(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_current_stream_capturing", lambda: True)
    lengths = torch.tensor([2, 3])
    with pytest.raises(ValueError, match="must be tensors on cuda:0 during"):
        _batches.batch_of((5,), lengths, GPU)
    with pytest.raises(ValueError, match="must be tensors on cuda:0 during"):
        _batches.checked_lengths(lengths, (5,), GPU)


def test_a_cloud_too_large_to_number_is_refused():
    faces = torch.zeros(0, 3, dtype=torch.int64)
    with pytest.raises(ValueError, match=f"may have .* points; got {2**31}"):
        gtsops.ring_neighbors(faces, 2**31, 0)


def test_importing_needs_only_torch_and_numpy():
    process = run_python("""
        import sys
        sys.modules.update(dict.fromkeys(["scipy", "trimesh", "typer", "rich"]))
        import gtsops
        assert not {"gtsops.io", "gtsops.nn", "gtsops.reference"} & set(sys.modules)
        assert all(hasattr(gtsops, name) for name in gtsops.__all__)
        assert not hasattr(gtsops, "missing")
    """)
    assert process.returncode == 0, process.stderr
