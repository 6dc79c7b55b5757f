"""How a converted model's library reads the rows that it is given (library)."""

from contextlib import suppress
from dataclasses import dataclass, replace

import narwhals as nw
import numpy as np

from gbdt.data.columns import as_numbers
from gbdt.data.table import SparseRows, Table
from gbdt.tree import Floats


@dataclass(frozen=True)
class InputRules:
    """A library's rules that depend on the type of X, which no threshold can hold.

    Each tuple holds positions among the model's columns.
    """

    absent_is_missing: tuple[int, ...] = ()  # in a sparse matrix
    float32_kinds: str = ""  # the kinds of NumPy array that are rounded to 32 bits
    coded: tuple[int, ...] = ()  # categories for which an array holds codes, not levels
    whole: tuple[int, ...] = ()  # categories in which the library cuts 2.5 down to 2
    labelled: tuple[int, ...] | None = None  # only these may be categories of pandas
    underscores: bool = False  # was a space in a column's name stored as "_"?


def store_absent(rows: SparseRows, columns: tuple[int, ...]) -> SparseRows:
    """Store NaN wherever these columns have no entry. A stored 0 stays a 0."""
    height = len(rows)
    width = len(columns)
    stored = rows[:, list(columns)].tocoo()
    filler = np.full((height, width), np.nan, rows.dtype)
    filler[stored.row, stored.col] = 0
    index = np.int32 if max(filler.size, rows.shape[1]) < 2**31 else np.int64
    indices = np.tile(np.array(columns, index), height)
    row_starts = np.arange(height + 1, dtype=index) * width
    return SparseRows(
        rows + SparseRows((filler.ravel(), indices, row_starts), rows.shape)
    )


def numbers_in(table: Table, place: int) -> Floats | None:
    """Return the values that are not missing, or None if they are not numbers."""
    numbers = as_numbers(table.column(place))
    return None if numbers is None else numbers.values[~np.isnan(numbers.values)]


def refuse_codes(table: Table, places: list[int]) -> None:
    """Refuse numbers that the library would take for codes, and we for levels."""
    given = []
    for place in places:
        if (numbers := numbers_in(table, place)) is None:
            return  # the library cannot read this table at all
        if len(numbers):
            given.append(table.names[place])
    if given:
        raise ValueError(
            f"Column {given[0]!r} holds numbers, which could be levels or their codes: "
            "the model was fitted on a category, and its library would read codes "
            "here. Pass the levels in a pandas DataFrame or a dict, or as text."
        )


def refuse_fractions(table: Table, places: list[int]) -> None:
    for place in places:
        numbers = numbers_in(table, place)
        if numbers is not None and (numbers != np.trunc(numbers)).any():
            raise ValueError(
                f"Column {table.names[place]!r} holds fractions, but its levels are "
                "whole numbers. LightGBM drops the fraction; do so with numpy.trunc."
            )


def refuse_other_categories(
    table: Table, dtypes: list[object], places: list[int], codes_allowed: bool
) -> None:
    """LightGBM replaces any category by its codes, whatever it was in training."""
    for place in places:
        if (levels := getattr(dtypes[place], "categories", None)) is None:
            continue
        if not (codes_allowed and list(levels) == list(range(len(levels)))):
            raise ValueError(
                f"Column {table.names[place]!r} has the type category, but the "
                "converted model has no labels for it. If it had that type in "
                "training, convert again with gbdt.convert(model, X). If not, pass "
                "its numbers."
            )


def apply_rules(rules: InputRules, table: Table, places: list[int]) -> Table:
    """Return the table as the library would read it, or refuse it.

    `places` says where in the table each of the model's columns is.
    """
    data = table.data
    if isinstance(data, nw.DataFrame) and data.implementation.is_pandas():
        if rules.labelled is not None:
            others = np.delete(places, list(rules.labelled)).tolist()
            dtypes = list(data.to_native().dtypes)
            refuse_other_categories(table, dtypes, others, not rules.coded)
    elif not table.fields:
        refuse_codes(table, [places[j] for j in rules.coded])

    if isinstance(data, SparseRows) and rules.absent_is_missing:
        table = replace(table, data=store_absent(data, rules.absent_is_missing))
    rounded = isinstance(data, np.ndarray) and data.dtype.kind in rules.float32_kinds
    if rounded and not table.named:
        with suppress(ValueError, TypeError):  # text, which only we can read
            table = replace(table, data=np.asarray(data, np.float32))
    refuse_fractions(table, [places[j] for j in rules.whole])
    return table
