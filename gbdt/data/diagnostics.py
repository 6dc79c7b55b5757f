"""Warnings about columns that are probably not what their owner thinks (library)."""

import calendar
import re
import sys
import unicodedata
import warnings
from collections import Counter
from collections.abc import Collection, Mapping

import numpy as np

from gbdt.data.columns import ColumnData, Label, Numeric


class DataWarning(UserWarning):
    """The data can be used, but the result may not be what was meant.

    The message names the cause and the cure. To stop at such a warning, or to hear no
    more of them, use Python's own filters with "error" or "ignore".

    Examples
    --------
    >>> import warnings, gbdt
    >>> with warnings.catch_warnings(record=True, action="always") as caught:
    ...     model = gbdt.GBDTRegressor().fit([["1,5"], ["2,5"]], [0, 1])
    >>> print(caught[0].message)
    Column 'x0' is text, but mostly looks like ...
    """


def warn(message: str) -> None:
    """Warn, and point at the user's own line, however deep the call has gone."""
    libraries = ("gbdt.", "sklearn.", "joblib.")
    frame = sys._getframe()
    level = 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(libraries):
        frame = frame.f_back
        level += 1
    warnings.warn(message, DataWarning, stacklevel=level)


def brief_repr(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


CALENDAR_WORDS = {"am", "pm", "st", "nd", "rd", "th", "of", "at", "sept"} | {
    name.casefold()[:length]
    for name in [*calendar.month_name, *calendar.day_name]
    for length in (3, None)
}
# What may stand before a number: signs, and a word such as EUR, R$ or approx.
PREFIX = r"\W*([^\W\d]{1,3}[ $]|[^\W\d]+[.,])?\W*"
BAND = r"(\d+(\+|-[1-9]\d*)|[<>≤≥]=? ?\d+)( \D*)?|[(\[]\S+, ?\S+[)\]]"  # 10-14, (0, 5]
SERIAL = r"\d{3,}-(\d+-)?\d{3}[-\d]*|\d+-[A-Z]+"  # 555-123-4567, 1234-A
SHORT_NAME = r"\d+[A-Za-z]+|[A-Z]?[a-z]+\.? \d+"  # 4WD, Day 1


def find_unit(text: str, many: bool) -> str | None:
    """Return the letters beside a number or a date, or None if the text is a name.

    `many` says that the column has too many values to be a list of names like 4WD.
    """
    bare = re.sub(
        r"[^\W\d]+", lambda x: "/" if x[0].casefold() in CALENDAR_WORDS else x[0], text
    )
    digit = re.search(r"\d", bare)
    if not digit or not re.fullmatch(PREFIX, bare[: digit.start()]):
        return None
    if re.fullmatch(f"{BAND}|{SERIAL}" if many else f"{BAND}|{SHORT_NAME}", text):
        return None
    suffix = "".join(filter(str.isalpha, bare[digit.start() :]))
    if len(suffix) > 6 and not (many and suffix.islower()):  # 12 Main Street
        return None
    return "".join(filter(str.isalpha, bare)).casefold()


def numeric_texts(labels: Collection[Label]) -> list[Label]:
    """Find the numbers and dates. Unlike serial numbers, they have a unit in common."""
    many = len(labels) > 10
    units = {label: find_unit(str(label).strip(), many) for label in labels}
    uses = Counter(unit for unit in units.values() if unit is not None)
    fewest = max(2, len(labels) / 100) if many else 1
    return [x for x, unit in units.items() if unit is not None and uses[unit] >= fewest]


def is_identifier(distinct: int, rows: int) -> bool:
    return rows >= 20 and distinct >= 0.9 * rows


def expects_new_levels(counts: Counter[Label]) -> bool:
    """Say whether a quarter or more of new rows will have a level that is not here.

    Good and Turing's estimate of that fraction is the fraction of the rows whose level
    occurs once.
    """
    rows = counts.total()
    once = sum(count == 1 for count in counts.values())
    return rows >= 20 and once >= rows / 4


def conversion_advice(example: Label) -> str:
    """Say how to convert such text. to_datetime would add today's date to a time."""
    if re.match(r"\s*(-?\d+ days?,? )?[-+]?\d+(:\d\d|h\d\d)", str(example)):
        return (
            "Convert every time to the form 18:30:00, with its hours, and name any "
            "other values in na_values=."
        )
    return (
        "Convert it with to_numeric or to_datetime, less any units, or read the file "
        "with decimal=, thousands= or na_values=."
    )


def check_text(name: str, counts: Counter[Label]) -> None:
    """Give at most one warning about text that was probably meant otherwise."""
    rows = counts.total()
    numeric = numeric_texts(counts)
    most_rows = sum(counts[x] for x in numeric) > rows / 2
    keep = "If they really are categories, list the column in categorical_features."
    if most_rows or len(numeric) > max(2, len(counts) / 2):
        strays = sorted(set(counts) - set(numeric), key=str)[:3]
        among = f", with {brief_repr(strays)} among them" if strays else ""
        warn(
            f"Column {name!r} is text, but mostly looks like numbers or dates, such as "
            f"{brief_repr(numeric[0])}{among}. {conversion_advice(numeric[0])} {keep}"
        )
    elif is_identifier(len(counts), rows):
        warn(
            f"Column {name!r} has {len(counts)} distinct values in {rows} rows, like "
            f"an identifier or free text, so new rows will differ. Drop it. {keep}"
        )
    else:
        check_spelling(f"Column {name!r}", counts, fewest=rows / 100)


def normalise(label: Label) -> str:
    """Forget the differences of case, spacing and encoding that a reader overlooks."""
    text = unicodedata.normalize("NFKC", str(label)).casefold()
    seen = "".join(filter(str.isprintable, " ".join(text.split())))
    return seen.removesuffix(".")


def check_spelling(what: str, counts: Mapping[Label, int], fewest: float = 1) -> None:
    """Warn of labels that look the same, if they have at least `fewest` rows in all."""
    spellings = Counter(map(normalise, set(map(str, counts))))
    twins = sorted((x for x in counts if spellings[normalise(x)] > 1), key=normalise)
    if sum(counts[x] for x in twins) >= fewest:
        warn(
            f"{what} has both {brief_repr(twins[0])} and {brief_repr(twins[1])}. If "
            "they mean the same, replace one by the other, or use str.strip(), "
            'str.lower() or str.normalize("NFKC").'
        )


def loses_precision(cells: ColumnData, numbers: Numeric) -> bool:
    """Say whether distinct cells became equal when they were read as floats."""
    if isinstance(cells, Numeric):
        stored = cells.exact
    else:
        stored = cells.codes if numbers.kind == "number" else None
    distinct = 0 if stored is None else len(np.unique(stored))
    return distinct > 1 and len(np.unique(numbers.values)) < distinct


def warn_precision_loss(name: str, kind: str) -> None:
    warn(
        f"Column {name!r} has {kind}s with more digits than a float64 holds, and some "
        "become equal. Subtract the smallest from them all, or list the column in "
        "categorical_features."
    )
