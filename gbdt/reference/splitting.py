"""Find the best cut through a histogram (chapter 9)."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from gbdt.cart import TIE, Limits, first_best
from gbdt.reference.histogram import COUNT, GRADIENT, HESSIAN
from gbdt.tree import Bools, Bytes, Floats, Ints


class Split(NamedTuple):
    gain: float
    column: int
    left_bins: Ints
    right_bins: Ints
    left: Floats  # the four sums of the rows that go left
    right: Floats


@dataclass(frozen=True)
class Rules(Limits):
    """Chapter 2's limits, and how they judge a leaf by its four sums."""

    min_hessian: float = 0.0
    min_gain: float = 0.0

    def value(self, sums: Floats) -> Floats:
        return np.asarray(-sums[GRADIENT] / (sums[HESSIAN] + self.l2))

    def merit(self, sums: Floats) -> Floats:
        return np.asarray(sums[GRADIENT] ** 2 / (sums[HESSIAN] + self.l2))

    def allows(self, column: int, order: Ints, left: Floats, right: Floats) -> Bools:
        """Say which cuts may be made, given the sums on their two sides."""
        smaller = np.minimum(left, right)
        enough_rows: Bools = smaller[COUNT] >= self.min_samples_leaf
        enough_hessian: Bools = smaller[HESSIAN] >= self.min_hessian
        return enough_rows & enough_hessian

    def for_children(self, split: Split) -> tuple[Self, Self]:
        """Return the rules for the left and for the right child of a split."""
        return self, self


class Leaf(NamedTuple):
    """A leaf of a growing tree, with its own rows of the table."""

    bins: Bytes  # (features, rows)
    amounts: Floats  # (4, rows)
    histogram: Floats  # (features, 4, 256)
    rules: Rules
    depth: int = 0


def best_cut(leaf: Leaf, column: int, order: Ints) -> Split | None:
    """Line up a feature's bins in this order, and try a cut after each of them."""
    if len(order) < 2:
        return None
    running = np.cumsum(leaf.histogram[column][:, order], axis=1)
    left, total = running[:, :-1], running[:, -1:]
    right = total - left
    rules = leaf.rules

    unsplit = rules.merit(total).item()
    gains = rules.merit(left) + rules.merit(right) - unsplit
    gains[~rules.allows(column, order, left, right)] = 0
    if gains.max() <= TIE * abs(unsplit):  # nothing but rounding error
        return None
    cut = first_best(gains)
    bins = order[: cut + 1], order[cut + 1 :]
    return Split(gains[cut], column, *bins, left[:, cut], right[:, cut])


def best_of(candidates: list[Split | None]) -> Split | None:
    """Return the first of the splits that gain most, if any gains at all."""
    splits = [split for split in candidates if split and split.gain > 0]
    gains = np.array([split.gain for split in splits])
    return splits[first_best(gains)] if splits else None
