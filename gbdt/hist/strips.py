"""Build and search the histograms of some of a sparse table's features (library)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gbdt.hist.builder import row_amounts
from gbdt.hist.cuts import clipped_leaf_value
from gbdt.hist.grower import Grower, search_feature
from gbdt.hist.histogram import COUNT, GRADIENT, HESSIAN, SQUARES_BIN, WEIGHT
from gbdt.hist.intrinsics import prefetch, prefetch_flat, simd_add4, simd_subtract4
from gbdt.hist.jit import inline, jitable, kernel, unsigned
from gbdt.hist.partition import BEGIN, DRAWN, END, Order, RowBuffers
from gbdt.hist.records import REBUILD, SPLIT, Record
from gbdt.hist.sparse_bins import SparseBinned
from gbdt.hist.splitting import DO_NOT_RECORD
from gbdt.tree import Bytes, Ints

Counts = NDArray[np.uint32]  # of stored values, for each feature


class Strip(NamedTuple):
    """The stored values of the features from `first` to `last`, row by row."""

    first: int
    last: int
    bounds: Ints  # where each row's values begin
    features: Order
    bins: Bytes  # a missing value has the bin after the feature's last


def make_strip(table: SparseBinned, first: int, last: int) -> Strip:
    part = table.by_column[:, first:last].tocsr()
    features = (part.indices + first).astype(np.uint32)
    bins = np.minimum(part.data, table.bins.sizes.astype(np.uint8)[features])
    return Strip(first, last, part.indptr.astype(np.int64), features, bins)


@inline
def count_stored(strip: Strip, order: Order, counts: Counts) -> None:
    """Count each feature's stored values in these rows."""
    for row in order:
        for i in range(unsigned(strip.bounds[row]), unsigned(strip.bounds[row + 1])):
            counts[strip.features[i]] += 1


LOOK_AHEAD = 4  # how many rows before its turn a row's values are prefetched
FEATURES_PER_LINE = 16  # so many feature numbers fill a cache line


@inline
def prefetch_coming(rows: RowBuffers, strip: Strip, order: Order, turn: int) -> None:
    """Ask for the values of a coming row, and for the bounds of one after that."""
    last = len(order) - 1
    sooner = order[min(turn + LOOK_AHEAD, last)]
    later = order[min(turn + 2 * LOOK_AHEAD, last)]
    for i in range(strip.bounds[sooner], strip.bounds[sooner + 1], FEATURES_PER_LINE):
        prefetch_flat(strip.features, i)
        prefetch_flat(strip.bins, i)
    prefetch_flat(strip.bounds, later)
    prefetch(rows.grad_hess, later, 0)


@inline
def count_and_subtract(
    rows: RowBuffers, strip: Strip, order: Order, counts: Counts, histogram: Ints
) -> None:
    """Do as `count_stored` does, and take each value out of the histogram."""
    flat = histogram.reshape(-1)
    for turn, row in enumerate(order):
        prefetch_coming(rows, strip, order, turn)
        gradient, hessian, weight = row_amounts(rows.grad_hess, rows.weights, row)
        for i in range(unsigned(strip.bounds[row]), unsigned(strip.bounds[row + 1])):
            feature = strip.features[i]
            counts[feature] += 1
            place = rows.starts[feature] + strip.bins[i]
            simd_subtract4(flat, 4 * place, gradient, hessian, weight)


@inline
def build_stored(
    rows: RowBuffers,
    strip: Strip,
    order: Order,
    counts: Counts,
    histogram: Ints,
    min_leaf: int,
) -> None:
    """Make the histogram of these rows, for the features with values enough."""
    flat = histogram.reshape(-1)
    starts = rows.starts
    for feature in range(strip.first, strip.last):
        if counts[unsigned(feature)] >= min_leaf:
            for i in range(4 * starts[feature], 4 * starts[feature + 1]):
                flat[unsigned(i)] = 0
    for row in order:
        gradient, hessian, weight = row_amounts(rows.grad_hess, rows.weights, row)
        for i in range(unsigned(strip.bounds[row]), unsigned(strip.bounds[row + 1])):
            feature = strip.features[i]
            if counts[feature] >= min_leaf:
                place = starts[feature] + strip.bins[i]
                simd_add4(flat, 4 * place, gradient, hessian, weight)


@jitable
def fill_zero_bin(histogram: Ints, zero_bin: int, node: Record) -> None:
    """Add to one feature's bin of zero whatever its bins lack of the node's sums."""
    gradient = hessian = count = weight = 0
    for b in range(len(histogram)):
        gradient += histogram[b, GRADIENT]
        hessian += histogram[b, HESSIAN]
        count += histogram[b, COUNT]
        weight += histogram[b, WEIGHT]
    histogram[zero_bin, GRADIENT] += node.sums[GRADIENT] - gradient
    histogram[zero_bin, HESSIAN] += node.sums[HESSIAN] - hessian
    histogram[zero_bin, COUNT] += node.sums[COUNT] - count
    histogram[zero_bin, WEIGHT] += node.sums[WEIGHT] - weight


ROUNDING = 1e-9  # a part of a node's sums that is far larger than their rounding
MARGIN = 1.001  # a factor on the bound, for ties and for its own rounding


@jitable
def could_gain(
    histogram: Ints, value: float, node: Record, params: Record, wanted: float
) -> bool:
    """Say whether a leaf for every bin would gain `wanted`. If not, no cut does.

    `value` is what the node would get as a leaf.
    """
    denominator = unsigned(params.denominator)
    tiny_hessian = ROUNDING * node.sums[denominator]
    bound = (params.l2 + tiny_hessian) * value * value + 2 * params.l1 * abs(value)
    for b in range(len(histogram)):
        hessian = float(histogram[b, denominator])
        if 0 < hessian < tiny_hessian:
            return True
        residual = histogram[b, GRADIENT] + value * hessian
        bound += residual * residual / max(hessian, 1.0)  # an empty bin adds 0
        if MARGIN * bound >= wanted:
            return True
    return False


@inline
def search_leaf(
    grower: Grower,
    strip: Strip,
    zero_bins: Bytes,
    counts: Counts,
    side: int,
    thread: int,
) -> None:
    """Find the gains in one new leaf. A feature that cannot be the best gets 0."""
    params = grower.params[0]
    leaf = grower.job[0].left + side
    node = grower.nodes[leaf]
    gradient = float(node.sums[GRADIENT])
    hessian = node.sums[params.denominator] + params.l2
    value, _ = clipped_leaf_value(gradient, hessian, params.l1, node)
    histogram = grower.histograms[node.slot]
    stored = counts[node.slot]
    allowed = grower.allowed[side]
    gains = grower.gains[side]
    best = 0.0
    for feature in range(strip.first, strip.last):
        gains[feature] = 0.0
        if stored[feature] < params.min_leaf or not allowed[feature]:
            continue
        start = grower.starts[feature]
        stop = grower.starts[feature + 1] + SQUARES_BIN  # which holds no rows
        bins = histogram[start:stop]
        fill_zero_bin(bins, zero_bins[feature], node)
        if could_gain(bins, value, node, params, best):
            gain = search_feature(grower, leaf, feature, thread, DO_NOT_RECORD)
            gains[feature] = gain
            best = max(best, gain)


@kernel
def search_strip(
    grower: Grower,
    rows: RowBuffers,
    strip: Strip,
    zero_bins: Bytes,
    counts: Counts,
    thread: int,
) -> None:
    """Make a job's histograms and find their splits, where there are values enough.

    ``counts[slot, feature]`` is the number of rows with a stored value.
    """
    job = grower.job[0]
    node = grower.nodes[job.smaller]
    span = rows.spans[0, DRAWN, job.smaller]
    order = rows.order[span[BEGIN] : span[END]]
    features = range(unsigned(strip.first), unsigned(strip.last))

    stored = counts[node.slot]
    for feature in features:
        stored[feature] = 0
    if job.kind == SPLIT:
        larger = grower.nodes[job.parent].slot  # which the larger child has inherited
        count_and_subtract(rows, strip, order, stored, grower.histograms[larger])
        for feature in features:
            counts[larger, feature] -= stored[feature]
    else:
        count_stored(strip, order, stored)
    min_leaf = grower.params[0].min_leaf
    build_stored(rows, strip, order, stored, grower.histograms[node.slot], min_leaf)

    for side in range(job.new_leaves):
        search_leaf(grower, strip, zero_bins, counts, side, thread)
    if job.kind == REBUILD and strip.first <= node.feature < strip.last:
        # Its split is known, and the children's sums will be read from these bins.
        start = grower.starts[node.feature]
        stop = grower.starts[node.feature + 1]
        histogram = grower.histograms[node.slot, start:stop]
        fill_zero_bin(histogram, zero_bins[node.feature], node)
