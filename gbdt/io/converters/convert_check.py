"""Compare a converted model with the model that it came from (library)."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix

from gbdt.data.column_schema import Column
from gbdt.data.table import dense
from gbdt.io.converters.foreign import (
    Foreign,
    ForeignLeaf,
    ForeignNode,
    ForeignSplit,
    refusal,
    splits_of,
)
from gbdt.tree import Floats

MAX_ROWS = 12_000
MIN_ROWS = 60
MAX_CELLS = 4_000_000  # a wide table gets fewer rows
LARGEST = float(np.finfo(np.float32).max)  # some libraries refuse anything larger
Path = dict[int, list[float]]  # for each feature on a path, values that follow it


def sides(
    split: ForeignSplit, column: Column, path: Path
) -> tuple[list[float], list[float]]:
    """Return values that go left, and values that go right.

    A level is given by its position among the column's levels.
    """
    if isinstance(split.question, list):
        listed = {column.codes[level] for level in split.question}
        arriving = path.get(split.feature, range(column.size))
        left = [code for code in arriving if code in listed]
        right = [code for code in arriving if code not in listed]
        return left or [np.nan], right or [np.nan]
    if split.question == np.inf:
        return [LARGEST], [np.nan]
    return [split.question], [float(np.nextafter(split.question, np.inf))]


def paths(part: ForeignNode, columns: list[Column], path: Path) -> Iterator[Path]:
    """Yield the ways to leave each split: left, right, and with a missing value."""
    if isinstance(part, ForeignLeaf):
        return
    column = columns[part.feature]
    for values, child in zip(sides(part, column, path), (part.left, part.right)):
        onward = path | {part.feature: values}
        yield onward
        yield from paths(child, columns, onward)
    yield path | {part.feature: [np.nan]}


def special_values(column: Column) -> list[float]:
    """Return the values that a library may treat specially, whatever its trees ask."""
    if column.kind != "number":
        return [np.nan, *range(column.size)]
    edges = np.array(column.missing_range or ())
    beside = [*np.nextafter(edges, -np.inf), *np.nextafter(edges, np.inf)]
    return [np.nan, 0.0, *edges, *beside]


def probe_rows(foreign: Foreign) -> Floats:
    """Make rows that reach the splits, and lie on or just beside their thresholds."""
    rng = np.random.default_rng(0)
    columns = foreign.schema.columns
    roots = [root for output in foreign.trees for root, _ in output]
    splits = [split for root in roots for split in splits_of(root)]
    pools = [special_values(column) for column in columns]
    for split in splits:
        if not isinstance(split.question, list):
            left, right = sides(split, columns[split.feature], {})
            pools[split.feature] += left + right

    max_rows = np.clip(MAX_CELLS // len(columns), MIN_ROWS, MAX_ROWS)
    chance = max_rows / max(3 * len(splits), 1)
    every_path = (path for root in roots for path in paths(root, columns, {}))
    chosen = [path for path in every_path if rng.random() < chance]

    rows = np.empty((len(chosen) + MIN_ROWS, len(columns)))
    for j, pool in enumerate(pools):
        rows[:, j] = rng.choice(pool, len(rows))
    for row, path in zip(rows, chosen):
        for feature, values in path.items():
            row[feature] = values[rng.integers(len(values))]
    if not foreign.library.takes_missing:
        rows = np.nan_to_num(rows)
    return rng.permutation(rows.clip(-LARGEST, LARGEST))


def probe_tables(foreign: Foreign) -> Iterator[tuple[str, Any]]:
    """Yield the rows in each type of table that the library has a way of reading."""
    table = foreign.library.table(probe_rows(foreign))
    yield "rows made from its trees", table
    if isinstance(table, np.ndarray) and table.dtype == np.float64:
        filled = np.nan_to_num(table[:1000])
        yield "rows of integers", filled.clip(-(2**52), 2**52).round().astype(np.int64)
        if foreign.library.takes_sparse:
            # LightGBM reads 1e-35 as 0 in an array, but not in a sparse matrix.
            filled[np.abs(filled) < 1e-34] = 0
            yield "sparse rows", csr_matrix(filled)


def rounding_error(foreign: Foreign, ours: Any, scores: Floats) -> float:
    """Bound what the library can lose by rounding as it adds up its leaves."""
    largest = float(np.abs(scores).max())
    for ensemble in ours.ensembles_:
        pairs = zip(ensemble.trees, ensemble.rates)
        steps = [rate * np.abs(tree.value).max() for tree, rate in pairs]
        largest = max(largest, abs(ensemble.start), *steps)
    return float(foreign.library.roundoff * (ours.n_estimators_ + 32) * largest)


def clear_winner(mine: Floats, theirs: Floats, error: float) -> Any:
    """Say in which rows the label cannot depend on rounding."""
    margin = max(2 * error, 1e-5)  # a label may come from probabilities in 32 bits
    if len(theirs) == 1:
        exact_tie = (theirs[0] == 0) & (np.abs(mine[0]) < 1e-200)
        return (np.abs(theirs[0]) > margin) | exact_tie
    second, first = np.sort(theirs, axis=0)[-2:]
    return first - second > margin


class Disagreement(ValueError):
    """The converted model does not answer as the original does."""


def require_same(what: str, rows: str, same: Any, mine: Any, theirs: Any) -> None:
    """Refuse the model unless all is the same. The first axis runs over the rows."""
    if not same.all():
        first = tuple(np.argwhere(~same)[0])
        count = np.sum(~same.reshape(len(same), -1).all(axis=1))
        raise Disagreement(
            f"Cannot convert a model with {what} that gbdt does not reproduce. They "
            f"differ in {count} of {len(same)} {rows}, such as {mine[first]} for its "
            f"{theirs[first]}. "
            "It has a setting, or comes from a version, that gbdt cannot read. "
            "Predict with its own library."
        )


def compare(foreign: Foreign, ours: Any, rows: str, X: Any) -> None:
    """Compare the scores, then the link, and then the labels."""
    library = foreign.library
    matrix = dense(ours.schema_.encode(X, check=False))
    mine = ours._predictor(matrix, ours.n_jobs)
    theirs = np.asarray(library.raw(X), np.float64).reshape(len(matrix), -1).T
    error = rounding_error(foreign, ours, theirs)
    require_same("scores", rows, error >= np.abs(mine - theirs).T, mine.T, theirs.T)

    if library.mean:
        classifier = foreign.loss.task == "classification"
        link = ours._probabilities if classifier else ours._raw_to_prediction
        expected = library.mean(X).reshape(len(matrix), -1)
        # Of two classes, a Booster gives only the second.
        found = link(theirs).reshape(len(matrix), -1)[:, -expected.shape[1] :]
        same = np.isclose(found, expected, 1e-5, 1e-6 if classifier else 1e-37)
        require_same("predictions", rows, same, found, expected)
    if library.labels:
        expected = library.labels(X)
        found = ours._raw_to_prediction(mine)
        same = (found == expected) | ~clear_winner(mine, theirs, error)
        require_same("labels", rows, same, found, expected)


def check_conversion(foreign: Foreign, ours: Any, X: Any = None) -> None:
    """Raise a ValueError unless the two models agree, on our own rows and on X."""
    with warnings.catch_warnings(action="ignore"):  # our arrays have no column names
        for rows, table in probe_tables(foreign):
            try:
                compare(foreign, ours, rows, table)
            except (Disagreement, ImportError):
                raise
            except Exception as error:  # each library has errors of its own
                raise refusal(f"an error on {rows}: {error!r:.200}") from error
        if X is not None:
            compare(foreign, ours, "rows of X", X)
