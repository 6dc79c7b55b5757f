"""Exact Shapley values of a sum of trees (library)."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import roots_legendre

from gbdt.boosting import Model
from gbdt.data.table import dense
from gbdt.hist.jit import inline, jitable, kernel
from gbdt.hist.predictor import Forest, pack_trees, routes_left
from gbdt.hist.sparse_predictor import narrowed
from gbdt.hist.threads import ThreadPool, thread_count
from gbdt.tree import Bytes, Floats, Ints


@cache
def gauss_rule(n: int) -> Floats:
    """Return Gauss-Legendre pairs (p, width), exact on [0, 1] to degree 2n - 1."""
    points, widths = roots_legendre(n)
    return np.column_stack([(points + 1) / 2, widths / 2])


class PathStats(NamedTuple):
    """For each node of the trees, what we know of the way to it before seeing a row."""

    parent: Ints  # counted from the tree's own root, as is `earlier`
    earlier: Ints  # the last node above that the same feature led to, or the root
    distinct: Ints  # how many different features lie on the way
    share: Floats  # the node's part of its parent's weight
    passing: Floats  # z: the product of the shares that this feature decided
    flow: Floats  # the product of all the shares


@kernel
def trace_forest(forest: Forest, weight: Floats, paths: PathStats) -> None:
    """Fill in `paths` for every node below a root."""
    for root, end in zip(forest.roots[:-1], forest.roots[1:]):
        for node in range(root, end):
            if forest.left[node] < 0:
                continue
            above = node
            while above != root:
                parent = root + paths.parent[above]
                if forest.feature[parent] == forest.feature[node]:
                    break
                above = parent
            left, right = root + forest.left[node], root + forest.right[node]
            total = weight[left] + weight[right]
            distinct = paths.distinct[node]
            if above == root:  # no question above asks about this feature
                distinct += 1
            for child in (left, right):
                share = weight[child] / total if total > 0 else 0.5
                paths.parent[child] = node - root
                paths.earlier[child] = above - root
                paths.distinct[child] = distinct
                paths.share[child] = share
                paths.passing[child] = paths.passing[above] * share
                paths.flow[child] = paths.flow[node] * share


def path_stats(model: Model, forest: Forest) -> PathStats:
    weight = np.concatenate([tree.weight for each in model for tree in each.trees])
    nodes = len(weight)
    paths = PathStats(
        parent=np.zeros(nodes, np.int64),
        earlier=np.zeros(nodes, np.int64),
        distinct=np.zeros(nodes, np.int64),
        share=np.ones(nodes),
        passing=np.ones(nodes),
        flow=np.ones(nodes),
    )
    trace_forest(forest, weight, paths)
    return paths


def base_values(forest: Forest, paths: PathStats) -> Floats:
    """Return each output's score when no feature is known."""
    leaves = np.where(forest.left < 0, paths.flow * forest.value, 0)
    trees = np.add.reduceat(leaves, forest.roots[:-1])
    return forest.starts + np.bincount(forest.outputs, trees)


AGREES = 0  # s is still 1
STRAYS = 1  # s falls to 0 at this step
STRAYED = 2  # s was 0 already


class ShapBlock(NamedTuple):
    """Some rows, and room to work on them. In each array, the last index is the row."""

    columns: Floats  # by feature
    case: Bytes  # by node: AGREES, STRAYS or STRAYED
    reach: Floats  # by node: first R, on the way down, and then B, on the way up
    values: Floats  # by output and feature: the Shapley values


@inline
def pick(case: int, agrees: float, strays: float, strayed: float) -> float:
    return agrees if case == AGREES else strays if case == STRAYS else strayed


@jitable
def route_rows(forest: Forest, paths: PathStats, t: int, block: ShapBlock) -> None:
    """Put every question of tree t to every row, whether it would get there or not."""
    root = forest.roots[t]
    block.case[0] = AGREES
    for node in range(root, forest.roots[t + 1]):
        left, right = forest.left[node], forest.right[node]
        if left < 0:
            continue
        x = block.columns[forest.feature[node]]
        so_far = block.case[paths.earlier[root + left]]
        on_left, on_right = block.case[left], block.case[right]
        for i in range(len(x)):
            yes = routes_left(forest, node, x[i])
            agreed = so_far[i] == AGREES
            on_left[i] = (AGREES if yes else STRAYS) if agreed else STRAYED
            on_right[i] = (STRAYS if yes else AGREES) if agreed else STRAYED


@jitable
def reach_probabilities(
    forest: Forest, paths: PathStats, t: int, p: float, block: ShapBlock
) -> None:
    """Find the chance of reaching each node, if a feature is known with chance p."""
    root = forest.roots[t]
    block.reach[0] = 1.0
    for node in range(root + 1, forest.roots[t + 1]):
        z, old_z = paths.passing[node], paths.passing[root + paths.earlier[node]]
        old_q = p + (1 - p) * old_z
        agrees = (p + (1 - p) * z) / old_q
        strays = (1 - p) * z / old_q
        strayed = paths.share[node]
        case = block.case[node - root]
        reach, above = block.reach[node - root], block.reach[paths.parent[node]]
        for i in range(len(reach)):
            reach[i] = above[i] * pick(case[i], agrees, strays, strayed)


@jitable
def sum_below(forest: Forest, t: int, below: Floats) -> None:
    """Replace each node's chance by the sum of chance times value in its leaves."""
    root = forest.roots[t]
    for node in range(forest.roots[t + 1] - 1, root, -1):
        own, value = below[node - root], forest.value[node]
        if forest.left[node] < 0:
            for i in range(len(own)):
                own[i] *= value
        else:
            left, right = below[forest.left[node]], below[forest.right[node]]
            for i in range(len(own)):
                own[i] = left[i] + right[i]


@jitable
def accumulate_shap(
    forest: Forest, paths: PathStats, t: int, p: float, width: float, block: ShapBlock
) -> None:
    """Give each node's term of the integral to the feature that leads to it."""
    root = forest.roots[t]
    values = block.values[forest.outputs[t]]
    for node in range(root + 1, forest.roots[t + 1]):
        z, old_z = paths.passing[node], paths.passing[root + paths.earlier[node]]
        old_d = (1 - old_z) / (p + (1 - p) * old_z)
        agrees = width * ((1 - z) / (p + (1 - p) * z) - old_d)
        strays = width * (-1 / (1 - p) - old_d)
        case, below = block.case[node - root], block.reach[node - root]
        credit = values[forest.feature[root + paths.parent[node]]]
        for i in range(len(below)):
            credit[i] += below[i] * pick(case[i], agrees, strays, 0.0)


@kernel
def tree_shap(
    forest: Forest, paths: PathStats, trees: Ints, rule: Floats, block: ShapBlock
) -> None:
    """Add the Shapley values of some trees, for which `rule` is exact, to a block."""
    for t in trees:
        route_rows(forest, paths, t, block)
        for n in range(len(rule)):
            p, width = rule[n, 0], rule[n, 1]
            reach_probabilities(forest, paths, t, p, block)
            sum_below(forest, t, block.reach)
            accumulate_shap(forest, paths, t, p, width, block)


def shapley_values(
    model: Model, X: Floats, n_jobs: int | None = 1
) -> tuple[Floats, Floats]:
    """Return the values, shaped (rows, features, outputs), and each output's base."""
    used, forest = narrowed(pack_trees(model))  # the other features' values are 0
    paths = path_stats(model, forest)
    points = (np.maximum.reduceat(paths.distinct, forest.roots[:-1]) + 1) // 2
    counts = np.unique(points[points > 0])  # a lone leaf credits no feature
    groups = [(np.flatnonzero(points == n), gauss_rule(n)) for n in counts]
    nodes = int(np.diff(forest.roots).max())
    block_rows = min(256, 1 + 2**21 // nodes)  # fewer at a time for a huge tree
    values = np.zeros((*X.shape, len(model)), order="F")

    def explain_block(number: int) -> None:
        rows = slice(number * block_rows, (number + 1) * block_rows)
        columns = np.array(dense(X[rows][:, used]).T, np.float64, order="C")
        shape = (nodes, columns.shape[1])
        found = np.zeros((len(model), *columns.shape))
        block = ShapBlock(columns, np.empty(shape, np.uint8), np.empty(shape), found)
        for trees, rule in groups:
            tree_shap(forest, paths, trees, rule, block)
        values[rows, used] = found.T

    with ThreadPool(thread_count(n_jobs)) as pool:
        pool.parallel_for(explain_block, math.ceil(len(X) / block_rows))
    return values, base_values(forest, paths)
