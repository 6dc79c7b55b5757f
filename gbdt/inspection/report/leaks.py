"""Find the columns that predict the target almost alone (library)."""

from collections.abc import Callable

import numpy as np
from scipy.stats import rankdata

from gbdt.estimators.survival import concordance
from gbdt.inspection.report.parts import Cell, Finding, Section, Table
from gbdt.inspection.report.rows import FEWEST_ROWS, Rows
from gbdt.inspection.report.wording import listed
from gbdt.inspection.units import percent
from gbdt.tree import Bools, Floats, Ints

LEAK = 0.9  # the share of pairs in the right order from which a column is flagged
CHECKED_COLUMNS, CHECKED_CLASSES, CHECKED_ROWS = 40, 10, 10_000


def fine_bins(values: Floats, categorical: bool) -> Ints:
    """Give each level or each narrow range a bin. Missing values get one too."""
    known = np.sort(values[~np.isnan(values)])
    cuts = np.unique(known)
    count = min(100, len(values) // 10)
    if not categorical and len(cuts) > count:
        cuts = np.unique(known[np.linspace(0, len(known) - 1, count).astype(int)])
    return np.where(np.isnan(values), len(cuts), np.searchsorted(cuts, values))


def held_out_means(bins: Ints, totals: Floats, sizes: Floats, first: Bools) -> Floats:
    """Give each row its bin's total over its bin's size, both from the other half."""
    means = np.empty(len(bins))
    for half in (first, ~first):
        total = np.bincount(bins[half], totals[half], bins.max() + 1)
        size = np.bincount(bins[half], sizes[half], bins.max() + 1)
        overall = np.full(len(size), totals.sum() / (sizes.sum() or 1))
        means[~half] = np.divide(total, size, out=overall, where=size > 0)[bins[~half]]
    return means


def pair_judge(rows: Rows, sample: Ints) -> Callable[[Ints], float] | None:
    """Return a function that takes a column's bins, and says how well they order y.

    Return None if too few rows differ in their target to show a leak.
    """
    y, weight = rows.data.y[sample], rows.data.weight[sample]
    first = rows.first_half[sample]

    def by_rate(bins: Ints) -> float:
        time = rows.data.time[sample]
        rates = held_out_means(bins, weight * y, weight * time + 1e-300, first)
        return float(concordance(time, y, weight, rates))

    if len(rows.data.time):
        return by_rate if y.sum() >= FEWEST_ROWS and np.ptp(rows.data.time) else None
    values, counts = np.unique(y, return_counts=True)
    if len(y) - counts.max() < FEWEST_ROWS:
        return None
    targets = [rankdata(y)]
    if len(getattr(rows.model, "classes_", [])) > 2:
        commonest = values[np.argsort(-counts, kind="stable")[:CHECKED_CLASSES]]
        targets = [(y == code).astype(np.float64) for code in commonest]

    def by_mean(bins: Ints) -> float:
        # For the concordance, each row has an event, the sooner the higher its target.
        events = np.ones(len(sample))
        scores = []
        for target in targets:
            means = held_out_means(bins, weight * target, weight, first)
            scores.append(concordance(-target, events, weight, means))
        return float(np.average(scores, weights=[weight @ t for t in targets]))

    return by_mean


def scores_alone(rows: Rows) -> dict[str, float]:
    """Return the share of pairs that each column orders rightly, the highest first."""
    sample, columns = rows.sample(CHECKED_ROWS), rows.model.schema_.columns
    if (judge := pair_judge(rows, sample)) is None:
        return {}
    scores = {}
    for j in rows.leading_columns(CHECKED_COLUMNS):
        bins = fine_bins(rows.column(j)[sample], columns[j].kind == "category")
        scores[columns[j].name] = judge(bins)
    return dict(sorted(scores.items(), key=lambda pair: -pair[1]))


def leak_section(rows: Rows) -> Section:
    title = "Does a column give the answer away?"
    scores = scores_alone(rows)
    if not scores:
        return Section(title, ["Too few of these rows differ in their target to tell."])
    flagged = [name for name, score in scores.items() if score >= LEAK]
    cells = []
    for name, score in list(scores.items())[: max(5, len(flagged))]:
        note = "Possible leak" if name in flagged else ""
        cells.append([Cell(name, note), Cell(percent(score), bar=score)])
    checked = "Every column was"
    if len(rows.model.schema_.columns) > CHECKED_COLUMNS:
        checked = f"The {CHECKED_COLUMNS} leading columns were"
    caption = (
        "Take two rows with different outcomes, and guess their order from this column "
        f"alone. A coin is right for 50% of the pairs; from {LEAK:.0%} on, a column is "
        f"flagged. {checked} tried, on {rows.about_sample(CHECKED_ROWS)}, with each "
        "half guessed from the other."
    )
    if len(getattr(rows.model, "classes_", [])) > 2:
        caption += (
            f" Up to {CHECKED_CLASSES} common classes are each set against the rest."
        )
    table = Table("Each column alone", ["Column", "Pairs in order"], cells, caption)
    if not flagged:
        verdict = f"No column that was tried predicts {rows.target} almost alone."
        limit = (
            "A leak that touches few rows, or needs two columns, would not show here."
        )
        return Section(title, [f"{verdict} {limit}", table], [Finding(verdict)])
    verb = "predicts" if len(flagged) == 1 else "each predict"
    verdict = f"Possible leak: {listed(flagged)} {verb} {rows.target} almost alone."
    advice = (
        "That is usual for a column which is filled in after the outcome is known, or "
        "computed from it. If it will not be known when a prediction is needed, the "
        "other figures of this report are too good: drop it, and fit again."
    )
    return Section(title, [f"{verdict} {advice}", table], [Finding(verdict, True)])
