"""Grow a tree leaf-wise from histograms, without ever seeing a row (library)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gbdt.cart import TIE, Limits
from gbdt.hist.binning import MISSING, Bins
from gbdt.hist.cuts import clipped_leaf_value
from gbdt.hist.feature_sampling import FOR_CUTS, hash_uniform, sample_features
from gbdt.hist.histogram import (
    COUNT,
    EXTRA_BINS,
    GRADIENT,
    HESSIAN,
    MISSING_BIN,
    WEIGHT,
    add_histogram,
    bin_starts,
    empty_histograms,
    subtract_histogram,
)
from gbdt.hist.jit import inline, jitable, kernel, signed
from gbdt.hist.leaf_queue import LENGTH, join_queue, next_leaf, pop, prune_queue, push
from gbdt.hist.records import (
    EVICTED,
    JOB,
    NO_NODE,
    NODE,
    PARTITION,
    REBUILD,
    ROOT,
    SCRATCH,
    SPLIT,
    SPLIT_PARAMS,
    Record,
)
from gbdt.hist.slots import count_slots, take_slot
from gbdt.hist.splitting import DO_NOT_RECORD, find_best_split
from gbdt.tree import Bools, Floats, Ints


@dataclass(frozen=True)
class TreeParams(Limits):
    """Chapter 2's limits, and what only the histogram learner offers."""

    newton: bool = True
    l1: float = 0.0
    min_gain: float = 0.0
    min_hessian: float = 0.0
    max_features: float = 1.0
    random_cuts: bool = False
    signs: Ints | None = None  # for each feature: must rise (1), fall (-1), or neither
    groups: Bools | None = None  # (groups, features): a path must keep within one
    max_interaction: int = 0  # the most features on one path; 0 for no limit
    ordered: Bools | bool = False  # categories that are cut in order, like numbers


class Grower(NamedTuple):
    """A tree in the making. Its arrays are used again for the next tree."""

    params: Record  # an array of one record, as is the job
    job: Record
    nodes: Record
    histograms: Ints  # (slots, bins, 4)
    slot_owners: Ints  # the leaf that last waited with each slot
    free_slots: Ints  # a stack
    queue: Ints  # a stack of leaves that could be split, the best on top
    allowed: Bools  # (2, features): those that each of the new leaves may try
    gains: Floats  # (2, features): the best gain of each, for the same leaves
    scratch: Record  # one for each thread
    starts: Ints  # of each feature in a histogram
    categorical: Bools
    signs: Ints
    groups: Bools


def make_grower(bins: Bins, limits: TreeParams, rows: int) -> Grower:
    """Allocate all that the largest tree within these limits can need."""
    features = len(bins.sizes)
    depth = min(limits.max_depth or rows, rows)
    possible_leaves = max(1, min(rows // limits.min_samples_leaf, 2 ** min(depth, 62)))
    leaves = min(limits.max_leaf_nodes or possible_leaves, possible_leaves)
    best_first = leaves < possible_leaves

    params = np.zeros(1, SPLIT_PARAMS)
    params["max_leaves"] = leaves
    params["max_depth"] = depth
    params["min_leaf"] = min(limits.min_samples_leaf, rows)
    params["best_first"] = best_first
    params["denominator"] = HESSIAN if limits.newton else WEIGHT
    params["max_features"] = limits.max_features
    params["max_interaction"] = limits.max_interaction
    params["random_cuts"] = limits.random_cuts

    starts = bin_starts(bins.sizes)
    slots = count_slots(leaves, best_first, rows, starts[-1])
    return Grower(
        params=params,
        job=np.zeros(1, JOB),
        nodes=np.zeros(2 * leaves, NODE),
        histograms=empty_histograms(slots, starts),
        slot_owners=np.zeros(slots, np.int64),
        free_slots=np.zeros(slots + 1, np.int64),
        queue=np.zeros(leaves + 1, np.int64),
        allowed=np.zeros((2, features), bool),
        gains=np.zeros((2, features)),
        scratch=np.zeros(1, SCRATCH),
        starts=starts,
        categorical=bins.categorical & np.logical_not(limits.ordered),
        signs=np.zeros(features, np.int64) if limits.signs is None else limits.signs,
        groups=np.ones((1, features), bool) if limits.groups is None else limits.groups,
    )


@kernel
def init_root(grower: Grower, sums: Ints) -> None:
    """Begin a tree on rows with these four sums, and ask for their histogram."""
    grower.queue[LENGTH] = 0
    grower.free_slots[LENGTH] = 0
    for slot in range(len(grower.histograms) - 1, 0, -1):
        push(grower.free_slots, slot)

    root = grower.nodes[0]
    root.parent = NO_NODE
    root.left = NO_NODE
    root.depth = 0
    root.slot = 0
    root.low = -np.inf
    root.high = np.inf
    for which in range(4):
        root.sums[which] = sums[which]

    job = grower.job[0]
    job.kind = ROOT
    job.left = 0
    job.smaller = 0
    job.new_leaves = 1
    job.node_count = 1
    params = grower.params[0]
    sample_features(grower.nodes, job.left, grower.groups, params, grower.allowed[0])


@inline
def search_feature(
    grower: Grower, leaf: int, feature: int, thread: int, enough: float
) -> float:
    """Call `find_best_split` with what the grower knows of this leaf and feature."""
    node = grower.nodes[leaf]
    params = grower.params[0]
    start = grower.starts[feature]
    stop = grower.starts[feature + 1]
    return find_best_split(
        grower.histograms[node.slot, start:stop],
        grower.categorical[feature],
        grower.signs[feature],
        hash_uniform(params.seed, 2 * leaf + FOR_CUTS, feature),
        node,
        params,
        grower.scratch[thread],
        enough,
    )


@inline
def find_splits(
    grower: Grower, parts: Ints, first: int, last: int, thread: int
) -> None:
    """Complete the new leaves' histograms and scan them, for a range of features.

    The smaller child's is in its slot, but for `parts` that are still to be added.
    """
    job = grower.job[0]
    nodes = grower.nodes
    if job.kind == PARTITION:
        return
    for feature in range(first, last):
        start = grower.starts[feature]
        stop = grower.starts[feature + 1]
        histogram = grower.histograms[nodes[job.smaller].slot, start:stop]
        for part in range(len(parts)):
            add_histogram(histogram, parts[part, start:stop])
        if job.kind == SPLIT:  # the larger child has inherited the parent's slot
            larger = grower.histograms[nodes[job.parent].slot, start:stop]
            subtract_histogram(larger, histogram)
        for side in range(job.new_leaves):
            gain = 0.0
            leaf = job.left + side
            has_rows = nodes[leaf].sums[COUNT] >= 2 * grower.params[0].min_leaf
            if has_rows and grower.allowed[side, feature]:
                gain = search_feature(grower, leaf, feature, thread, DO_NOT_RECORD)
            grower.gains[side, feature] = gain


@inline
def enqueue_leaf(grower: Grower, leaf: int, gains: Floats) -> None:
    """Give a new leaf its best split and queue it, unless it gains too little."""
    node = grower.nodes[leaf]
    node.gain = 0.0
    for gain in gains:
        node.gain = max(node.gain, gain)
    if node.gain <= grower.params[0].min_gain:
        push(grower.free_slots, node.slot)
        return
    tied_gain = node.gain * (1 - TIE)
    node.feature = 0
    while gains[node.feature] < tied_gain:
        node.feature += 1
    search_feature(grower, leaf, node.feature, signed(0), tied_gain)
    join_queue(grower.nodes, grower.queue, leaf)
    grower.slot_owners[node.slot] = leaf


@jitable
def make_children(
    nodes: Record, parent: int, histogram: Ints, sign: int, params: Record
) -> None:
    """Fill in a node's children, from the histogram of the feature that splits it."""
    node = nodes[parent]
    left = nodes[node.left]
    right = nodes[node.left + 1]
    size = len(histogram) - EXTRA_BINS
    for which in range(4):
        # An answer is 1 or 0, so multiplying by it selects the bins with no branch.
        total = histogram[MISSING_BIN, which] * node.goes_left[MISSING]
        for b in range(size):
            total += histogram[b, which] * node.goes_left[b]
        left.sums[which] = total
        right.sums[which] = node.sums[which] - total

    midpoint = 0.0
    for side in range(2):
        child = nodes[node.left + side]
        child.parent = parent
        child.left = NO_NODE
        child.depth = node.depth + 1
        child.low = node.low
        child.high = node.high
        child.slot = node.slot
        gradient = float(child.sums[GRADIENT])
        hessian = child.sums[params.denominator] + params.l2
        value, _ = clipped_leaf_value(gradient, hessian, params.l1, node)
        midpoint += value / 2

    if node.bin >= size - 1:  # "is it missing?" puts no values in order
        return
    if sign > 0:
        left.high = midpoint
        right.low = midpoint
    elif sign < 0:
        left.low = midpoint
        right.high = midpoint


@inline
def post_split(grower: Grower, parent: int, splits_left: int) -> None:
    """Split a leaf, and post the job that brings the rows up to date."""
    params = grower.params[0]
    job = grower.job[0]
    nodes = grower.nodes
    node = nodes[parent]
    node.left = job.node_count
    start = grower.starts[node.feature]
    stop = grower.starts[node.feature + 1]
    histogram = grower.histograms[node.slot, start:stop]
    make_children(nodes, parent, histogram, grower.signs[node.feature], params)

    job.parent = parent
    job.feature = node.feature
    job.left = node.left
    job.node_count += 2
    for b in range(256):
        job.goes_left[b] = node.goes_left[b]

    left_rows = nodes[job.left].sums[COUNT]
    right_rows = nodes[job.left + 1].sums[COUNT]
    too_small = max(left_rows, right_rows) < 2 * params.min_leaf
    too_deep = node.depth + 1 >= params.max_depth
    if too_small or too_deep or splits_left == 1:  # neither child will be split
        job.kind = PARTITION
        job.smaller = NO_NODE
        job.new_leaves = 0
        push(grower.free_slots, node.slot)
    else:
        job.kind = SPLIT
        job.smaller = job.left if left_rows <= right_rows else job.left + 1
        job.new_leaves = 2
        nodes[job.smaller].slot = take_slot(
            nodes, grower.slot_owners, grower.free_slots
        )
        for side in range(2):
            allowed = grower.allowed[side]
            sample_features(nodes, job.left + side, grower.groups, params, allowed)


@inline
def split_next(grower: Grower) -> bool:
    """Queue the new leaves and post the next job. Return False if there is none."""
    params = grower.params[0]
    job = grower.job[0]
    nodes = grower.nodes
    for side in range(job.new_leaves):
        enqueue_leaf(grower, job.left + side, grower.gains[side])
    splits_left = params.max_leaves - (job.node_count + 1) // 2
    prune_queue(nodes, grower.queue, grower.free_slots, splits_left)
    if grower.queue[LENGTH] == 0:
        return False

    place = next_leaf(nodes, grower.queue, params.best_first)
    leaf = grower.queue[place]
    if nodes[leaf].slot == EVICTED:  # it stays in the queue until its histogram is back
        job.kind = REBUILD
        job.smaller = leaf
        job.new_leaves = 0
        nodes[leaf].slot = take_slot(nodes, grower.slot_owners, grower.free_slots)
        grower.slot_owners[nodes[leaf].slot] = leaf
    else:
        pop(grower.queue, place)
        post_split(grower, leaf, splits_left)
    return True


@kernel
def grow_step(grower: Grower) -> bool:
    """Go from one finished job to the next, on one thread."""
    no_parts = grower.histograms[:0]
    find_splits(grower, no_parts, signed(0), len(grower.signs), signed(0))
    return split_next(grower)


def grow_leafwise(grower: Grower, build: Callable[[Record, Ints], None]) -> None:
    """Grow a tree from its root. `build` does each job, into the given histogram."""
    job = grower.job[0]
    growing = True
    while growing:
        slot = 0  # a job that builds no histogram leaves it alone
        if job["kind"] != PARTITION:
            slot = grower.nodes["slot"][job["smaller"]]
        build(job, grower.histograms[slot])
        growing = grow_step(grower)
