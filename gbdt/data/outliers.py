"""Warn of targets that stand apart, and would carry most of the loss (library)."""

from collections import Counter
from itertools import accumulate, product

import numpy as np

from gbdt.data.dataset import Partitions, RawRows
from gbdt.data.diagnostics import warn
from gbdt.data.names import abbreviate
from gbdt.data.targets import read_numbers
from gbdt.tree import Floats, Ints


def row_positions(part: RawRows, first: int, chosen: Ints) -> Ints:
    """Return these rows' positions in the user's table, counting rows of weight 0."""
    keep = part.table.keep
    return first + (chosen if keep is None else np.flatnonzero(keep)[chosen])


def find_outliers(
    parts: Partitions[RawRows], firsts: list[int], most: int
) -> tuple[Floats, Ints]:
    """Return up to `most` targets that outweigh all the others, and their positions.

    The smallest of their squared deviations must be over ten times any other one.
    """
    sums = parts.gather(lambda part: read_numbers(part.y, "y").sum())
    mean = sum(sums) / sum(parts.sizes)

    def farthest(part: RawRows, first: int) -> tuple[float, float, Floats, Ints]:
        y = read_numbers(part.y, "y")
        squares = (y - mean) ** 2
        top = np.argpartition(-squares, min(most, len(y) - 1))[: most + 1]
        return squares.sum(), squares.min(), y[top], row_positions(part, first, top)

    totals, least, values, positions = zip(*parts.gather(farthest, firsts))
    y = np.concatenate(values)
    places = np.concatenate(positions)
    order = np.lexsort([places, -np.abs(y - mean)])[: most + 1]
    squares = (y[order] - mean) ** 2
    tenfold_drop = squares[:-1] > 10 * squares[1:]
    rest_varies = squares[1:] > min(least)
    most_of_loss = np.cumsum(squares)[:-1] > sum(totals) / 2
    found = np.flatnonzero(tenfold_drop & rest_varies & most_of_loss)
    worst = order[: found[-1] + 1 if len(found) else 0]
    return y[worst], places[worst]


MAX_SENTINELS = 3  # at each end of the targets' range


def count_extremes(part: RawRows) -> Counter[float]:
    """Count the rows of the values at each end: any sentinels, and four more."""
    values, counts = np.unique(read_numbers(part.y, "y"), return_counts=True)
    ends = np.ones(len(values), bool)
    ends[MAX_SENTINELS + 4 : -MAX_SENTINELS - 4] = False
    return Counter(dict(zip(values[ends].tolist(), counts[ends].tolist())))


def range_without_sentinels(
    counts: Counter[float], rows: int, fewest: int
) -> tuple[float, float] | None:
    """Return the range of the real targets, if sentinels fill over `fewest` rows.

    A sentinel is repeated, is not 0, and lies twice the width of that range beyond it.
    There are fewer sentinels than real values.
    """
    values = sorted(counts)
    for below, above in product(range(MAX_SENTINELS, -1, -1), repeat=2):
        real = values[below : max(len(values) - above, 0)]
        sentinels = [value for value in values if value not in real]
        if len(real) <= len(sentinels) or 0 in sentinels:
            continue
        sentinel_rows = sum(counts[value] for value in sentinels)
        if sentinel_rows <= max(fewest, len(sentinels)):
            continue
        low = real[0]
        high = real[-1]
        range_is_doubtful = len(real) < 4 or sentinel_rows > rows / 2
        margin = (20 if range_is_doubtful else 2) * (high - low)
        if all(not low - margin <= value <= high + margin for value in sentinels):
            return low, high
    return None


def find_sentinels(
    parts: Partitions[RawRows], firsts: list[int], fewest: int
) -> tuple[Floats, Ints]:
    """Return the targets such as -999 that stand for "unknown", and their positions."""
    counts: Counter[float] = sum(parts.gather(count_extremes), Counter())
    nothing = np.empty(0), np.empty(0, np.int64)
    if (span := range_without_sentinels(counts, sum(parts.sizes), fewest)) is None:
        return nothing
    low, high = span

    def outside(part: RawRows, first: int) -> tuple[float, Floats, Ints]:
        y = read_numbers(part.y, "y")
        sentinel = (y < low) | (y > high)
        squares = (y - (low + high) / 2) ** 2
        excess = squares[sentinel].sum() - squares[~sentinel].sum()
        return excess, y[sentinel], row_positions(part, first, np.flatnonzero(sentinel))

    excesses, values, positions = zip(*parts.gather(outside, firsts))
    if sum(excesses) > 0:  # the sentinels carry most of the loss
        return np.concatenate(values), np.concatenate(positions)
    return nothing


def check_outliers(parts: Partitions[RawRows]) -> None:
    """Warn of a sentinel value in many rows, or else of outliers in a few."""
    rows = sum(parts.sizes)
    firsts = [0, *accumulate(parts.gather(lambda part: len(part.table.data)))][:-1]
    few = min(rows // 10, 1000)
    values, positions = find_sentinels(parts, firsts, few)
    if not len(values):
        values, positions = find_outliers(parts, firsts, few)
    if len(values):
        # Huber's loss treats only the largest tenth of the errors as outliers.
        loss = "huber" if len(values) <= rows / 10 else "absolute_error"
        warn(
            f"{len(values)} of {rows} targets, such as {values[0]:.15g}, carry most "
            f"of the loss, at positions {abbreviate(np.sort(positions).tolist())}. "
            f"If they are totals or codes, drop them; if real, try loss={loss!r}."
        )
