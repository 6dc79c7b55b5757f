"""Decide what each column is, from summaries of the training rows (library)."""

import re
from collections import Counter
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from gbdt.data.categories import MAX_LEVELS, count_labels, pool_levels
from gbdt.data.column_schema import Column
from gbdt.data.columns import (
    Categorical,
    ColumnData,
    Label,
    Numeric,
    as_label,
    as_labels,
    as_numbers,
    find_resolution,
    is_missing,
    parse_column,
    scalar_kind,
)
from gbdt.data.diagnostics import (
    check_text,
    expects_new_levels,
    loses_precision,
    warn,
    warn_precision_loss,
)
from gbdt.data.durations import parse_duration
from gbdt.data.names import declared_categories
from gbdt.data.table import SparseRows, Table, require_dense, unreadable
from gbdt.data.zones import NAIVE, SEVERAL, Zone


class ColumnSummary(NamedTuple):
    """All that a schema needs to know about a column, or about a part of one."""

    kind: str
    missing: bool
    counts: Counter[Label]  # of a category's levels
    declared: bool = False  # did the user ask for a category?
    lossy: bool = False  # did values that differ become the same float?
    order: tuple[Label, ...] = ()  # the levels, if the type gives them an order
    resolution: int = 0  # of dates and durations
    zones: frozenset[Zone] = frozenset()  # of dates
    rows: int = 0


COMPLETE = ColumnSummary("number", False, Counter())  # numbers, with none missing


def iso_dates(cells: ColumnData) -> Numeric | None:
    """Read a column whose every value is a date, written year-month-day."""
    values = cells.distinct if isinstance(cells, Categorical) else []
    if all(re.match(r"\s*\d{4}-\d\d-\d\d", str(as_label(x))) for x in values):
        return as_numbers(parse_column(cells, "date"))
    return None


def text_durations(cells: ColumnData) -> Numeric | None:
    """Read a column whose every value is a time of day or a duration, in text."""
    values = cells.distinct if isinstance(cells, Categorical) else []
    if any(parse_duration(str(as_label(x)).strip()) is None for x in values):
        return None
    colons = {str(x).count(":") for x in values}
    if {1, 2} <= colons:  # beside 1:02:03, the text 19:30 may be minutes and seconds
        return None
    return as_numbers(parse_column(cells, "duration"))


def summarise_column(
    name: str, cells: ColumnData, declared: bool, mixed: bool = False
) -> ColumnSummary:
    """Tell a column's kind from its type. Text is a category, unless it holds times.

    `mixed` forces a category, for a column whose kind differs between partitions.
    """
    order = getattr(cells, "order", ()) if not declared else ()
    declared |= isinstance(cells, Categorical) and cells.declared
    numbers = None
    if not (declared or mixed):
        numbers = as_numbers(cells) or iso_dates(cells) or text_durations(cells)
    if numbers:
        missing = np.isnan(numbers.values)
        kind = "empty" if missing.all() else numbers.kind
        lossy = loses_precision(cells, numbers)
        unit = find_resolution(numbers)
        summary = ColumnSummary(kind, bool(missing.any()), Counter(), lossy=lossy)
        zones = numbers.zones if kind == "date" else frozenset()
        return summary._replace(resolution=unit, zones=zones, rows=len(missing))
    values = cells.distinct if isinstance(cells, Categorical) else []
    for cell in values:
        nested = isinstance(cell, tuple | frozenset)
        interval = hasattr(cell, "closed_left")  # as pandas' cut makes them
        if nested or not (declared or interval or scalar_kind(cell)[0] != "other"):
            raise unreadable(name, f"{type(cell).__name__} objects, such as {cell!r}")
    labels = as_labels(cells)
    kind = "category" if labels.distinct else "empty"
    counts = count_labels(labels)
    order = tuple(as_label(level) for level in order if not is_missing(level))
    any_missing = bool(labels.codes.min() < 0)
    summary = ColumnSummary(kind, any_missing, counts, declared, order=order)
    return summary._replace(rows=len(labels.codes))


def summarise(
    table: Table, categorical_features: Any = "from_dtype", mixed: Collection[int] = ()
) -> list[ColumnSummary]:
    """Summarise each column. Those in `mixed` have another kind in other partitions."""
    declared = set()
    if not isinstance(categorical_features, str):  # a million names are slow to make
        declared = set(declared_categories(table.names, categorical_features))
    if declared:
        require_dense(table.data, "categorical_features")
    floats = None if declared or mixed else table.floats()
    if floats is not None:
        incomplete = ColumnSummary("number", True, Counter())
        if isinstance(floats, SparseRows):
            counts = floats.count_missing().tolist()
            return [incomplete if count else COMPLETE for count in counts]
        if not np.isnan(floats.min()):  # far quicker than asking each column
            return [COMPLETE] * len(table.keys)
        missing = np.isnan(floats.min(axis=0))  # min keeps a NaN, and fmin skips it
        kinds = np.where(np.isnan(np.fmin.reduce(floats)), "empty", "number").tolist()
        return [ColumnSummary(k, bool(m), Counter()) for k, m in zip(kinds, missing)]
    return [
        summarise_column(name, table.column(j), j in declared, j in mixed)
        for j, name in enumerate(table.names)
    ]


def common_zone(name: str, zones: set[Zone]) -> Zone | None:
    """Return the zone in which a column's hours and weekdays will be taken."""
    if len(zones) == 1:
        return next(iter(zones))
    named = sorted(zone.name or "none" for zone in zones)
    warn(
        f"Column {name!r} has dates in more than one time zone, such as {named[0]} and "
        f"{named[1]}, so hours and weekdays are taken in UTC. Give it one zone, as in "
        'to_datetime(column, utc=True).dt.tz_convert("Australia/Sydney").'
    )
    return None if NAIVE in zones else SEVERAL


def infer_column(name: str, *parts: ColumnSummary) -> Column:
    """Join the summaries of a column's parts, and warn of whatever looks amiss."""
    if parts == (COMPLETE,):  # a sparse table may have a million such columns
        return Column(name, "number")
    kinds = {part.kind for part in parts if part.kind != "empty"}
    (kind,) = kinds or {"empty"}
    counts: Counter[Label] = Counter()
    for part in parts:
        counts.update(part.counts)
    if any(part.lossy for part in parts):
        warn_precision_loss(name, kind)
    if counts and not any(part.declared for part in parts):
        check_text(name, counts)
    missing = any(part.missing for part in parts)
    if kind in ("date", "duration"):
        resolution = min(part.resolution for part in parts if part.kind == kind)
        zones = {zone for part in parts for zone in part.zones}
        zone = common_zone(name, zones) if zones else None
        return Column(name, kind, missing, resolution=resolution, zone=zone)
    orders = {part.order for part in parts if part.counts}
    order = orders.pop() if len(orders) == 1 else ()  # the parts must agree on it
    spelled_apart = len(set(map(str, order))) == len(order)
    if spelled_apart and 0 < len(order) <= MAX_LEVELS:
        return Column(name, kind, missing, list(order), ordered=True)
    levels, pooled, other = pool_levels(counts, sum(part.rows for part in parts))
    unique = expects_new_levels(counts)
    return Column(name, kind, missing, levels, pooled, identifier=unique, other=other)
