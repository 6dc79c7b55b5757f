"""What differs between SQLite, DuckDB and PostgreSQL (library)."""

import math
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from gbdt.data.column_schema import Column
from gbdt.io.export.common import number_codes, numeral_codes, text_codes
from gbdt.io.export.sql_cases import case_by_key
from gbdt.io.export.sql_dates import clock_input, date_input, wrong_zone
from gbdt.io.export.sql_inputs import (
    Reading,
    byte_codes,
    category_input,
    first_match,
    has_text_levels,
    is_blank,
    long_codes,
    number_input,
)
from gbdt.io.export.sql_trees import sql_case, sql_name, sql_number, sql_text


def postgres_text(text: str) -> str:
    """Quote text, so that no setting can change what its backslashes mean."""
    if "\\" not in text:
        return sql_text(text)
    return "E" + sql_text(text.replace("\\", "\\\\"))


def postgres_cell(column: Column) -> tuple[str, str]:
    """Return a cell's text, and the name of its type or of its domain's type."""
    cell = f"t.{sql_name(column.name)}"
    return f"CAST({cell} AS TEXT)", f"CAST(PG_TYPEOF(COALESCE({cell}, NULL)) AS TEXT)"


POSTGRES_FLOATS = "('real', 'double precision')"


def postgres_number(column: Column) -> str:
    text, kind = postgres_cell(column)
    word = f"LOWER(TRIM({text}))"
    precision = "CAST(CURRENT_SETTING('extra_float_digits') AS INTEGER)"
    rounded = f"'Floats are rounded. SET extra_float_digits = 1, to read ' || {text}"
    branches = [
        ([f"{word} IN ('', 'nan', '-nan')"], "NULL"),
        ([f"{word} IN ('true', 'false')"], f"CAST({word} = 'true' AS INTEGER)"),
        (
            [f"{kind} IN {POSTGRES_FLOATS}", f"{precision} < 1"],
            f"CAST({rounded} AS DOUBLE PRECISION)",
        ),
    ]
    return sql_case([*branches, ([], f"CAST({text} AS DOUBLE PRECISION)")])


def postgres_key(key: str | float) -> str:
    if isinstance(key, str):
        return postgres_text(key)
    return sql_number(key) if math.isfinite(key) else f"'{key}'"


def postgres_spelling(column: Column) -> tuple[str, str]:
    """Return a cell's text as a client receives it, and its bytes in hexadecimal."""
    text, kind = postgres_cell(column)
    # A cast to text adds a mask to an address, and strips the padding of char(n).
    # CONCAT does neither. Levels that have no padding are matched without it.
    padded = any(level.endswith(" ") for level in text_codes(column))
    changed = "('inet', 'character')" if padded else "('inet')"
    as_sent = f"CONCAT(t.{sql_name(column.name)})"
    binary = f"CAST({text} AS BYTEA)"
    unescaped = postgres_text(r"^[^\\]*$")
    if_plain = f"SUBSTRING(ENCODE({binary}, 'escape') FROM {unescaped})"
    is_binary = [f"{kind} = 'bytea'"]
    spelt = sql_case(
        [(is_binary, if_plain), ([f"{kind} IN {changed}"], as_sent), ([], text)]
    )
    content = sql_case([(is_binary, binary), ([], f"CONVERT_TO({spelt}, 'UTF8')")])
    return f'{spelt} COLLATE "C"', f"UPPER(ENCODE({content}, 'hex'))"


def postgres_category(column: Column) -> str:
    text, kind = postgres_cell(column)
    number = postgres_number(column)
    spelt, hexadecimal = postgres_spelling(column)
    texts = text_codes(column)
    numbers = number_codes(column)
    writable = {x: code for x, code in texts.items() if "\0" not in x}
    tests = [f"{kind} IN ('smallint', 'integer', 'bigint', 'numeric', 'boolean')"]
    in_digits = f"{text} COLLATE \"C\" ~ '^-?[0-9]+([.][0-9]+)?$'"
    if not has_text_levels(column):  # then one table serves both 7 and "007"
        tests.append(in_digits)
    is_float = f"{kind} IN {POSTGRES_FLOATS}"
    exact = f"ABS({number}) < {2**53}"
    branches = [([is_float], "TRUE"), ([" OR ".join(tests)], exact), ([], "FALSE")]
    readings = [
        Reading(spelt, writable, f"NOT {is_float}" if numbers else ""),
        Reading(hexadecimal, byte_codes(texts)),
        Reading(number, numbers, sql_case(branches)),
        Reading(
            f"SPLIT_PART({text}, '.', 1)", long_codes(texts), f"{kind} = 'numeric'"
        ),
    ]
    if has_text_levels(column):
        readings.append(Reading(number, numeral_codes(column), in_digits))
    write = partial(case_by_key, literal=postgres_key, for_sqlite=False)
    not_a_number = f"({is_float} OR {kind} = 'numeric') AND {text} = 'NaN'"
    missing = f"{text} IS NULL OR {is_blank(spelt, 'ASCII')} OR {not_a_number}"
    return first_match(column, readings, missing, write)


def postgres_time(column: Column) -> str:
    since = f"EXTRACT(EPOCH FROM t.{sql_name(column.name)})"
    value = f"CAST(ROUND({since} * 1000000) AS DOUBLE PRECISION)"
    text, kind = postgres_cell(column)
    has_none = f"{kind} <> 'timestamp with time zone'"
    is_utc = f"EXTRACT(TIMEZONE FROM CAST({text} AS TIMESTAMPTZ)) = 0"
    if refusal := wrong_zone(column, has_none, is_utc):
        condition, reason = refusal
        complaint = postgres_text(f"Column {column.name} {reason}: ")
        stop = f"CAST({complaint} || {text} AS DOUBLE PRECISION)"  # NULL stays NULL
        return sql_case([([condition], stop), ([], value)])
    return value


def postgres_duration(column: Column) -> str:
    """Read an interval, or a time of day in any type, as it would arrive in Python."""
    text, kind = postgres_cell(column)
    clock = "^[0-9]+:[0-9]{2}(:[0-9]{2}([.][0-9]+)?)?(Z|[-+][0-9:]+)?$"
    is_clock = f"TRIM({text}) COLLATE \"C\" ~ '{clock}'"
    complaint = postgres_text(
        f"Column {column.name} must hold times such as 18:30:00: "
    )
    branches = [
        ([f"{kind} = 'interval'"], f"CAST({text} AS INTERVAL)"),
        ([f"TRIM({text}) = ''"], "NULL"),
        ([is_clock], f"CAST(CAST({text} AS TIME) AS INTERVAL)"),  # with no zone
    ]
    span = sql_case([*branches, ([], f"CAST({complaint} || {text} AS INTERVAL)")])
    # A year has 365 days for a client, and six hours more for EPOCH.
    seconds = f"EXTRACT(EPOCH FROM {span}) - 21600 * EXTRACT(YEAR FROM {span})"
    return f"CAST(ROUND(({seconds}) * 1000000) AS DOUBLE PRECISION)"


def duckdb_duration(column: Column) -> str:
    cell = f"t.{sql_name(column.name)}"
    length = f"CAST(EPOCH_US(CAST({cell} AS INTERVAL)) AS DOUBLE)"
    is_interval = [f"TYPEOF({cell}) = 'INTERVAL'"]
    return sql_case([(is_interval, length), ([], clock_input(column))])


def without_jit(expression: str) -> str:
    """Keep PostgreSQL from compiling a long expression, which takes it many seconds.

    It neither counts the cost of a VALUES list nor compiles it. The list needs a
    second row, or it would be merged into the query. Its first row needs a subquery,
    or the expression would be set up anew for every row of the table.
    """
    if expression.count("WHEN") < 20:
        return expression
    rows = f"VALUES ({expression}, 1 IN (SELECT 1)), (NULL, FALSE)"
    return f"(SELECT result FROM ({rows}) AS list (result, wanted) WHERE wanted)"


@dataclass(frozen=True)
class Dialect:
    inputs: dict[str, Callable[[Column], str]]  # how to read each kind of column
    text: Callable[[str], str] = sql_text
    max_columns: int = 2000
    name_key: Callable[[bytes], bytes] = bytes.lower  # equal keys are the same name
    name_rule: str = "SQL ignores the case of names"
    wrap: Callable[[str], str] = str  # is applied to each column of each step


SQLITE_AND_DUCKDB = Dialect(
    {"number": number_input, "category": category_input, "date": date_input}
)
SQLITE = Dialect(SQLITE_AND_DUCKDB.inputs | {"duration": clock_input})
DUCKDB = Dialect(SQLITE_AND_DUCKDB.inputs | {"duration": duckdb_duration})
POSTGRESQL = Dialect(
    inputs={
        "number": postgres_number,
        "category": postgres_category,
        "date": postgres_time,
        "duration": postgres_duration,
    },
    text=postgres_text,
    max_columns=1664,
    name_key=lambda name: name[:63].decode(errors="ignore").encode(),
    name_rule="PostgreSQL reads only 63 bytes of a name",
    wrap=without_jit,
)
DIALECTS = {
    None: SQLITE_AND_DUCKDB,
    "sqlite": SQLITE,
    "duckdb": DUCKDB,
    "postgresql": POSTGRESQL,
}


TIME = re.compile(  # as `format_time` writes a date or a duration
    r"(\d{4}-\d\d-\d\d(T[\d:.]+)?|(-\(?)?(\d+ days?, )?\d+:\d\d:\d\d[.\d]*\)?)( .+ µs)?"
)


def sql_input(column: Column, dialect: Dialect = SQLITE_AND_DUCKDB) -> str:
    """Read a column of the table t as the number that the trees compare."""
    if column.levels and all(TIME.fullmatch(str(x)) for x in column.levels):
        raise ValueError(
            f"Column {column.name!r} holds dates or durations as levels, which SQL "
            "engines do not spell alike. Fit it as dates or durations, not categories."
        )
    if column.kind not in dialect.inputs:
        raise ValueError(
            f"Column {column.name!r} holds durations, for which SQLite has no type. "
            'Make it a number before fit, or pass dialect="duckdb" or "postgresql", '
            'or "sqlite" if they are stored as text such as 18:30:00.'
        )
    value = dialect.inputs[column.kind](column)
    if column.offset:  # `predict` has no answer for an infinite one either
        largest = sql_number(sys.float_info.max)
        return f"CASE WHEN ABS({value}) <= {largest} THEN {value} END"
    if not column.missing_range:
        return value
    low, high = map(sql_number, column.missing_range)
    return f"CASE WHEN {value} NOT BETWEEN {low} AND {high} THEN {value} END"
