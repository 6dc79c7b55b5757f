"""Turn the grower's records into a tree that knows nothing of bins (library)."""

import numpy as np

from gbdt.hist.binning import MISSING, Bins
from gbdt.hist.grower import Grower
from gbdt.hist.histogram import COUNT
from gbdt.hist.jit import kernel
from gbdt.hist.records import NO_NODE, Record
from gbdt.tree import Bools, Bytes, Floats, Ints, Tree


@kernel
def copy_splits(
    nodes: Record,
    categorical: Bools,
    feature: Ints,
    threshold: Floats,
    left: Ints,
    right: Ints,
    gain: Floats,
    missing_left: Bools,
    levels: Bytes,
) -> None:
    """Fill in a tree's arrays. They come as zeros, but `threshold` has the edges."""
    for i in range(len(nodes)):
        node = nodes[i]
        left[i] = node.left
        if node.left == NO_NODE:
            right[i] = NO_NODE
            feature[i] = -1
            threshold[i] = 0.0
            continue
        right[i] = node.left + 1
        feature[i] = node.feature
        gain[i] = node.gain
        missing_left[i] = node.goes_left[MISSING] > 0
        if categorical[node.feature]:
            threshold[i] = np.nan
            for level in range(256):
                levels[i, level // 8] |= node.goes_left[level] << (level % 8)


def to_tree(grower: Grower, bins: Bins) -> tuple[Tree, Ints]:
    """Return the tree, in the user's units but still without values, and its sums."""
    size = int(grower.job["node_count"][0])
    nodes = grower.nodes[:size]
    sums = nodes["sums"].T.copy()
    tree = Tree(
        value=np.zeros(size),
        feature=np.zeros(size, np.int64),
        threshold=bins.edges[nodes["feature"], nodes["bin"]],
        left=np.zeros(size, np.int64),
        right=np.zeros(size, np.int64),
        gain=np.zeros(size),
        weight=np.zeros(size),
        count=sums[COUNT].copy(),
        missing_left=np.zeros(size, bool),
        levels=np.zeros((size, 32), np.uint8),
    )
    copy_splits(
        nodes,
        bins.categorical,
        tree.feature,
        tree.threshold,
        tree.left,
        tree.right,
        tree.gain,
        tree.missing_left,
        tree.levels,
    )
    return tree, sums
