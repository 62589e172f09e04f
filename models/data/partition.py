"""Cuts a cloud into runs of equally many points that lie together."""

import numpy as np

from gtsops.io.point_data import Array


def order_by_place(points: Array, run: int, width: float) -> Array:
    """An order of the rows in which each `run` of them, and the rest at the end, lie together.

    The cloud is cut into vertical columns about `width` wide, or as much wider as holds `run`
    points. Every cut leaves whole runs before it, so sparse regions need no padding. A column's
    points are shuffled, so each of its runs is a uniform sample of it.
    """
    generator = np.random.default_rng(0)
    columns, pending = [], [np.arange(len(points))]
    while pending:
        rows = pending.pop()
        plan = points[rows, :2].T.copy()
        along = plan[np.ptp(plan, axis=1).argmax()]
        extent = np.ptp(along)
        widths = round(extent / width) if width else 2 * int(extent > 0)
        if len(rows) <= run or widths < 2:
            columns.append(generator.permutation(rows))
            continue
        before = np.count_nonzero(along < along.min() + extent * (widths // 2) / widths)
        cut = run * int(np.clip(round(before / run), 1, (len(rows) - 1) // run))
        is_before = _least(along, cut)
        pending += [rows[~is_before], rows[is_before]]
    return np.concatenate(columns)


def _least(values: Array, count: int) -> Array:
    """A mask, with ties going to the first. What argpartition picks differs between processors."""
    limit = np.partition(values, count)[count]
    is_least: Array = values < limit
    is_least[np.flatnonzero(values == limit)[: count - np.count_nonzero(is_least)]] = True
    return is_least
