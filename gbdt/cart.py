"""Exact, weighted regression trees, grown best-first (chapter 2)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gbdt.tree import Floats, Ints, Node, Tree, flatten


def sides(amounts: Floats) -> tuple[Floats, Floats]:
    """Sum what lies to the left and to the right of each cut between neighbours."""
    left = np.cumsum(amounts, axis=-1)[..., :-1]
    right = np.cumsum(amounts[..., ::-1], axis=-1)[..., -2::-1]
    return left, right


def merit(total: Floats, weight: Floats, l2: float = 0.0) -> Floats:
    """Return S²/W, the squared error that a leaf removes by predicting its mean."""
    return total * total / (weight + l2)


def cut_gains(pull: Floats, weight: Floats, mean: float, l2: float = 0.0) -> Floats:
    """Return the gain of each cut through a leaf's sorted rows, given its value."""
    left, right = (
        merit(S - mean * (W + l2), W, l2) for S, W in zip(sides(pull), sides(weight))
    )
    return left + right - l2 * mean**2


TIE = 1e-10  # gains that differ by less than this fraction count as equal


def first_best(gains: Floats) -> int:
    """Return the first position whose gain ties with the largest."""
    return int(np.argmax(gains >= gains.max() * (1 - TIE)))


def between(low: Floats, high: Floats) -> Floats:
    """Return a short decimal near the middle, with ``low <= threshold < high``."""
    with np.errstate(all="ignore"):  # an infinite value fails the last line's test
        middle = low / 2 + high / 2
        decimals = np.ceil(2 - np.log10(high - low))
        up, down = 10 ** np.maximum(decimals, 0), 10 ** np.maximum(-decimals, 0)
        short = np.round(middle * up / down) * down / up
    return np.where((low <= short) & (short < high), short, low)


@dataclass(frozen=True)
class Limits:
    """Limits on a tree's size. None means no limit."""

    max_depth: int | None = None
    max_leaf_nodes: int | None = None
    min_samples_leaf: int = 1
    l2: float = 0.0  # extra weight in every leaf, with a target of zero


def sort_rows(X: Floats) -> Ints:
    """Return, for each feature, the row numbers in the order of that feature."""
    return np.argsort(X.T, axis=1, kind="stable")


class Split(NamedTuple):
    gain: float
    feature: int
    threshold: float


def best_split(
    X: Floats, order: Ints, pull: Floats, weight: Floats, limits: Limits
) -> Split | None:
    """Try every cut of the rows in `order`. `pull` is weight times target."""
    rows, fewest = order[0], limits.min_samples_leaf
    if len(rows) < 2 * fewest:
        return None
    total = pull[rows].sum()
    mean = total / (weight[rows].sum() + limits.l2)
    gains = cut_gains(pull[order], weight[order], mean, limits.l2)

    values = np.take_along_axis(X.T, order, axis=1)
    gains[values[:, :-1] == values[:, 1:]] = 0  # no threshold separates equal values
    gains[:, : fewest - 1] = 0
    gains[:, len(rows) - fewest :] = 0
    if gains.max() <= TIE**2 * total * mean:  # nothing but rounding error
        return None
    feature, cut = divmod(first_best(gains), len(rows) - 1)
    threshold = between(values[feature, cut], values[feature, cut + 1])
    return Split(float(gains[feature, cut]), feature, float(threshold))


def grow_tree(
    X: Floats, target: Floats, weight: Floats, limits: Limits, order: Ints | None = None
) -> Tree:
    """Fit a tree to `target` by weighted least squares. `order` saves the sort."""
    order = sort_rows(X) if order is None else order
    pull, features = weight * target, X.shape[1]
    nodes: list[Node] = []
    waiting: list[tuple[Split, Node, Ints, int]] = []  # leaves that could be split

    def add_leaf(order: Ints, depth: int) -> int:
        rows = order[0]
        total = weight[rows].sum()
        mean = pull[rows].sum() / (total + limits.l2) if len(rows) else 0.0
        nodes.append(Node(mean, weight=total, count=len(rows)))
        may_split = depth != limits.max_depth
        if may_split and (split := best_split(X, order, pull, weight, limits)):
            waiting.append((split, nodes[-1], order, depth))
        return len(nodes) - 1

    add_leaf(order[weight[order] > 0].reshape(features, -1), depth=0)
    while waiting and (len(nodes) + 1) // 2 != limits.max_leaf_nodes:
        best = first_best(np.array([split.gain for split, *_ in waiting]))
        split, node, order, depth = waiting.pop(best)
        node.gain, node.feature, node.threshold = split
        yes = X[order, node.feature] <= node.threshold
        node.left = add_leaf(order[yes].reshape(features, -1), depth + 1)
        node.right = add_leaf(order[~yes].reshape(features, -1), depth + 1)
    return flatten(nodes)
