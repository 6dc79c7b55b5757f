"""Dates in SQL that both SQLite and DuckDB read (library)."""

from dataclasses import dataclass

from gbdt.data.column_schema import Column
from gbdt.data.zones import NAIVE, UTC
from gbdt.io.export.sql_inputs import stop
from gbdt.io.export.sql_trees import sql_case, sql_name, sql_number, sql_text


@dataclass
class Term:
    """An SQL expression, from which Python's operators write longer ones."""

    sql: str

    def __str__(self) -> str:
        return self.sql

    def __neg__(self) -> "Term":
        return Term(f"-({self})")  # without brackets, -- would begin a comment

    def __add__(self, other: "Term | int") -> "Term":
        return Term(f"({self} + {other})")

    def __sub__(self, other: "Term | int") -> "Term":
        return Term(f"({self} - {other})")

    def __mul__(self, other: "Term | float") -> "Term":
        if isinstance(other, float):
            return Term(f"({self} * {sql_number(other)})")
        return Term(f"{self} * {other}")

    def __truediv__(self, other: "Term") -> "Term":
        return Term(f"({self} / NULLIF({other}, 0))")

    def __floordiv__(self, other: float) -> "Term":
        return Term(f"CAST(FLOOR({self} / {other:.1f}) AS INTEGER)")

    def __mod__(self, other: int) -> "Term":
        # SQL's MOD of a negative number is negative, and Python's is not.
        return Term(f"MOD(MOD({self}, {other}) + {other}, {other})")


def digits(text: str, first: int, length: int = 2) -> Term:
    """Read part of a text as a number, which is 0 if the text ends before it."""
    return Term(f"CAST('0' || SUBSTR({text}, {first}, {length}) AS DOUBLE)")


def seconds(clock: str) -> Term:
    return (digits(clock, 1) * 60 + digits(clock, 4)) * 60 + digits(clock, 7)


def like_any(text: str, *shapes: str) -> str:
    """Match text to shapes in which a 9 stands for any digit."""
    patterns = [shape.replace("9", "[0-9]") for shape in shapes]
    return "(" + " OR ".join(f"{text} GLOB '{each}'" for each in patterns) + ")"


NO_SUCH_DAYS = ["02-30", "02-31", "04-31", "06-31", "09-31", "11-31"]


def lost_zone_seconds(cell: str) -> Term:
    """Return the seconds of a UTC offset that DuckDB's text leaves out.

    It writes -04:56:02 as -04:56, so we read the text back and subtract.
    """
    reread = f"CAST(CAST({cell} AS TEXT) AS TIMESTAMPTZ)"
    lost = f"CAST(CAST({cell} AS TIMESTAMPTZ) - {reread} AS TEXT)"  # as in -00:00:02
    signed = f"CAST(REPLACE({lost}, '00:00:', '') AS DOUBLE)"
    has_zone = f"TYPEOF({cell}) = 'TIMESTAMP WITH TIME ZONE'"
    return Term(sql_case([([has_zone], signed), ([], "0")]))


def wrong_zone(column: Column, has_none: str, is_utc: str) -> tuple[str, str] | None:
    """Return a condition for the dates that `predict` would refuse, and the reason."""
    if column.zone is None or column.zone == UTC:
        return None
    if column.zone == NAIVE:
        return f"NOT ({has_none} OR {is_utc})", "had no time zone in training"
    return has_none, f"had a time zone in training, {column.zone.name}, and needs one"


def date_input(column: Column) -> str:
    """Read text such as 2024-01-31 18:30:00.25+09:00 as microseconds since 1970."""
    text = f"TRIM(CAST(t.{sql_name(column.name)} AS TEXT))"
    day = f"SUBSTR({text}, 1, 10)"
    rest = f"SUBSTR({text}, 12)"
    zone = f"LTRIM({rest}, '0123456789:.')"
    clock = f"SUBSTR({rest}, 1, LENGTH({rest}) - LENGTH({zone}))"

    years = digits(text, 1, 4) - 1  # whole years since the start of the year 1
    day_of_year = Term(f"CAST(STRFTIME('%j', DATE({day})) AS DOUBLE)")
    days = years * 365 + years // 4 - years // 100 + years // 400 + day_of_year
    sign = Term(f"CASE WHEN {zone} GLOB '-*' THEN -1 ELSE 1 END")
    ahead = sign * seconds(f"SUBSTR({zone}, 2)")
    whole = ((days - 719_163) * 86_400 + seconds(clock) - ahead) * 1_000_000
    whole += lost_zone_seconds(f"t.{sql_name(column.name)}") * 1_000_000
    value = f"{whole} + ROUND({digits(clock, 9, 10)} * 1e9) / 1e3"

    well_formed = [
        like_any(text, "9999-99-99", "9999-99-99[ T]99:99*"),
        like_any(clock, "", "99:99", "99:99:99", "99:99:99.9*"),
        like_any(zone, "", "Z", "[-+]99", "[-+]99:99", "[-+]99:99:99"),
    ]
    leap = f"STRFTIME('%j', DATE(SUBSTR({text}, 1, 4) || '-12-31')) = '366'"
    exists = [  # SQLite would take 30 February for a day in March
        f"SUBSTR({text}, 6, 5) NOT IN ({', '.join(map(sql_text, NO_SUCH_DAYS))})",
        f"(SUBSTR({text}, 6, 5) <> '02-29' OR {leap})",
    ]
    other = stop(column, "must hold dates such as 2024-01-31 18:30")
    blank = [f"COALESCE({text}, '') = ''"]
    valid = f"COALESCE({value}, {other})"  # DATE gives NULL for a thirteenth month
    checked = sql_case([(exists, valid), ([], other)])
    branches = [(blank, "NULL"), (well_formed, checked), ([], other)]
    if refusal := wrong_zone(column, f"{zone} = ''", f"TRIM({zone}, '+-0:Z') = ''"):
        condition, reason = refusal
        branches.insert(1, ([*well_formed, condition], stop(column, reason)))
    return sql_case(branches)


def clock_input(column: Column) -> str:
    """Read text such as 18:30 or 18:30:00.25 as microseconds since midnight."""
    text = f"TRIM(CAST(t.{sql_name(column.name)} AS TEXT))"
    zone = f"LTRIM({text}, '0123456789:.')"  # which `predict` ignores too
    clock = f"SUBSTR({text}, 1, LENGTH({text}) - LENGTH({zone}))"
    value = f"{seconds(clock) * 1_000_000} + ROUND({digits(clock, 9, 10)} * 1e9) / 1e3"
    well_formed = [
        like_any(clock, "[0-2]9:[0-5]9", "99:[0-5]9:[0-5]9", "99:[0-5]9:[0-5]9.9*"),
        like_any(zone, "", "Z", "[-+]99", "[-+]99:99", "[-+]99:99:99"),
    ]
    other = stop(column, "must hold times such as 18:30:00")
    blank = [f"COALESCE({text}, '') = ''"]
    return sql_case([(blank, "NULL"), (well_formed, value), ([], other)])
