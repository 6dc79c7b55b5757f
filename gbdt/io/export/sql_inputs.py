"""Read a table's columns in SQL as `Schema.encode` reads them (library)."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from gbdt.data.column_schema import Column
from gbdt.data.columns import as_label
from gbdt.io.export.common import SPACES, number_codes, numeral_codes, text_codes
from gbdt.io.export.sql_cases import case_by_key
from gbdt.io.export.sql_trees import sql_case, sql_name, sql_text


def stop(column: Column, wanted: str) -> str:
    """Write SQL that stops the query with a message, by means of a bad JSON path."""
    complaint = sql_text(f"$ Column {column.name} {wanted}: ")
    cell = f"CAST(t.{sql_name(column.name)} AS TEXT)"
    return f"CAST(JSON_EXTRACT('{{}}', {complaint} || {cell}) AS DOUBLE)"


def number_input(column: Column) -> str:
    """Read a column as a float64, with NULL for every kind of missing value."""
    cell = f"t.{sql_name(column.name)}"
    missing = f"LOWER(TRIM(CAST({cell} AS TEXT))) IN ('', 'nan', '-nan')"
    number = f"CAST({cell} AS DOUBLE)"  # SQLite would read "N/A" as 0
    unreadable = [f"TYPEOF({cell}) IN ('text', 'blob')", f"{number} <> {cell}"]
    text = stop(column, "holds text. Store it as REAL, NULL if missing")
    return sql_case([([missing], "NULL"), (unreadable, text), ([], number)])


class Reading(NamedTuple):
    """One way to find a cell's level."""

    value: str  # SQL for what to look up
    codes: dict[Any, int]
    condition: str = ""  # SQL for the cells that may be read so; by default, all


def first_match(
    column: Column,
    readings: list[Reading],
    missing: str,
    write: Callable[..., str] = case_by_key,
) -> str:
    """Write SQL for the code from the first reading that finds the cell's level.

    Codes count from 1, as SUBSTR does, and missing values get the last. `missing` is
    a condition that tells a missing value from a level that no reading finds.
    """
    tries = []
    for value, codes, condition in readings:
        if codes:
            found = write(value, {key: str(code + 1) for key, code in codes.items()})
            tries.append(
                f"CASE WHEN {condition} THEN {found} END" if condition else found
            )
    last = str(column.size + 1)
    if column.other:
        last = sql_case([([missing], last), ([], str(column.size))])
    return f"COALESCE({', '.join(tries or ['NULL'])}, {last})"


def is_blank(text: str, code_point: str = "UNICODE") -> str:
    """Write a condition for text that holds nothing but white space."""
    rest = f"TRIM({text}, ' \t\r\n')"
    spaces = ", ".join(str(ord(x)) for x in SPACES)
    one_kind = f"TRIM({rest}, ' ' || SUBSTR({rest}, 1, 1)) = ''"
    return f"({rest} = '' OR {code_point}({rest}) IN ({spaces}) AND {one_kind})"


def byte_codes(texts: dict[str, int]) -> dict[str, int]:
    """Key by hexadecimal bytes the levels that a cast from binary might misspell."""
    codes: dict[str, int] = {}
    for text, code in texts.items():
        if re.search(r"""[^ -~]|['"\\]""", text):
            plain = text.encode(errors="replace")
            # `as_label` writes a byte that is not UTF-8 as \xff.
            raw = re.sub(
                rb"\\x([89a-f][0-9a-f])", lambda x: bytes([int(x[1], 16)]), plain
            )
            codes |= {
                x.hex().upper(): code for x in (plain, raw) if as_label(x) == text
            }
    return codes


def long_codes(texts: dict[str, int]) -> dict[str, int]:
    """Select the whole numbers that may have more digits than a float64 holds."""
    return {x: code for x, code in texts.items() if re.fullmatch(r"-?\d{16,}", x)}


FLOATS = "('real', 'FLOAT', 'DOUBLE')"


def has_text_levels(column: Column) -> bool:
    return any(isinstance(level, str) for level in column.levels + column.pooled)


def is_numeral(text: str) -> list[str]:
    """Write the conditions for text in plain digits, such as 007 or -2.50."""
    return [
        f"({text} GLOB '[0-9]*' OR {text} GLOB '-[0-9]*')",
        f"TRIM(LTRIM({text}, '-'), '0123456789') IN ('', '.')",
        f"{text} GLOB '*[0-9]'",
    ]


def is_numeric(cell: str, column: Column) -> str:
    """Write a condition for the cells that are to be matched by their value."""
    kind = f"TYPEOF({cell})"
    exact = f"ABS(CAST({cell} AS DOUBLE)) < {2**53}"  # or long integers might merge
    types = ["integer", "*INT", "*INTEGER", "BIGNUM", "DECIMAL*[0-9])", "BOOLEAN"]
    is_other_number = " OR ".join(f"{kind} GLOB '{pattern}'" for pattern in types)
    branches = [([f"{kind} IN {FLOATS}"], "1"), ([is_other_number], exact)]
    if not has_text_levels(column):  # then one table serves both 7 and "007"
        branches.append((is_numeral(f"CAST({cell} AS TEXT)"), exact))
    return sql_case([*branches, ([], "0")])


def category_input(column: Column) -> str:
    """Read a column as its levels' codes, whatever type it is stored in."""
    cell = f"t.{sql_name(column.name)}"
    kind = f"TYPEOF({cell})"
    text = f'CAST({cell} AS TEXT) COLLATE "binary"'
    texts = text_codes(column)
    numbers = number_codes(column)
    with_nul = {x: texts.pop(x) for x in list(texts) if "\0" in x}  # no literal has one
    binary = f"{kind} IN ('blob', 'BLOB')"
    before_point = f"SUBSTR({text}, 1, INSTR({text}, '.') - 1)"
    readings = [
        Reading(f"HEX(CAST({cell} AS BLOB))", byte_codes(texts | with_nul), binary),
        Reading(text, texts, f"{kind} NOT IN {FLOATS}" if numbers else ""),
        Reading(f"HEX(CAST({cell} AS TEXT))", byte_codes(with_nul)),
        Reading(f"CAST({cell} AS DOUBLE)", numbers, is_numeric(cell, column)),
        Reading(before_point, long_codes(texts), f"{kind} GLOB 'DECIMAL*'"),
    ]
    if has_text_levels(column):
        digits = f"CAST({cell} AS TEXT)"
        in_digits = " AND ".join([f"{kind} NOT IN {FLOATS}", *is_numeral(digits)])
        value = f"CAST({digits} AS DOUBLE)"
        readings.append(Reading(value, numeral_codes(column), in_digits))
    not_a_number = f"{kind} IN {FLOATS} AND {text} IN ('nan', '-nan')"
    missing = f"{cell} IS NULL OR {is_blank(text)} OR {not_a_number}"
    return first_match(column, readings, missing)
