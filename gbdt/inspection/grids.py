"""Choose the values at which to compute a partial dependence (library)."""

import datetime as dt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gbdt.data.categories import MAX_LEVELS
from gbdt.data.columns import beyond_float, factorise, is_missing
from gbdt.data.encoding import encode_column
from gbdt.data.schema import Column
from gbdt.data.zones import EPOCH, NAIVE
from gbdt.tree import Floats, Ints


def number_grid(values: Floats, size: int) -> Floats:
    """Pick at most `size` of the values, spread over the rows and over the range."""
    finite = values[np.isfinite(values)]
    distinct = np.unique(finite)
    if len(distinct) <= size:
        return distinct
    places = (np.arange(size // 2) + 0.5) / (size // 2)
    by_rows = np.quantile(finite, places, method="nearest")
    places = np.linspace(0.01, 0.99, size // 2)
    by_values = np.quantile(distinct, places, method="lower")
    return np.union1d(by_rows, by_values)


def count_levels(column: Column, codes: Floats) -> Ints:
    known = codes[~np.isnan(codes)].astype(np.int64)
    return np.bincount(known, minlength=column.size)


def level_grid(column: Column, codes: Floats) -> Floats:
    """Return the code of every level, or of the commonest if there are very many."""
    counts = count_levels(column, codes)[: len(column.levels)]
    return np.sort(np.argsort(-counts, kind="stable")[:MAX_LEVELS]).astype(np.float64)


def additive_cuts(model: Any, position: int) -> Floats | None:
    """Return the column's thresholds if the model is additive in it, or else None.

    It is additive if the trees that ask about the column ask about nothing else.
    """
    schema = model.schema_
    if schema.columns[position].offset or schema.columns[position].pooled:
        return None
    derived = enumerate(schema.derived, len(schema.columns))
    related = {position} | {j for j, each in derived if position in each.sources}
    cuts = [np.empty(0)]
    for tree in model.estimators_.flat:
        asked = set(tree.feature[tree.left >= 0].tolist())
        if asked == {position}:
            cuts.append(tree.threshold[tree.left >= 0])
        elif asked & related:
            return None
    thresholds = np.unique(np.concatenate(cuts))
    return thresholds[np.isfinite(thresholds)]


def step_grid(values: Floats, cuts: Floats) -> Floats:
    """Return a value from each interval between the cuts: a row's, if any is there."""
    known = np.sort(values[np.isfinite(values)])
    by_step = np.split(known, np.searchsorted(known, cuts, "right"))
    beyond = cuts[-1] + max(1, abs(cuts[-1]) / 1e9)  # 1 is lost on a huge number
    lows = np.r_[-np.inf, cuts]
    highs = np.r_[cuts, beyond]
    # For an interval with no row, prefer a whole number.
    made_up = np.where(np.floor(highs) > lows, np.floor(highs), highs)
    return np.array(
        [own[len(own) // 2] if len(own) else x for own, x in zip(by_step, made_up)]
    )


def encode_values(column: Column, values: Any) -> Floats:
    """Read the values that a user has chosen, as `predict` would read them."""
    if np.ndim(values) != 1 or not len(values):
        raise ValueError(f"values must be a list that is not empty, not {values!r}.")
    grid = np.full(len(values), encode_column(column, factorise(values)))
    for value, code in zip(values, grid):
        if column.size and not is_missing(value) and not code < len(column.levels):
            raise ValueError(
                f"The model knows no level {value!r} of column {column.name!r}. Spell "
                "it as it was in fit, or leave out values to get the known levels."
            )
    return grid


def decode_values(column: Column, grid: Floats) -> NDArray[Any]:
    """Turn the numbers that the trees read back into the user's own kind of value."""
    known = np.isfinite(grid)
    if column.kind == "category":
        levels = np.array([*column.levels, "(any other level)", None], dtype=object)
        return levels[np.where(known, grid, -1).astype(np.int64)]
    if column.kind not in ("date", "duration"):
        whole = known.all() and not (grid % 1).any() and not beyond_float(grid)
        return grid.astype(np.int64) if whole else grid
    if column.zone in (None, NAIVE):
        times = np.where(known, grid, 0).astype(np.int64)
        unit = "M8[us]" if column.kind == "date" else "m8[us]"
        return np.where(known, times.astype(unit), np.array("NaT", unit))
    dates = np.full(len(grid), None)
    for i in np.flatnonzero(known):
        offset = dt.timedelta(microseconds=column.zone.local_time(grid[i]) - grid[i])
        instant = EPOCH + dt.timedelta(microseconds=grid[i])
        dates[i] = instant.astimezone(dt.timezone(offset))
    return dates
