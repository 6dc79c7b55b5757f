"""Bin a sparse table, and look only at its stored values (library)."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array, csr_array

from gbdt.cart import between
from gbdt.hist.binning import MISSING, Bins, place_edges, sample_rows
from gbdt.hist.jit import kernel
from gbdt.tree import Bytes, Floats, Ints


def column_edges(stored: Floats, rows: int, max_bins: int) -> Floats:
    """Return the edges of a column of so many rows, which is 0 where none is stored."""
    values = stored[~np.isnan(stored)]
    absent = rows - len(stored)
    if absent:
        values = np.append(values, 0)  # one zero stands for them all
    distinct, counts = np.unique(values, return_counts=True)
    if absent:
        counts[distinct == 0] += absent - 1
    return np.append(place_edges(distinct, counts, max_bins), np.inf)


def distinct_values(table: csc_array) -> tuple[Floats, Ints]:
    """Return each column's distinct numbers and 0, in order, and the column of each."""
    values = np.insert(table.data, table.indptr[1:], 0)
    lengths = np.diff(table.indptr) + 1
    ends = np.cumsum(lengths)
    for column in np.flatnonzero(lengths > 1):
        values[ends[column] - lengths[column] : ends[column]].sort()
    is_new = np.append(True, values[1:] != values[:-1])
    is_new[ends[:-1]] = True
    places = np.flatnonzero(is_new & ~np.isnan(values))
    return values[places].astype(float), np.searchsorted(ends, places, side="right")


def upper_edges(values: Floats, columns: Ints) -> Floats:
    """Give each distinct value a bin. The last one of a column reaches to infinity."""
    edges = np.full(len(values), np.inf)
    inner = np.flatnonzero(columns[:-1] == columns[1:])
    edges[inner] = between(values[inner], values[inner + 1])
    return edges


def find_sparse_bins(X: csr_array, max_bins: int) -> Bins:
    """Return the bins of the dense table. The table of their edges is sparse too."""
    sample = X[sample_rows(X.shape[0])].tocsc()
    rows, features = sample.shape
    values, columns = distinct_values(sample)
    sizes = np.bincount(columns)
    has_zeros = np.diff(sample.indptr) < rows
    simple = has_zeros & (sizes <= max_bins)  # each of their values gets its own bin

    other_edges = {}
    for feature in np.flatnonzero(~simple):
        stored = sample.data[sample.indptr[feature] : sample.indptr[feature + 1]]
        other_edges[feature] = column_edges(stored, rows, max_bins)
        sizes[feature] = len(other_edges[feature])

    edge_starts = np.append(0, np.cumsum(sizes))
    edges = np.empty(edge_starts[-1])
    chosen = simple[columns]
    edges[simple.repeat(sizes)] = upper_edges(values[chosen], columns[chosen])
    for feature, own in other_edges.items():
        edges[edge_starts[feature] : edge_starts[feature + 1]] = own
    bin_of_edge = np.arange(len(edges)) - edge_starts[:-1].repeat(sizes)
    table = csr_array((edges, bin_of_edge, edge_starts), (features, 256))
    return Bins(table, sizes, np.zeros(features, bool))


@kernel
def search_edges(
    values: Floats, features: Ints, edges: Floats, edge_starts: Ints, out: Bytes
) -> None:
    """Bin each value by a binary search. Each feature's edges end with infinity."""
    for i in range(len(values)):
        start = edge_starts[features[i]]
        low = start
        high = edge_starts[features[i] + 1] - 1
        while low < high:
            middle = (low + high) >> 1
            if edges[middle] < values[i]:
                low = middle + 1
            else:
                high = middle
        out[i] = MISSING if np.isnan(values[i]) else low - start


def bin_stored(
    X: csr_array, edges: Floats, edge_starts: Ints
) -> tuple[csr_array, Bytes]:
    """Return the bins of the stored values, and each feature's bin of zero."""
    edge_starts = edge_starts.astype(np.int64)
    stored_bins = np.empty(X.nnz, np.uint8)
    search_edges(X.data, X.indices, edges, edge_starts, stored_bins)

    # With the same types as above, the kernel is not compiled a second time.
    zeros = np.zeros(X.shape[1], X.dtype)
    features = np.arange(X.shape[1], dtype=X.indices.dtype)
    zero_bins = np.empty(X.shape[1], np.uint8)
    search_edges(zeros, features, edges, edge_starts, zero_bins)
    return csr_array((stored_bins, X.indices, X.indptr), X.shape), zero_bins


class SparseBinned(NamedTuple):
    by_column: csc_array  # the bins of the values that lie outside the bin of zero
    zero_bins: Bytes
    bins: Bins


def bin_sparse(X: csr_array, bins: Bins) -> SparseBinned:
    edges: csr_array = bins.edges
    table, zero_bins = bin_stored(X, edges.data, edges.indptr)
    kept = table.data != zero_bins[table.indices]
    kept_before = np.append(0, np.cumsum(kept)).astype(table.indptr.dtype)
    row_starts = kept_before[table.indptr]
    table = csr_array((table.data[kept], table.indices[kept], row_starts), X.shape)
    return SparseBinned(table.tocsc(), zero_bins, bins)
