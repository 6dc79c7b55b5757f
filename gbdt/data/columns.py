"""One column of a table, as numbers or as labels (library)."""

import datetime as dt
from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from gbdt.data.durations import parse_duration
from gbdt.data.zones import NAIVE, Zone, zone_of
from gbdt.tree import Floats, Ints


class Numeric(NamedTuple):
    kind: str  # "number", "date" or "duration"
    values: Floats  # NaN where missing
    exact: NDArray[Any] | None = None  # the original values, if floats lose something
    zones: frozenset[Zone] = frozenset([NAIVE])  # of dates; `values` are then in UTC


class Categorical(NamedTuple):
    distinct: list[Any]
    codes: Ints  # each row's place in `distinct`, or -1 where missing
    declared: bool = False  # did the column's own type say "category"?
    order: tuple[Any, ...] = ()  # all the levels, if it also said in which order


ColumnData = Numeric | Categorical


def is_missing(cell: Any) -> bool:
    """Say whether a cell is None, NaN, NaT, pandas' NA or blank text."""
    if isinstance(cell, str | bytes):
        return not cell.strip()
    return cell is None or type(cell).__name__ == "NAType" or bool(cell != cell)


def drop_unused(
    distinct: list[Any], codes: Ints, declared: bool = False
) -> Categorical:
    """Keep the values that occur and are not missing, and renumber the rows."""
    occurs = np.flatnonzero(np.bincount(codes + 1)[1:]).tolist()
    keep = [i for i in occurs if not is_missing(distinct[i])]
    renumber = np.full(len(distinct) + 1, -1)  # the last place serves the code -1
    renumber[keep] = range(len(keep))
    return Categorical([distinct[i] for i in keep], renumber[codes], declared)


def factorise(cells: Iterable[Any], declared: bool = False) -> Categorical:
    """List each value once, and give every row its place in the list."""
    places: dict[Any, int] = {}
    codes = [places.setdefault(cell, len(places)) for cell in cells]
    return drop_unused(list(places), np.array(codes, np.int64), declared)


def microseconds(times: NDArray[Any]) -> Floats:
    """Measure durations, or instants since 1970, alike for any unit of storage."""
    whole = times.astype(f"{times.dtype.kind}8[us]")
    rest = (times - whole) / np.timedelta64(1, "us")  # NaN where the time is NaT
    return np.asarray(whole.astype(np.int64) + rest)


def format_time(kind: str, value: float) -> str:
    """Write a date or a duration for people."""
    whole = int(value // 1)
    rest = value % 1
    if kind == "date":
        text = str(np.datetime_as_string(np.datetime64(whole, "us"), "auto"))
    else:
        length = dt.timedelta(microseconds=abs(whole))
        text = f"-({length})" if whole < 0 else str(length)
    return f"{text} + {rest:g} µs" if rest else text


DAY = 86_400_000_000
RESOLUTIONS = (DAY, 3_600_000_000, 60_000_000, 1_000_000, 1000)  # down to a millisecond


def find_resolution(numbers: Numeric) -> int:
    """Return the longest unit of which all these times are multiples, or else 0."""
    if numbers.kind == "number":
        return 0
    zone = next(iter(numbers.zones)) if len(numbers.zones) == 1 else NAIVE
    clock = zone.local_time(numbers.values)
    return next((unit for unit in RESOLUTIONS if not (clock % unit > 0).any()), 0)


def format_threshold(kind: str, threshold: float, resolution: int) -> str:
    """Write the last multiple of the resolution that is at most the threshold."""
    if not resolution:
        return format_time(kind, threshold)
    units = int(threshold // 1) // resolution
    if kind == "duration" and resolution == DAY:
        return f"{units} day{'' if abs(units) == 1 else 's'}"
    return format_time(kind, units * resolution)


TIMES = {"M": "date", "m": "duration"}  # by NumPy's letters for them


def scalar_kind(cell: Any) -> tuple[str, float]:
    """Return the kind of one cell, and its value as a number if it has one."""
    match cell:
        case str() | bytes():
            return "text", np.nan
        case np.datetime64() | np.timedelta64():
            return TIMES[cell.dtype.kind], float(microseconds(np.array([cell]))[0])
        case float() | Real() | Decimal() | np.bool_():
            return "number", float(cell)
        case dt.datetime() if cell.tzinfo:
            return scalar_kind(cell.astimezone(dt.UTC).replace(tzinfo=None))
        case dt.date() | dt.timedelta() if hasattr(cell, "to_numpy"):
            return scalar_kind(cell.to_numpy())  # pandas' own, with their nanoseconds
        case dt.date():
            return scalar_kind(np.datetime64(cell))
        case dt.timedelta():
            return scalar_kind(np.timedelta64(cell))
        case dt.time():  # the time of day, as a duration since midnight
            moment = dt.datetime.combine(dt.date.min, cell, None)
            return scalar_kind(moment - dt.datetime.min)
        case _ if hasattr(cell, "start_time"):  # a period of pandas, such as a month
            return scalar_kind(cell.start_time)
    return "other", np.nan


def as_numbers(cells: ColumnData) -> Numeric | None:
    """Return None unless the cells are all numbers, all dates or all durations."""
    if isinstance(cells, Numeric):
        return cells
    kinds, values = zip(*map(scalar_kind, cells.distinct or [np.nan]))
    if len(set(kinds)) > 1 or kinds[0] in ("text", "other"):
        return None
    numbers = Numeric(kinds[0], np.append(values, np.nan)[cells.codes])
    if numbers.kind == "date":
        return numbers._replace(zones=frozenset(map(zone_of, cells.distinct)))
    return numbers


TRUTH = {"true": 1.0, "false": 0.0}


def parse_text(cell: Any, kind: str) -> Any:
    """Read text that can mean only one number, truth value, ISO date or duration."""
    if not isinstance(cell, str | bytes):
        return cell
    text = str(as_label(cell)).strip()
    with suppress(ValueError):
        if kind == "number":
            return float(TRUTH.get(text.lower(), text))
        if kind == "date":
            return dt.datetime.fromisoformat(text)
        if (length := parse_duration(text)) is not None:
            return length
        if ":" in text:  # a time of day with a zone
            return dt.time.fromisoformat(text)
    return cell


def parse_column(cells: ColumnData, kind: str) -> ColumnData:
    """Apply `parse_text` to each distinct cell of a column."""
    if isinstance(cells, Numeric):
        return cells
    return drop_unused([parse_text(x, kind) for x in cells.distinct], cells.codes)


Label = str | int | float | bool


def as_label(cell: Any) -> Label:
    """Return one spelling for a level, whatever type it was stored in."""
    if isinstance(cell, str):
        return str.__str__(cell)  # the text itself, even of an Enum's member
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    if isinstance(cell, bool | np.bool_):
        return bool(cell)
    kind, value = scalar_kind(cell)
    if kind != "number":
        return format_time(kind, value) if kind in TIMES.values() else str(cell)
    if isinstance(cell, Integral) or value.is_integer():
        return int(cell)
    if abs(value) < 1e38 and float(np.float32(value)) == value:
        return float(str(np.float32(value)))  # so that 0.1 in 32 bits is the level 0.1
    return value


def as_labels(cells: ColumnData) -> Categorical:
    """Treat any column as categories."""
    if isinstance(cells, Numeric):
        stored = cells.values if cells.exact is None else cells.exact
        distinct, codes = np.unique(stored, return_inverse=True)
        cells = drop_unused(list(distinct), codes)
    return cells._replace(distinct=[as_label(cell) for cell in cells.distinct])


def beyond_float(numbers: NDArray[Any]) -> bool:
    """Say whether a float might lose the last digits of any of these integers."""
    return bool((numbers >= 2.0**53).any() or (numbers <= -(2.0**53)).any())


def read_array(values: NDArray[Any]) -> ColumnData:
    """Read a column of NumPy."""
    kind = values.dtype.kind
    if kind in TIMES:
        return Numeric(TIMES[kind], microseconds(values), values)
    if kind not in "biuf":
        return factorise(values.tolist())
    long = values.itemsize > 8 or (kind in "iu" and beyond_float(values))
    exact = values if long or kind == "b" else None
    return Numeric("number", values.astype(np.float64, copy=False), exact)


def is_number(dtype: nw.dtypes.DType) -> bool:
    """Say whether a data frame's type is one that NumPy has a number for."""
    numeric = dtype.is_float() or dtype.is_integer()
    return numeric and dtype not in (nw.Int128, nw.UInt128)


def read_series(series: nw.Series[Any]) -> ColumnData:
    """Read a column of pandas, polars or Arrow."""
    dtype = series.dtype
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        zones = frozenset(map(zone_of, series.drop_nulls().head(1).to_list()))
        instants = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        times = instants.to_numpy()
        return Numeric("date", microseconds(times), times, zones)
    plain = (nw.Boolean, nw.Date, nw.Datetime, nw.Duration)
    if is_number(dtype) or dtype in plain:
        values = series.to_numpy()  # which turns integers with nulls into floats
        lost = dtype.is_integer() and values.dtype.kind == "f" and beyond_float(values)
        if values.dtype != object and not lost:
            return read_array(values)
    cells = factorise(series.to_list(), dtype in (nw.Categorical, nw.Enum))
    if isinstance(dtype, nw.Enum):
        return cells._replace(order=dtype.categories)
    if cells.declared and not series.implementation.is_polars():  # Arrow's dictionary
        array = (
            nw.dependencies.get_pyarrow()
            .chunked_array(series.to_arrow())
            .combine_chunks()
        )
        if array.type.ordered:
            return cells._replace(order=tuple(array.dictionary.to_pylist()))
    return cells


def read_pandas(series: Any) -> ColumnData:
    """Read a column of pandas, directly if its type is one of the commonest."""
    dtype = series.dtype
    if dtype.name in ("object", "str", "string", "category"):
        codes, distinct = series.array.factorize()
        cells = drop_unused(distinct.tolist(), codes, dtype.name == "category")
        ordered = cells.declared and dtype.ordered
        return cells._replace(order=tuple(dtype.categories) if ordered else ())
    if isinstance(dtype, np.dtype):
        return read_array(series.to_numpy())
    return read_series(nw.from_native(series, series_only=True))
