"""Target statistics, out of fold (chapter 19)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gbdt.tree import Floats

FOLDS = 10
Sums = tuple[Floats, NDArray[Any]]  # sorted keys, and sums: (amounts, keys, folds)


def sum_by_level(keys: Floats, folds: NDArray[Any], amounts: NDArray[Any]) -> Sums:
    """Add up each of the amounts, shaped (amounts, rows), by level and by fold."""
    distinct, places = np.unique(keys, return_inverse=True)
    sums = np.zeros((len(amounts), len(distinct) * FOLDS), amounts.dtype)
    for total, amount in zip(sums, amounts):
        np.add.at(total, places * FOLDS + folds, amount)
    return distinct, sums.reshape(len(amounts), len(distinct), FOLDS)


def visible_sums(sums: NDArray[Any], ordered: bool = False) -> NDArray[Any]:
    """Return what each fold may see, and last what a new row sees: all the folds.

    A fold sees the other folds, or if they are `ordered` in time the earlier ones.
    """
    total = sums.sum(axis=-1, keepdims=True)
    others = (sums.cumsum(axis=-1) if ordered else total) - sums
    return np.concatenate([others, total], axis=-1)


SMOOTHING = 5.0  # the weight of the overall mean in each level's, in rows


def smoothed_means(
    counts: Floats, weights: Floats, totals: Floats
) -> tuple[Floats, Floats]:
    """Return each level's mean, drawn towards the overall mean; and that mean itself.

    The arguments are shaped (levels, folds). A fold that sees no row has no means.
    """
    with np.errstate(invalid="ignore", divide="ignore"):
        overall = totals.sum(axis=0) / weights.sum(axis=0)
        added = SMOOTHING * weights.sum(axis=0) / counts.sum(axis=0)
        return (totals + added * overall) / (weights + added), overall


def look_up(keys: Floats, values: Floats, wanted: Floats, *folds: Any) -> Floats:
    """Return the value of each wanted key, or NaN. `folds` picks a column for each."""
    if not len(keys):
        return np.full(len(wanted), np.nan)
    places = np.searchsorted(keys[:-1], wanted)
    return np.where(keys[places] == wanted, values[places, *folds], np.nan)


def explained_share(keys: Floats, targets: Floats, weights: Floats) -> float:
    """Estimate the fraction of the targets' variance that lies between the levels.

    `targets` is shaped (targets, rows). Levels of one row do not add to it.
    """
    _, level = np.unique(keys, return_inverse=True)
    rows = len(keys)
    levels = level.max() + 1
    level_weights = np.bincount(level, weights)[level]
    within = overall = 0.0
    for target in targets / (np.abs(targets).max() or 1):  # so no square overflows
        level_means = np.bincount(level, weights * target)[level] / level_weights
        within += np.sum(weights * (target - level_means) ** 2)
        overall += np.sum(weights * (target - np.average(target, weights=weights)) ** 2)
    if rows == levels or overall == 0:
        return 0.0
    return max(0.0, float(1 - (within / (rows - levels)) / (overall / (rows - 1))))


def hidden_share(explained: float) -> float:
    """Return the fraction of the training rows whose level is treated as new."""
    return round(0.02 + 0.33 * explained**2, 2)


STRIDE = 2.0**26  # more than any column has levels
MISSING_CODE = STRIDE - 1  # to a statistic, "missing" is one more level


def level_keys(*codes: Floats) -> Floats:
    """Return one number for each row's code, or for its pair of codes."""
    first, *others = (np.where(np.isnan(x), MISSING_CODE, x) for x in codes)
    return first * STRIDE + others[0] if others else first
