"""The levels of a categorical feature, and their codes (library)."""

import datetime as dt
import re
from collections import Counter
from contextlib import suppress
from decimal import Decimal

import numpy as np

from gbdt.data.columns import TRUTH, Categorical, Label, as_label
from gbdt.data.durations import parse_duration
from gbdt.tree import Tree

MAX_LEVELS = 255  # codes must fit in a byte, with one value left for "missing"


def count_labels(labels: Categorical) -> Counter[Label]:
    """Count the rows of each label."""
    counts = np.bincount(labels.codes + 1)[1:].tolist()
    total: Counter[Label] = Counter()
    for label, count in zip(labels.distinct, counts):
        total[label] += count
    return total


FEW_LEVELS = 16  # with more levels than this, new rows may well bring new ones
FEW_ROWS = 40  # in a smaller table a leaf may be a single row, and so may a level


def pool_levels(
    counts: Counter[Label], table_rows: int
) -> tuple[list[Label], list[Label], bool]:
    """Return the levels with a code each, those that share the last code, and `other`.

    `other` says whether a level in neither list gets the shared code too. A level of
    one row is in neither: it can show no pattern, and it may be a person's name.
    """
    rows: Counter[str] = Counter()
    for label, count in counts.items():  # 7 and "7" are one level
        rows[str(label)] += count
    labels = {str(label): label for label in sorted(counts, key=repr)}
    kept = [text for text in rows if rows[text] > 1 or table_rows < FEW_ROWS]
    other = len(kept) < len(rows) or len(kept) > FEW_LEVELS
    ranked = sorted(kept, key=lambda text: (-rows[text], text))
    own = sorted(ranked[: MAX_LEVELS - 1])
    pooled = sorted(ranked[MAX_LEVELS - 1 :])
    return [labels[text] for text in own], [labels[text] for text in pooled], other


def numeral(label: Label) -> Decimal | None:
    """Return the number that a label spells in plain digits, or as true or false."""
    text = str(TRUTH.get(str(label).lower(), label))
    return Decimal(text) if re.fullmatch(r"-?\d+(\.\d+)?", text) else None


def index_numerals(levels: list[Label]) -> dict[tuple[Decimal, bool], Label | None]:
    """Index the levels that spell a number, by that number and whether they are text.

    Where two levels have the same key, as "07" and "007" do, the entry is None.
    """
    index: dict[tuple[Decimal, bool], Label | None] = {}
    for level in levels:
        if (number := numeral(level)) is not None:
            key = number, isinstance(level, str)
            index[key] = None if key in index else level
    return index


INTERVAL = re.compile(r"([(\[])([-+.\w]+), ([-+.\w]+)([)\]])")  # such as (18, 65]


def other_spellings(text: str) -> list[str]:
    """List the ways in which frames and files write an interval, date or duration."""
    with suppress(ValueError, OverflowError):  # the text only resembles one of them
        if interval := INTERVAL.fullmatch(text):
            opening, low, high, closing = interval.groups()
            floats = [str(float(low)), str(float(high))]
            integers = [end.removesuffix(".0") for end in floats]
            return [opening + ", ".join(ends) + closing for ends in (floats, integers)]
        if re.match(r"\d{4}-\d\d-\d\d", text):
            moment = dt.datetime.fromisoformat(text)
            return [str(as_label(moment)), str(moment), moment.isoformat()]
        if (length := parse_duration(text)) is not None:
            days, rest = divmod(length.astype("m8[us]").item(), dt.timedelta(days=1))
            clock = (dt.datetime.min + rest).time()
            spellings = [f"{days} days {'+' if days < 0 else ''}{clock}"]
            if not days:
                spellings.append(str(clock))
            if not rest:
                spellings.append(f"{days} days")
            return [str(as_label(length)), *spellings]
    return []


def left_codes(tree: Tree, node: int, size: int) -> list[int]:
    """Return the codes, of `size` in all, that a categorical split sends left."""
    bits = np.unpackbits(tree.levels[node], count=size, bitorder="little")
    return [int(code) for code in np.flatnonzero(bits)]
