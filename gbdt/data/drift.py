"""Warn of new rows that are unlike those of training (library)."""

from collections import Counter
from typing import Protocol

import numpy as np

from gbdt.data.categories import count_labels
from gbdt.data.column_schema import Column
from gbdt.data.columns import Categorical, ColumnData, Label, Numeric, as_labels
from gbdt.data.diagnostics import brief_repr, normalise, warn
from gbdt.data.table import SparseRows, Table
from gbdt.tree import Floats

BATCH = 20  # in fewer rows than this, most values may be missing by chance


def count_unseen_and_missing(
    column: Column, cells: ColumnData
) -> Counter[Label | None]:
    """Count the levels that training never saw, and under None the missing values."""
    if isinstance(cells, Numeric) and not column.size:
        return Counter({None: int(np.isnan(cells.values).sum())})
    labels = as_labels(cells) if column.size else cells
    assert isinstance(labels, Categorical)
    counts = count_labels(labels) if column.size else {}
    new = {x: n for x, n in counts.items() if column.find_code(x) is None}
    return Counter({None: int((labels.codes < 0).sum())} | new)


def check_column(
    column: Column, unusual: Counter[Label | None], rows: int, learning: bool = False
) -> None:
    """Give at most one warning about a column's unseen levels and missing values.

    `unusual` comes from `count_unseen_and_missing`. `learning` says that the rows are
    those of a warm start.
    """
    missing = unusual[None]
    about = f"In column {column.name!r},"
    new = [label for label in unusual if label is not None]
    unseen = unusual.total() - missing
    known = rows - missing
    spellings = {normalise(level): level for level in column.levels if new}
    near = [x for x in new if normalise(x) in spellings]
    if column.identifier and sum(unusual[x] for x in near) < known / 100:
        near = []  # among so many new levels, a few resemble old ones by chance
    counted_as = "one rare level" if column.other else "missing"
    # A level of one row would not be remembered by a fresh fit either.
    learnable = [x for x in new if unusual[x] > 1 or not column.other]
    if learning and (learnable or (column.kind == "empty" and known)):
        warn(
            f"{about} {unseen or known} of {rows} values are unseen in the first fit, "
            f"and a warm start takes them for {counted_as}. Fit afresh, on all the "
            "rows."
        )
    elif near or (unseen > known / 2 and not column.identifier):
        twin = f" (for {brief_repr(spellings[normalise(near[0])])}?)" if near else ""
        warn(
            f"{about} {unseen} of {known} values are levels unseen in training, such "
            f"as {brief_repr((near or new)[0])}{twin}, and count as {counted_as}. "
            "Check that case, spacing and type are as they were in fit."
        )
    elif rows >= BATCH and missing > rows / 2 and not column.gaps:
        warn(
            f"{about} {missing} of {rows} values are missing, and none was in "
            "training. Restore the column, or fit on rows that lack it too."
        )


class SchemaLike(Protocol):
    """What the checks of a whole table need of the `Schema` that calls them."""

    columns: list[Column]
    named: bool

    @property
    def names(self) -> list[str]: ...

    @property
    def kinds(self) -> set[str]: ...


def warn_if_matched_by_position(schema: SchemaLike, given: list[str]) -> None:
    """Warn if only one side has names, so that columns must go by position."""
    if schema.named != bool(given) and len(schema.columns) > 1:
        names = schema.names if schema.named else given
        if any(name not in (f"{j}", f"x{j}") for j, name in enumerate(names)):
            had, has = ("with", "none") if schema.named else ("without", "them")
            warn(
                f"The model was fitted {had} column names, and X has {has}, so columns "
                "go by position. Pass a data frame both times, or an array both times."
            )


def may_hold_new_levels(column: Column, codes: Floats) -> bool:
    """Say whether any code is NaN or the shared one, as a new level's would be."""
    known = len(column.levels) + len(column.pooled)
    return not (codes < known).all()


def check_table(
    schema: SchemaLike, table: Table, places: list[int] | None, matrix: Floats
) -> None:
    """Warn of drift. Only columns that look suspect in the matrix are read again."""
    warn_if_matched_by_position(schema, table.names if table.named else [])
    few = len(matrix) < BATCH
    if few and "category" not in schema.kinds:
        return
    if few:
        missing_fraction = np.zeros(len(schema.columns))
    elif isinstance(matrix, SparseRows):
        missing_fraction = matrix.count_missing() / len(matrix)
    else:
        sample = matrix[:: 1 + len(matrix) // 64]
        missing_fraction = np.isnan(sample).mean(axis=0)
    # A hashed table has a million columns, so we do not loop over them all.
    columns = schema.columns
    often_missing = np.flatnonzero(missing_fraction > 0.25).tolist()
    suspects = {j for j in often_missing if not columns[j].gaps}
    if "category" in schema.kinds:
        for j, column in enumerate(columns):
            if column.size and may_hold_new_levels(column, matrix[:, j]):
                suspects.add(j)
    for j in sorted(suspects):
        cells = table.column(places[j] if places else j)
        unusual = count_unseen_and_missing(columns[j], cells)
        check_column(columns[j], unusual, len(matrix))
