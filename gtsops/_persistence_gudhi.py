"""The finite bars that GUDHI computes. It stays optional, because its alpha complex is GPL."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gtsops._optional import require

Reals = NDArray[np.float64]

# GUDHI stores them all, and cannot be interrupted.
MOST_SIMPLICES = 2**24


def load() -> Any:
    return require("gudhi", "an alpha diagram, or a Rips diagram above dimension 1,")


def alpha_bars(points: Reals, dimension: int) -> Reals:
    if len(points) < dimension + 2:
        return np.empty((0, 2))
    # Inexact values would turn the ties of a grid into bars.
    tree = load().AlphaComplex(points=points, precision="exact").create_simplex_tree()
    diameters = 2 * np.sqrt(_finite_bars(tree, dimension))
    return np.asarray(diameters[diameters[:, 0] < diameters[:, 1]])


def rips_bars(points: Reals, dimension: int) -> Reals:
    from scipy.spatial.distance import cdist

    if len(points) < dimension + 2:
        return np.empty((0, 2))
    distances = cdist(points, points)
    # Once one point is joined to all, the complex is a cone.
    tree = load().SimplexTree.create_from_array(distances, max_filtration=distances.max(1).min())
    # Collapses keep the diagram, and usually remove nearly every edge.
    before = np.inf
    while (size := tree.num_simplices()) < 0.95 * before:
        tree.collapse_edges()
        before = size
    _check_clique_count(tree, len(points), dimension + 2)
    tree.expansion(dimension + 1)
    return _finite_bars(tree, dimension)


def _check_clique_count(tree: Any, points: int, most_vertices: int) -> None:
    """Counts what `expansion` would store. Sets of later neighbours are the bits of integers."""
    later = [0] * points
    for simplex, _ in tree.get_skeleton(1):
        if len(simplex) == 2:
            later[simplex[0]] |= 1 << simplex[1]
    count, pending = 0, [(common, 1) for common in later]
    while pending:
        common, vertices = pending.pop()
        count += common.bit_count()
        if count > MOST_SIMPLICES:
            raise ValueError(
                f"points has a cloud whose Rips complex needs over {MOST_SIMPLICES} simplices: "
                'subsample it, or use filtration="alpha"'
            )
        left = common if vertices + 1 < most_vertices else 0
        while left:
            vertex = left.bit_length() - 1
            left ^= 1 << vertex
            pending.append((common & later[vertex], vertices + 1))


def _finite_bars(tree: Any, dimension: int) -> Reals:
    tree.compute_persistence(homology_coeff_field=2)
    bars = np.reshape(tree.persistence_intervals_in_dimension(dimension), (-1, 2))
    return np.asarray(bars[np.isfinite(bars[:, 1])])
