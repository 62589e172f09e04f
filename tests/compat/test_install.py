import importlib
import sys
from types import ModuleType

import pytest
from availability import import_pyg
from processes import run_python

from gtsops import compat
from gtsops.compat._install import _ALIASES


@pytest.fixture
def fresh_imports(monkeypatch):
    """None of the libraries is imported, and afterwards all is as it was."""
    for name in (name for aliases in _ALIASES.values() for name in aliases):
        monkeypatch.setitem(sys.modules, name, None)
        del sys.modules[name]


@pytest.mark.parametrize(
    ("library", "statement", "expected"),
    [
        ("pointops", "import pointops; found = pointops.knn_query", compat.pointops.knn_query),
        ("torch_cluster", "from torch_cluster import fps as found", compat.torch_cluster.fps),
        (
            "pytorch3d",
            "from pytorch3d.ops.ball_query import ball_query as found",
            compat.pytorch3d.ball_query,
        ),
        (
            "pytorch3d",
            "import pytorch3d.loss.chamfer; found = pytorch3d.loss.chamfer.chamfer_distance",
            compat.pytorch3d.chamfer_distance,
        ),
        (
            "pointnet2",
            "from pointnet2_ops import pointnet2_utils; found = pointnet2_utils.three_nn",
            compat.pointnet2.three_nn,
        ),
        (
            "pointnet2",
            "from pointnet2_ops.pointnet2_modules import PointnetSAModule as found",
            compat.pointnet2.PointnetSAModule,
        ),
        (
            "pointnet2_pytorch",
            "from models.pointnet2_utils import index_points as found",
            compat.pointnet2_pytorch.index_points,
        ),
    ],
)
def test_unedited_imports_find_the_adapter(fresh_imports, library, statement, expected):
    compat.install(library)
    compat.install(library)
    scope = {}
    exec(statement, scope)
    assert scope["found"] is expected


def test_a_library_already_imported_is_never_half_replaced(fresh_imports):
    sys.modules["torch_cluster"] = ModuleType("torch_cluster")
    with pytest.raises(RuntimeError, match="torch_cluster is already imported"):
        compat.install("pointops", "torch_cluster")
    assert "pointops" not in sys.modules


def test_unknown_names_are_refused():
    for names in ([], ["pointops", "faiss"]):
        with pytest.raises(ValueError, match="install takes one or more of pointnet2"):
            compat.install(*names)


def test_a_pyg_that_cannot_be_imported_is_no_obstacle(fresh_imports, monkeypatch, tmp_path):
    (tmp_path / "torch_geometric.py").write_text("raise AttributeError('made for another torch')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "torch_geometric", raising=False)
    compat.install("torch_scatter")
    assert importlib.import_module("torch_scatter") is compat.torch_scatter


def test_pyg_beside_the_aliases_and_another_definition_of_its_operators():
    import_pyg()
    process = run_python("""
        import torch
        from gtsops import compat

        # As pyg-lib does when PyG imports it.
        library = torch.library.Library("pyg", "FRAGMENT")
        library.define("knn(Tensor x) -> Tensor")
        compat.install("torch_scatter")
        compat.pyg.enable()

        import torch_geometric
        from torch_scatter import segment_csr

        x = torch.rand(8, 3)
        print(torch_geometric.nn.knn_graph(x, 2).shape[1], len(torch_geometric.nn.fps(x)))
        print(torch_geometric.typing.torch_scatter is compat.torch_scatter)
    """)
    assert process.stdout.split() == ["16", "4", "False"], process.stderr
