"""Grow a tree leaf-wise, from histograms (chapter 9)."""

import heapq
from collections.abc import Callable, Sequence

import numpy as np

from gbdt.reference.histogram import COUNT, WEIGHT, build_histogram
from gbdt.reference.numeric import Feature
from gbdt.reference.splitting import Leaf, Rules, Split, best_of
from gbdt.tree import Bytes, Floats, Node, Tree, flatten


def find_split(leaf: Leaf, features: Sequence[Feature]) -> Split | None:
    """Return the leaf's best split on any feature, or None if it must stay a leaf."""
    if leaf.depth == leaf.rules.max_depth:
        return None
    split = best_of([each.best_split(leaf, j) for j, each in enumerate(features)])
    return split if split and split.gain > leaf.rules.min_gain else None


Build = Callable[[Bytes, Floats], Floats]  # any function like build_histogram


def split_leaf(leaf: Leaf, split: Split, build: Build) -> tuple[Leaf, Leaf]:
    """Divide a leaf's rows, and add up only those of the smaller child."""
    goes_left = np.isin(leaf.bins[split.column], split.left_bins)
    left = leaf.bins[:, goes_left], leaf.amounts[:, goes_left]
    right = leaf.bins[:, ~goes_left], leaf.amounts[:, ~goes_left]
    if split.left[COUNT] <= split.right[COUNT]:
        left_histogram = build(*left)
        right_histogram = leaf.histogram - left_histogram
    else:
        right_histogram = build(*right)
        left_histogram = leaf.histogram - right_histogram
    left_rules, right_rules = leaf.rules.for_children(split)
    return (
        Leaf(*left, left_histogram, left_rules, leaf.depth + 1),
        Leaf(*right, right_histogram, right_rules, leaf.depth + 1),
    )


def to_node(leaf: Leaf) -> Node:
    sums = leaf.amounts.sum(axis=1)
    value = float(leaf.rules.value(sums)) if sums[COUNT] else 0.0
    return Node(value, weight=sums[WEIGHT], count=int(sums[COUNT]))


def grow_leafwise(
    bins: Bytes,
    amounts: Floats,
    features: Sequence[Feature],
    rules: Rules,
    build: Build = build_histogram,
) -> Tree:
    """Keep splitting the leaf that gains most, for as long as the rules allow."""
    nodes: list[Node] = []
    queue: list[tuple[float, int, Leaf, Split]] = []  # leaves that could be split
    made: dict[int, Split] = {}

    def add_leaf(leaf: Leaf) -> int:
        index = len(nodes)
        nodes.append(to_node(leaf))
        if split := find_split(leaf, features):
            gain = float(f"{split.gain:.10g}")  # so that rounding error breaks no tie
            heapq.heappush(queue, (-gain, index, leaf, split))
        return index

    add_leaf(Leaf(bins, amounts, build(bins, amounts), rules))
    while queue and len(made) + 1 != rules.max_leaf_nodes:
        _, index, leaf, split = heapq.heappop(queue)
        made[index] = split
        node = nodes[index]
        node.feature, node.gain = split.column, split.gain
        node.left, node.right = map(add_leaf, split_leaf(leaf, split, build))

    tree = flatten(nodes)
    for index, split in made.items():
        features[split.column].record(split, tree, index)
    return tree
