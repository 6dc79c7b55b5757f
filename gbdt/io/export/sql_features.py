"""Derived features in SQL (library)."""

import math
import sys
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from gbdt.data.schema import Schema
from gbdt.data.zones import Zone
from gbdt.features.statistics import MISSING_CODE, STRIDE
from gbdt.io.export.sql_cases import case_by_key, step_function
from gbdt.io.export.sql_dates import Term
from gbdt.io.export.sql_dialects import (
    POSTGRESQL,
    SQLITE_AND_DUCKDB,
    Dialect,
    sql_input,
)
from gbdt.io.export.sql_trees import sql_number
from gbdt.tree import Floats


@dataclass
class SqlEngine:
    """Writes the parts of a formula that Python's operators cannot."""

    sizes: dict[str, int]  # how many codes each source has, by its name in the query
    dialect: Dialect = SQLITE_AND_DUCKDB
    clocks: dict[str, str] = field(default_factory=dict)  # a step before the features

    def local_time(self, date: Term, zone: Zone) -> Term:
        """Give the result a column of its own, since a formula repeats its date."""
        offset = step_function(date.sql, zone.changes, zone.offsets)
        self.clocks[f"local_{date}"] = f"{date} + {offset}"
        return Term(f"local_{date}")

    def look_up(self, codes: Any, keys: Floats, values: Floats, default: float) -> Term:
        *first, last = (code.sql for code in codes)

        def sql_code(source: str, code: float) -> int:
            """In SQL the codes count from 1, and missing values come last."""
            return 1 + (self.sizes[source] if code == MISSING_CODE else int(code))

        def search(source: str, results: dict[int, str]) -> str:
            return case_by_key(
                source, results, for_sqlite=self.dialect is not POSTGRESQL
            )

        tables: dict[float, dict[int, str]] = defaultdict(dict)
        for key, value in zip(keys.tolist(), values.tolist()):
            tables[key // STRIDE][sql_code(last, key % STRIDE)] = sql_number(value)
        if first:
            inner = {sql_code(first[0], x): search(last, tables[x]) for x in tables}
            found = search(first[0], inner)
        else:
            found = search(last, tables[0])
        if not math.isnan(default):
            found = f"COALESCE({found}, {sql_number(default)})"
        return Term(f"CAST({found} AS DOUBLE PRECISION)")


def sql_feature(schema: Schema, position: int, engine: SqlEngine) -> str:
    """Write a derived feature as the trees read it, from the sources z0, z1, ..."""
    feature = schema.derived[position - len(schema.columns)]
    value = feature.formula(engine, *(Term(f"z{j}") for j in feature.sources))
    if size := schema.features[position].size:  # numbered as by `category_input`
        return f"COALESCE({value + 1}, {size + 1})"
    if feature.source_kind != "number":  # then nothing is infinite
        return str(value)
    largest = sql_number(sys.float_info.max)
    return f"CASE WHEN ABS({value}) <= {largest} THEN {value} END"


def sql_features(
    schema: Schema, used: list[int], dialect: Dialect = SQLITE_AND_DUCKDB
) -> dict[str, dict[str, str]]:
    """Return, by title, the step that reads the table and any that derive more."""
    plain = [j for j in used if j < len(schema.columns)]
    made = [j for j in used if j >= len(schema.columns)]
    inputs = {f"x{j}": sql_input(schema.columns[j], dialect) for j in plain}
    if not made:
        return {"inputs": inputs or {"x": "NULL"}}
    read = {i for j in made for i in schema.derived[j - len(schema.columns)].sources}
    columns = {f"z{j}": schema.source.columns[j] for j in sorted(read)}
    sources = {name: sql_input(column, dialect) for name, column in columns.items()}
    engine = SqlEngine({name: column.size for name, column in columns.items()}, dialect)
    features = {f"x{j}": sql_feature(schema, j, engine) for j in made}

    steps = {"inputs": inputs | sources}
    if engine.clocks:
        steps["clocks"] = {name: name for name in steps["inputs"]} | engine.clocks
    return steps | {"derived": {name: name for name in inputs} | features}
