"""Divide rows into segments with a small tree, and check it on others (library)."""

from typing import NamedTuple

import numpy as np

from gbdt.data.table import dense
from gbdt.inspection.report.bins import bin_column
from gbdt.inspection.report.rows import FEWEST_ROWS, Rows
from gbdt.reference.grower import grow_leafwise
from gbdt.reference.histogram import row_amounts
from gbdt.reference.missing import MISSING
from gbdt.reference.splitting import Rules
from gbdt.tree import Bools, Floats, Ints, Tree, goes_left

SEARCHED_COLUMNS = 500
CONFIRMED = 2.5  # standard errors


def standard_errors(terms: Floats, group: Ints) -> float:
    """Return the sum of the terms, in units of its standard error.

    The terms of one group may depend on each other, so each group counts as one term.
    """
    scaled = terms / (np.abs(terms).max(initial=0) or 1)  # so that no square overflows
    totals = np.bincount(group, scaled)
    return float(totals.sum() / (np.linalg.norm(totals) or 1))


def excess(amounts: Floats, inside: Bools, weight: Floats, group: Ints) -> float:
    """Say by how many standard errors the amounts inside exceed the others."""
    if not weight.any():
        return 0.0
    contrast = weight * (inside - np.average(inside, weights=weight))
    # A few huge amounts swell the standard error, so we also try with them capped.
    capped = amounts.clip(*np.quantile(amounts[weight > 0], [0.05, 0.95]))
    centred = (each - np.average(each, weights=weight) for each in (amounts, capped))
    return max(standard_errors(contrast * each, group) for each in centred)


class Segment(NamedTuple):
    inside: Bools  # of all the rows
    conditions: dict[int, tuple[Bools, str]]  # by feature: the bins allowed, in words

    @property
    def rule(self) -> str:
        return ", and ".join(words for _, words in self.conditions.values())


class SegmentSearch:
    """The binned columns of half the rows. The other half is held out, to confirm."""

    def __init__(self, rows: Rows, weight: Floats) -> None:
        self.rows = rows
        self.weight = weight
        sample = rows.sample()
        growing = rows.first_half[sample] & (weight[sample] > 0)
        self.growing = sample[growing]  # the positions of the rows that grow the tree
        self.held_weight = weight * ~rows.first_half
        self.positions = sorted(rows.leading_columns(SEARCHED_COLUMNS))
        table = dense(rows.data.X[sample][:, self.positions])
        columns = rows.model.schema_.source.columns
        self.binnings, self.bins = [], []
        for position, values in zip(self.positions, table.T.astype(float, order="C")):
            self.binnings.append(bin_column(columns[position], values))
            self.bins.append(self.binnings[-1].of(values[growing]))

    def grow(self, amounts: Floats) -> Tree:
        target, weight = amounts[self.growing], self.weight[self.growing]
        # Cap the five lowest and the five highest, or one row could decide a split.
        low, high = np.sort(target)[[5, -6]]
        target = target.clip(low, high)
        sums = row_amounts(-target, np.ones(len(target)), weight)
        fewest = max(FEWEST_ROWS, len(target) // 100)
        rules = Rules(max_depth=3, min_samples_leaf=fewest)
        features = [binning.feature for binning in self.binnings]
        return grow_leafwise(np.array(self.bins), sums, features, rules)

    def divide(self, segment: Segment, tree: Tree, node: int) -> list[Segment]:
        """Return the two sides of a node's question."""
        feature = int(tree.feature[node])
        binning = self.binnings[feature]
        bins = binning.of(self.rows.column(self.positions[feature]))
        every_bin = np.r_[np.arange(MISSING), np.nan]
        filled = np.bincount(bins, minlength=len(every_bin)) > 0
        left = goes_left(tree, np.full(len(every_bin), node), every_bin)
        earlier = np.ones(len(every_bin), bool)  # the bins that the segment allows
        if feature in segment.conditions:
            earlier, _ = segment.conditions[feature]
        sides = []
        for allowed in (earlier & left, earlier & ~left):
            condition = {feature: (allowed, binning.describe(allowed, filled))}
            inside = segment.inside & allowed[bins]
            sides.append(Segment(inside, segment.conditions | condition))
        return sides

    def leaves(
        self, amounts: Floats, tree: Tree, node: int, segment: Segment
    ) -> list[Segment]:
        """Return the leaves below a node, but undo splits that are not confirmed."""
        if tree.left[node] < 0:
            return [segment]
        children = [int(tree.left[node]), int(tree.right[node])]
        sides = self.divide(segment, tree, node)
        below = []
        for child, side in zip(children, sides):
            below += self.leaves(amounts, tree, child, side)
        higher = sides[tree.value[children].argmax()]
        weight = self.held_weight * segment.inside
        confirmed = excess(amounts, higher.inside, weight, self.rows.group) > CONFIRMED
        confirmed_below = len(below) > 2  # which needs this split too
        return below if confirmed or confirmed_below else [segment]

    def segments(self, amounts: Floats) -> list[Segment]:
        """Divide the rows by their amounts. Leave out segments of only a few groups."""
        if len(self.growing) < 2 * FEWEST_ROWS or not self.positions:
            return []
        everyone = Segment(np.ones(len(self.rows), bool), {})
        return [
            leaf
            for leaf in self.leaves(amounts, self.grow(amounts), 0, everyone)
            if leaf.conditions
            and len(np.unique(self.rows.group[leaf.inside])) >= FEWEST_ROWS
        ]
