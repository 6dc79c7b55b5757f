"""Find the rows that are copies of one observation (library)."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from gbdt.data.categories import MAX_LEVELS
from gbdt.data.dataset import Dataset, Partitions, join_rows
from gbdt.data.schema import Schema
from gbdt.tree import Floats, Ints

Hashes = NDArray[np.uint64]


def hash_columns(*columns: NDArray[Any], seed: int = 0) -> Hashes:
    """Scramble each row of some columns into 64 bits, as SplitMix64 does."""
    state = np.full(len(columns[0]), (seed + 0x9E3779B97F4A7C15) % 2**64, np.uint64)
    for column in columns:
        if column.dtype != np.uint64:  # give NaN and 0 one bit pattern each
            column = np.where(np.isnan(column), np.nan, column.astype(np.float64) + 0.0)
        state += column.view(np.uint64)
        for shift, factor in [(30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)]:
            state = (state ^ state >> shift) * factor
        state ^= state >> 31
    return state


def hash_features(X: Any, columns: list[int], offset: int | None = None) -> Hashes:
    """Hash these columns of a dense table, or all that a sparse one stores.

    The column of the `offset` is no feature, and counts as all zeros.
    """
    if not issparse(X):
        values = [np.zeros(len(X)) if j == offset else X[:, j] for j in columns]
        return hash_columns(*values)
    entries = hash_columns(X.indices, X.data) * (X.data != 0)
    running = np.append(np.uint64(0), np.cumsum(entries, dtype=np.uint64))
    return np.asarray(np.diff(running[X.indptr]))


def hash_target(data: Dataset) -> Hashes:
    return hash_columns(data.y, data.time) if len(data.time) else hash_columns(data.y)


SAMPLE_ROWS = 50_000


def random_sample(rows: Partitions[Dataset]) -> Dataset:
    """Fetch the same random rows to this process, however the table is divided."""
    stride = 1 + sum(rows.sizes) // SAMPLE_ROWS

    def take(data: Dataset, first: int) -> Dataset:
        if stride == 1:
            return data
        return data.take(hash_columns(first + np.arange(len(data.y))) % stride == 0)

    parts = rows.gather(take, rows.firsts)
    return parts[0] if len(parts) == 1 else join_rows(parts)


def random_pairs(*keys: Hashes) -> tuple[Ints, Ints]:
    """Pair rows off at random, each with another that has the same keys."""
    group = hash_columns(*keys)
    order = np.lexsort([hash_columns(np.arange(len(group))), group])
    same = group[order[1:]] == group[order[:-1]]
    return order[1:][same], order[:-1][same]


def agreement(X: Floats, pairs: tuple[Ints, Ints]) -> Floats:
    """Return, for each column, the fraction of these pairs of rows that agree in it."""
    a, b = (X[rows[:MAX_PAIRS]] for rows in pairs)
    return np.asarray(((a == b) | (np.isnan(a) & np.isnan(b))).mean(axis=0))


def closeness(X: Floats, pairs: tuple[Ints, Ints], numbers: list[int]) -> float:
    """Return the fraction of these pairs of rows that are close in all `numbers`."""
    close = np.ones(len(pairs[0][:MAX_PAIRS]), bool)
    # A fraction of the ranks, so narrow that few pairs are close by chance.
    window = 0.06 if len(numbers) == 1 else 0.15
    for j in numbers:
        known = np.sort(X[:MAX_PAIRS, j])
        a, b = (np.searchsorted(known, X[rows[:MAX_PAIRS], j]) for rows in pairs)
        close &= np.abs(a - b) <= window * len(known)
    return float(close.mean())


MIN_PAIRS = 20  # fewer pairs of rows are too few to judge by
MAX_PAIRS = 5000
MIN_EXCESS = 0.15  # this much more agreement than by chance is a sign of copies


def columns_that_copies_share(sample: Dataset, schema: Schema) -> list[int]:
    """Return the columns in which near copies agree, or [] if there are no copies.

    Within one level of the largest category, rows with equal targets should be no more
    alike than any others. The result is that category, and the columns in which such
    rows agree far more often. If their numbers are only close, as after jittering, it
    is the category alone.
    """
    sizes = [column.size for column in schema.source.columns]
    if not any(sizes):
        return []
    category = int(np.argmax(sizes))
    level = hash_columns(sample.X[:, category])
    target = hash_target(sample)
    same_target = random_pairs(level, target)
    if len(same_target[0]) < MIN_PAIRS:
        return []
    first, second = random_pairs(level)
    differ = target[first] != target[second]
    baseline = first[differ], second[differ]
    if differ.sum() < MIN_PAIRS:  # each level has one target, so compare any rows
        baseline = random_pairs(np.zeros_like(level))

    excess = agreement(sample.X, same_target) - agreement(sample.X, baseline)
    excess[category] = 0
    if excess.max() >= MIN_EXCESS:
        return [category, *np.flatnonzero(excess >= excess.max() / 2).tolist()]
    numbers = [j for j, each in enumerate(schema.columns) if each.kind == "number"]
    if numbers and sizes[category] > MAX_LEVELS:
        close = closeness(sample.X, same_target, numbers)
        by_chance = closeness(sample.X, baseline, numbers)
        if close >= MIN_EXCESS + 2 * by_chance:
            return [category]
    return []


def count_distinct(values: NDArray[Any]) -> int:
    return len(np.unique(values))


def repeats_by_chance(
    X: Floats, columns: list[int], distinct: int, schema: Schema
) -> bool:
    """Say whether these columns have so few combinations that rows must coincide."""
    if distinct < 10:
        return True
    if issparse(X):
        return False
    combinations = 1
    for j in columns:
        values = count_distinct(X[:, j])
        combinations *= values
        continuous = not schema.columns[j].size and values > 32
        if continuous or combinations > 4 * distinct:
            return False
    return True


class CopyRule(NamedTuple):
    """Rows are one observation if they agree in these columns, and maybe the target."""

    columns: list[int]
    target: bool = False
    offset: int | None = None  # its column, in which copies may differ

    def identify(self, data: Dataset) -> Hashes:
        """Return a number for each row, which is the same for copies."""
        features = hash_features(data.X, self.columns, self.offset)
        return hash_columns(features, hash_target(data)) if self.target else features


def find_copy_rule(sample: Dataset, schema: Schema) -> CopyRule | None:
    """Return None if copies cannot be told from separate rows that happen to agree."""
    offset = schema.offset
    if offset is not None:  # it says nothing about which rows are copies
        sample = sample._replace(X=sample.X.copy())
        sample.X[:, offset] = 0
    every = list(range(sample.X.shape[1]))
    candidates = [every]
    shared = columns_that_copies_share(sample, schema)
    if len(shared) == 1:  # then a level's rows all stay together, and get no statistic
        return CopyRule(shared, offset=offset)
    if shared:
        candidates.insert(0, shared)
    target = hash_target(sample)
    for columns in candidates:
        features = hash_features(sample.X, columns)
        distinct = count_distinct(features)
        # Separate observations with equal features would often differ in the target.
        agree = distinct >= 0.9 * count_distinct(hash_columns(features, target))
        if agree and not repeats_by_chance(sample.X, columns, distinct, schema):
            return CopyRule(columns, offset=offset)
    # The features repeat anyway. But a continuous target seldom repeats by chance.
    frequencies = np.unique(target, return_counts=True)[1] / len(target)
    chance_of_equal_targets = np.sum(frequencies**2)
    if not agree and chance_of_equal_targets < 0.01:
        return CopyRule(every, target=True, offset=offset)
    return None
