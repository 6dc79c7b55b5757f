"""Cut a column into bins that can be named without giving a row away (library)."""

import numpy as np

from gbdt.data.columns import DAY, format_threshold
from gbdt.data.schema import Column
from gbdt.inspection.grids import count_levels
from gbdt.inspection.report.rows import FEWEST_ROWS
from gbdt.inspection.report.wording import quoted, word_levels
from gbdt.printing import shortest
from gbdt.reference.categories import CategoricalFeature
from gbdt.reference.missing import MISSING, NumericWithMissing
from gbdt.tree import Bools, Bytes, Floats

MOST_CUTS = 100
MINUTE = 60_000_000  # in microseconds


def round_cuts(values: Floats) -> Floats:
    """Return cuts at the percentiles, each moved up to a round number nearby."""
    known = np.sort(values[np.isfinite(values)])
    marks, counts = np.unique(known, return_counts=True)
    if len(marks) > MOST_CUTS:
        marks = np.unique(known[np.linspace(0, len(known) - 1, MOST_CUTS).astype(int)])
        counts = np.searchsorted(known, marks, "right") - np.searchsorted(known, marks)
    cuts = []
    for mark, gap, count in zip(marks, np.diff(marks), counts):
        if count >= FEWEST_ROWS:  # so common a value gives no row away
            cuts.append(mark)
        else:
            slack = gap / 2.1  # under half, so that the cut stays below the next mark
            cuts.append(float(shortest(mark + slack, slack)))
    return np.array(cuts)


class NumberBins:
    """The bins of a number, or of a time in whole days, minutes or microseconds."""

    def __init__(self, column: Column, values: Floats) -> None:
        self.column = column
        self.unit = 0  # for a time, the microseconds in the unit that it is cut at
        if column.kind in ("date", "duration"):
            known = values[np.isfinite(values)]
            span = np.ptp(known) if len(known) else 0
            fitting = [unit for unit in (DAY, MINUTE) if span > 30 * unit]
            self.unit = fitting[0] if fitting else 1
        self.cuts = round_cuts(self.in_units(values))
        between_bins = np.arange(0.5, MISSING, dtype=np.float64)
        self.feature = NumericWithMissing(column.name, between_bins)

    def in_units(self, values: Floats) -> Floats:
        if self.column.zone:
            values = self.column.zone.local_time(values)
        return np.floor(values / self.unit) if self.unit else values

    def of(self, values: Floats) -> Bytes:
        bins = np.searchsorted(self.cuts, self.in_units(values))
        return np.where(np.isnan(values), MISSING, bins).astype(np.uint8)

    def write(self, cut: float) -> str:
        if not self.unit:
            return shortest(cut)
        return format_threshold(self.column.kind, cut * self.unit, self.unit)

    def describe(self, allowed: Bools, filled: Bools) -> str:
        """Put a run of allowed bins into words. `filled` marks the bins with rows."""
        name = self.column.name
        inside = np.flatnonzero(allowed[: len(self.cuts) + 1])
        if not len(inside):
            return f"{name} is missing"
        low = self.write(self.cuts[inside[0] - 1]) if inside[0] else ""
        high = self.write(self.cuts[inside[-1]]) if inside[-1] < len(self.cuts) else ""
        if low and high:
            rule = f"{low} < {name} ≤ {high}"
        elif low:
            rule = f"{name} > {low}"
        elif high:
            rule = f"{name} ≤ {high}"
        else:
            return f"{name} is not missing"
        return f"{rule} or is missing" if allowed[MISSING] and filled[MISSING] else rule


class LevelBins:
    """A bin for each common level of a category, and one for all the rare ones."""

    def __init__(self, column: Column, codes: Floats) -> None:
        counts = count_levels(column, codes)[: len(column.levels)]
        common = np.argsort(-counts, kind="stable")[: MISSING - 1]
        common = np.sort(common[counts[common] >= FEWEST_ROWS])
        self.name = column.name
        self.bin_of_code = np.full(column.size + 1, len(common))  # the rare levels' bin
        self.bin_of_code[common] = np.arange(len(common))
        self.bin_of_code[-1] = MISSING  # `of` gives a missing value the code -1
        self.labels = [quoted(column.levels[code]) for code in common]
        self.labels.append("a rare level")
        self.feature = CategoricalFeature(column.name, self.labels)

    def of(self, codes: Floats) -> Bytes:
        places = np.nan_to_num(codes, nan=-1).astype(np.int64)
        return self.bin_of_code[places].astype(np.uint8)

    def describe(self, allowed: Bools, filled: Bools) -> str:
        bins = np.flatnonzero(filled)
        labels = ["missing" if each == MISSING else self.labels[each] for each in bins]
        return word_levels(self.name, labels, allowed[bins])


def bin_column(column: Column, values: Floats) -> NumberBins | LevelBins:
    if column.kind == "category":
        return LevelBins(column, values)
    return NumberBins(column, values)
