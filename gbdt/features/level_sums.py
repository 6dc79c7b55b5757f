"""Add up the targets of each level, exactly, over all partitions (library)."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gbdt.data.dataset import Dataset, Partitions
from gbdt.features.folds import Folding
from gbdt.features.statistics import FOLDS, Sums, level_keys, sum_by_level, visible_sums
from gbdt.features.targets import Targets
from gbdt.tree import Floats


def row_keys(X: Floats, sources: tuple[int, ...]) -> Floats:
    return level_keys(*(X[:, j].astype(np.float64) for j in sources))


def merge_sums(parts: list[Sums]) -> Sums:
    """Add up the sums of several partitions."""
    if len(parts) == 1:
        return parts[0]
    keys = np.unique(np.concatenate([own for own, _ in parts]))
    total = np.zeros((len(parts[0][1]), len(keys), FOLDS), np.int64)
    for own, sums in parts:
        total[:, np.searchsorted(keys, own)] += sums
    return keys, total


class LevelSums(NamedTuple):
    """Each level's sums over the rows that each fold may use, and then over all."""

    keys: Floats
    counts: Floats  # (keys, folds + 1)
    weights: Floats  # likewise
    totals: Floats  # likewise for each mean: the sums of weight times target


def level_sums(
    rows: Partitions[Dataset],
    folding: Folding,
    targets: Targets,
    sources: tuple[int, ...],
) -> LevelSums:
    """Add in fixed point, so that the order of the additions cannot matter."""
    from gbdt.hist.fixed_point import scale_exponent

    def amounts(data: Dataset) -> Floats:
        values, weights = targets(data)
        return np.array([np.ones(len(weights)), weights, *(weights * values)])

    largest = np.max(rows.gather(lambda data: abs(amounts(data)).max(axis=1)), axis=0)
    scales = np.ldexp(1.0, [[scale_exponent(top, sum(rows.sizes))] for top in largest])

    def add_up(data: Dataset, folds: NDArray[Any]) -> Sums:
        whole = np.ceil(amounts(data) * scales).astype(np.int64)
        return sum_by_level(row_keys(data.X, sources), folds, whole)

    keys, sums = merge_sums(rows.gather(add_up, folding.folds))
    visible = visible_sums(sums, folding.ordered) / scales[:, :, None]
    return LevelSums(keys, visible[0], visible[1], visible[2:])
