"""Split a categorical feature on a set of its levels (chapter 11)."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from gbdt.reference.binning import MAX_BINS
from gbdt.reference.histogram import COUNT, GRADIENT, HESSIAN, WEIGHT
from gbdt.reference.missing import MISSING, missing_goes_left
from gbdt.reference.splitting import Leaf, Split, best_cut
from gbdt.tree import Bytes, Floats, Ints, Tree


def encode(labels: Iterable[Hashable], levels: Sequence[Hashable]) -> Floats:
    """Return each label's place among the levels, or NaN if it is none of them."""
    codes = {level: code for code, level in enumerate(levels)}
    return np.array([codes.get(label, np.nan) for label in labels], dtype=float)


def sort_levels(sums: Floats, smoothing: float) -> Ints:
    """Order the filled bins by mean gradient, with `smoothing` average rows added."""
    filled = np.flatnonzero(sums[COUNT])
    G, H, count, _ = sums[:, filled]
    excess = G - H * (G.sum() / H.sum())  # over the mean of the whole leaf
    added_hessian = smoothing * H.sum() / count.sum()
    return filled[np.argsort(excess / (H + added_hessian), kind="stable")]


def chance_gain(amounts: Floats) -> float:
    """Return the gain to be expected from dividing these rows in two at random."""
    gradient, weight = amounts[GRADIENT], amounts[WEIGHT]
    centred = gradient - weight * (gradient.sum() / weight.sum())
    return float(np.sum(centred**2) / amounts[HESSIAN].sum())


def effective_levels(sums: Floats) -> float:
    """Count the levels that have rows, those of light rows as less than one."""
    _, _, count, weight = sums[:, sums[COUNT] > 0]
    row_weight = weight / count
    return float(row_weight.sum() / np.average(row_weight, weights=weight))


def describe_levels(
    name: str, levels: Sequence[Hashable], tree: Tree, node: int
) -> str:
    """List the side that missing values do not take, so that the rule covers them."""
    goes_left = np.unpackbits(tree.levels[node], bitorder="little")
    negated = tree.missing_left[node]
    listed = [str(level) for level, left in zip(levels, goes_left) if left != negated]
    return f"{name} {'not in' if negated else 'in'} {{{', '.join(listed)}}}"


@dataclass
class CategoricalFeature:
    """A column of codes from `encode`. Each level is a bin of its own."""

    name: str
    levels: Sequence[Hashable]
    smoothing: float = 10.0  # average rows added to each level, for the sorting
    penalty: float = 0.6  # chance gains charged for each level past two

    def to_bins(self, values: Floats) -> Bytes:
        missing = np.isnan(values)
        if len(self.levels) > MAX_BINS:
            raise ValueError(f"{self.name} has over {MAX_BINS} levels: pool some.")
        if not np.isin(values[~missing], range(len(self.levels))).all():
            raise ValueError(f"{self.name} must hold the codes from `encode`.")
        return np.where(missing, MISSING, values).astype(np.uint8)

    def best_split(self, leaf: Leaf, column: int) -> Split | None:
        sums = leaf.histogram[column]
        if np.count_nonzero(sums[COUNT]) < 2:
            return None
        split = best_cut(leaf, column, sort_levels(sums, self.smoothing))
        extra_levels = max(effective_levels(sums) - 2, 0)
        charge = self.penalty * extra_levels * chance_gain(leaf.amounts)
        return split._replace(gain=split.gain - charge) if split else None

    def record(self, split: Split, tree: Tree, node: int) -> None:
        goes_left = np.full(256, missing_goes_left(split))  # for levels not seen here
        goes_left[split.left_bins] = True
        goes_left[split.right_bins] = False
        tree.threshold[node] = np.nan
        tree.missing_left[node] = goes_left[MISSING]
        tree.levels[node] = np.packbits(goes_left, bitorder="little")

    def describe(self, tree: Tree, node: int) -> str:
        return describe_levels(self.name, self.levels, tree, node)
