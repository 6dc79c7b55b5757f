"""The mean target and the count of a level, as derived features (library)."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gbdt.data.categories import FEW_LEVELS
from gbdt.data.dataset import Dataset
from gbdt.data.schema import Column, Schema
from gbdt.features.base import DerivedFeature, Engine, Fitted, Training, finite_numbers
from gbdt.features.folds import is_hidden
from gbdt.features.level_sums import LevelSums, level_sums, row_keys
from gbdt.features.statistics import (
    FOLDS,
    STRIDE,
    explained_share,
    hidden_share,
    look_up,
    smoothed_means,
)
from gbdt.features.targets import NO_CLASS, Targets
from gbdt.tree import Bools, Floats

MIN_ROWS = 2  # for a statistic; the mean of one row would reveal its target
# If a category explains this fraction of the variance, trees may rely on it alone.
DECISIVE = 0.7


def new_level_codes(schema: Schema, sources: tuple[int, ...]) -> dict[int, int]:
    """Return, for each source that has one, the code that a new level gets."""
    columns = schema.source.columns
    return {j: len(columns[j].levels) for j in sources if columns[j].other}


def has_statistic(sums: LevelSums, schema: Schema, sources: tuple[int, ...]) -> Bools:
    """Mark, for each fold, the known levels that have enough rows for a statistic."""
    codes = {sources[-1]: sums.keys % STRIDE}  # undo `level_keys`
    if len(sources) == 2:
        codes[sources[0]] = sums.keys // STRIDE
    known = sums.counts >= MIN_ROWS
    for j, new in new_level_codes(schema, sources).items():
        known[codes[j] == new] = False
    return known


def share_explained(
    sample: Dataset, targets: Targets, sources: tuple[int, ...]
) -> float:
    """Estimate the fraction of the targets' variance that these columns explain."""
    values, weights = targets(sample)
    counted = weights > 0
    keys = row_keys(sample.X, sources)[counted]
    return explained_share(keys, values[:, counted], weights[counted])


def hide_at_random(
    X: Floats, draws: NDArray[Any], new_codes: dict[int, int], share: float
) -> None:
    """Give a random fraction of the rows the code of a new level, in place."""
    for j, new in new_codes.items():
        X[is_hidden(draws, j, share) & ~np.isnan(X[:, j]), j] = new


def pool_out_of_fold(sums: LevelSums, column: Column, position: int) -> Any:
    """Return a function that pools a row's level if the other folds find it rare.

    Otherwise a code of its own and a small count would tell the trees that the row has
    many copies, and oversampling copies only the rows of one class.
    """
    own_code = sums.keys < len(column.levels)
    smallest_count = sums.counts[own_code, FOLDS].min(initial=np.inf)
    rare = own_code[:, None] & (sums.counts > 0) & (sums.counts < smallest_count / 2)

    def pool_levels(X: Floats, folds: NDArray[Any]) -> None:
        pooled = look_up(sums.keys, rare, row_keys(X, (position,)), folds) == 1
        X[pooled, position] = len(column.levels)

    return pool_levels


def out_of_fold(keys: Floats, table: Floats, defaults: Floats) -> Any:
    """Return a function that gives training rows the value for their key and fold."""

    def values(wanted: Floats, folds: NDArray[Any]) -> Floats:
        found = look_up(keys, table, wanted, folds)
        return np.where(np.isnan(found), defaults[folds], found)

    return values


@dataclass(frozen=True, eq=False)
class TargetStatistic(DerivedFeature):
    """A number for each level of a large category."""

    label: int = NO_CLASS  # the class whose share a mean is
    keys: Floats = field(default_factory=lambda: np.empty(0))
    values: Floats = field(default_factory=lambda: np.empty(0))
    default: float = np.nan  # for a level that is not among the keys

    kind = "statistics"
    operations = ("mean", "residual", "count")
    source_kind = "category"
    automatic = True
    reads_targets = True

    @classmethod
    def suits(cls, column: Column) -> bool:
        return column.other and len(column.levels) > FEW_LEVELS

    def is_needed(self, training: Training) -> bool:
        """Say whether pooled levels have a real effect, or the column is decisive."""
        assert training.sample and training.targets
        sample = training.sample
        (source,) = self.sources
        explained = share_explained(sample, training.targets, self.sources)
        if not training.schema.columns[source].pooled:
            return explained >= DECISIVE
        # Levels with no effect give an estimate near 0, with this standard error. A
        # table that is larger than its sample can use a smaller effect.
        rows = len(sample.y)
        levels = len(np.unique(sample.X[:, source]))
        means = len(training.targets.names)
        error = np.sqrt(2 * levels / (means * rows * max(rows - levels, 1)))
        return bool(explained > 3 * error * rows / sum(training.rows.sizes))

    @classmethod
    def propose(cls, training: Training, sources: tuple[int, ...]) -> list[list[Self]]:
        """Propose the means of a column's or a pair's levels, and last their count."""
        assert training.targets
        levels = " and ".join(training.schema.names[j] for j in sources)
        means = [
            cls(f"{words} {levels}", training.targets.operation, sources, label)
            for label, words in training.targets.names.items()
        ]
        return [[*means, cls(f"count of {levels}", "count", sources)]]

    @classmethod
    def fit(cls, features: list[Self], training: Training) -> Fitted:
        """Fit the means and the count of one column, or of one pair."""
        assert training.targets and training.folding and training.sample
        *means, count = features
        schema = training.schema
        sources = count.sources
        targets = training.targets.as_in([(f.operation, f.label) for f in means])
        sums = level_sums(training.rows, training.folding, targets, sources)
        known = has_statistic(sums, schema, sources)
        share = hidden_share(share_explained(training.sample, targets, sources))
        new_codes = new_level_codes(schema, sources)
        hide = partial(hide_at_random, new_codes=new_codes, share=share)

        # For each feature: its value by level and fold, and its default by fold.
        tables = [smoothed_means(sums.counts, sums.weights, t) for t in sums.totals]
        tables.append((sums.counts, np.zeros(FOLDS + 1)))

        fitted = []
        readers = []
        kept = known[:, FOLDS]
        for feature, (table, defaults) in zip(features, tables):
            keys = sums.keys[kept]
            values = table[kept, FOLDS]
            default = float(defaults[FOLDS])
            fitted.append(replace(feature, keys=keys, values=values, default=default))
            table = np.where(known, table, np.nan)
            readers.append(out_of_fold(sums.keys, table, defaults))
        if training.resumed and fitted != features:
            return fit_on_other_rows(features, new_codes, hide)

        def training_values(X: Floats, folds: NDArray[Any]) -> list[Floats]:
            wanted = row_keys(X, sources)
            return [read(wanted, folds) for read in readers]

        column = schema.columns[sources[0]]
        if len(sources) > 1 or not column.pooled:
            return Fitted(fitted, training_values, hide)
        pool = pool_out_of_fold(sums, column, sources[0])
        return Fitted(fitted, training_values, hide, pool)

    def formula(self, engine: Engine, *sources: Any) -> Any:
        return engine.look_up(sources, self.keys, self.values, self.default)

    def column(self, columns: list[Column]) -> Column:
        return Column(self.name, "number", gaps=bool(np.isnan(self.default)))

    def to_record(self) -> dict[str, Any]:
        return super().to_record() | {
            "label": self.label,
            "keys": self.keys.astype(np.int64).tolist(),
            "values": self.values.tolist(),
            "default": None if np.isnan(self.default) else self.default,
        }

    @classmethod
    def from_record(cls, record: Mapping[str, Any], columns: list[Column]) -> Self:
        keys = finite_numbers(record.get("keys"), "keys")
        values = finite_numbers(record.get("values"), "values")
        if len(keys) != len(values):
            raise ValueError("it needs one value for each key")
        if (keys % 1).any() or (np.diff(keys, prepend=-1) <= 0).any():
            raise ValueError("its keys must be whole, and rise from 0 or more")
        label = record.get("label")
        if type(label) is not int:
            raise ValueError("'label' must be a whole number")
        default = np.nan
        if record.get("default") is not None:
            (default,) = finite_numbers([record["default"]], "default").tolist()
        bare = super().from_record(record, columns)
        return replace(bare, label=label, keys=keys, values=values, default=default)


SAFE_COUNT = 10  # in a mean of this many rows, one row's own target counts for little


def fit_on_other_rows(
    features: list[Any], new_codes: dict[int, int], hide_some: Any
) -> Fitted:
    """Prepare the rows of a warm start, when they differ from those of the first fit.

    They get the stored values, which the model will predict with. Some of them may be
    among the rows behind those values, so a small level is treated as new.
    """
    count = features[-1]

    def is_small(X: Floats) -> Bools:
        return np.asarray(~(count.compute(X) >= SAFE_COUNT))

    def hide_levels(X: Floats, draws: NDArray[Any]) -> None:
        if len(count.sources) == 1:
            for j, new in new_codes.items():
                X[is_small(X) & ~np.isnan(X[:, j]), j] = new
        hide_some(X, draws)

    def training_values(X: Floats, folds: NDArray[Any]) -> list[Floats]:
        small = is_small(X)
        return [np.where(small, f.default, f.compute(X)) for f in features]

    return Fitted(features, training_values, hide_levels)


@dataclass(frozen=True, eq=False)
class PairStatistic(TargetStatistic):
    """A number for each combination of the levels of two categories."""

    kind = "pairs"
    source_count = 2
    automatic = False
    columns_screened = 9
    proposals_kept = 12

    @classmethod
    def suits(cls, column: Column) -> bool:
        return column.kind == "category"
