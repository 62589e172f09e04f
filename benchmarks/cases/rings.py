"""Mesh rings against SciPy's sparse products and PyTorch's sorts."""

from functools import partial

import numpy as np
import torch
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra
from torch import Tensor

import gtsops
from gtsops import reference
from gtsops.benchmarks.baselines.rings import rings_scipy, rings_torch
from gtsops.benchmarks.case import Case, CaseTable, Contender, Kind
from gtsops.benchmarks.checks import require_distinct, require_equal, sampled_rows
from gtsops.benchmarks.inputs import Mesh
from gtsops.io.point_data import Array

_SEED = 0


class RingCheck:
    def __init__(self, faces: Tensor, count: int, k: int) -> None:
        faces = faces.cpu()
        self._twin = reference.ring_neighbors(faces, count, k, seed=_SEED)
        self._rows = sampled_rows(count, count)
        sides = faces.flatten().int().numpy(), faces.roll(1, 1).flatten().int().numpy()
        graph = csr_array((np.ones(faces.numel()), sides), shape=(count, count))
        hops = dijkstra(graph, directed=False, indices=self._rows.numpy(), unweighted=True, limit=k)
        # The extra column is where padding, index -1, lands.
        self._hops = torch.nn.functional.pad(torch.from_numpy(hops), (0, 1), value=-1)

    def exact(self, index: Tensor) -> None:
        require_equal(index, self._twin, "indices")

    def up_to_choice(self, index: Tensor | Array) -> None:
        """Any subset of the last ring will do, so each slot need only be in the twin's ring."""
        found = torch.as_tensor(index).cpu()
        require_distinct(found)
        require_equal(self._ring_numbers(found), self._ring_numbers(self._twin), "ring numbers")

    def _ring_numbers(self, index: Tensor) -> Tensor:
        return self._hops[torch.arange(len(self._rows))[:, None], index[self._rows]]


def _case(mesh: Mesh, k: int) -> Case:
    faces, count, source = mesh
    check = RingCheck(faces, count, k)
    ours = partial(gtsops.ring_neighbors, faces, count, k, seed=_SEED)
    by_sorts = partial(rings_torch, faces, count, k)
    by_products = partial(rings_scipy, faces.cpu().numpy(), count, k)
    contenders = [
        Contender("gtsops", Kind.OURS, ours, check.exact),
        Contender("PyTorch sorted pairs", Kind.PYTORCH, by_sorts, check.up_to_choice),
        Contender("SciPy sparse", Kind.RIVAL, by_products, check.up_to_choice, on_host=True),
    ]
    return Case(f"mesh rings, {count:,} vertices, {len(faces):,} faces, k {k}", source, contenders)


CASES: CaseTable = {"rings": lambda inputs: _case(inputs.mesh, k=16)}
