"""Set up the histogram learner, on a dense or a sparse table (library).

The sparse modules are imported only for a sparse table.
"""

from typing import Any

import numpy as np
from scipy.sparse import issparse

from gbdt.boosting import Model, State
from gbdt.data.dataset import Dataset, Task
from gbdt.data.schema import Schema
from gbdt.estimators.learner import Learner, row_sampler
from gbdt.estimators.params import Params
from gbdt.estimators.scores import initial_scores
from gbdt.hist.binning import Binned, Bins, bin_table, find_bins
from gbdt.hist.class_parallel import choose_trainer
from gbdt.hist.grower import TreeParams
from gbdt.hist.shards import Shards
from gbdt.hist.threads import ThreadPool
from gbdt.hist.trainer import RowBackend
from gbdt.tree import Floats


def choose_bins(X: Floats, schema: Schema, max_bins: int, pool: ThreadPool) -> Bins:
    """Place the edges. The offset gets a single bin, so no tree can split on it."""
    if issparse(X):  # which has no categories and no offset
        from gbdt.hist.sparse_bins import find_sparse_bins

        return find_sparse_bins(X, max_bins)
    levels = list(schema.sizes)
    if schema.offset is not None:
        levels[schema.offset] = 1
    bins = find_bins(X, levels, max_bins, pool)
    return bins._replace(categorical=np.array(schema.sizes) > 0)


def bin_matrix(X: Floats, bins: Bins, pool: ThreadPool) -> Any:
    """Return a `Binned` table, or for sparse rows a `SparseBinned` one."""
    if issparse(X):
        from gbdt.hist.sparse_bins import bin_sparse

        return bin_sparse(X, bins)
    return bin_table(X, bins, pool)


def tree_params(params: Params, task: Task, row_count: int) -> TreeParams:
    return TreeParams(
        **vars(params.limits(row_count)),
        newton=params.newton,
        l1=float(params.l1_regularization),
        min_gain=float(params.min_gain),
        min_hessian=float(params.min_hessian_leaf),
        max_features=float(params.max_features),
        random_cuts=params.splitter == "random",
        ordered=np.array([column.ordered for column in task.schema.features]),
        **params.constraints(task.schema)._asdict(),
    )


def histogram_trainer(
    params: Params, task: Task, shards: RowBackend, row_count: int, bins: Bins
) -> State:
    """Put the trainer on top of some shards, here or on a cluster."""
    limits = tree_params(params, task, row_count)
    trainer = choose_trainer(shards, task.loss)
    return trainer(shards, row_count, bins, task.loss, limits, params.seed)


def sparse_trainer(
    params: Params, task: Task, data: Dataset, table: Any, pool: ThreadPool
) -> tuple[State, Shards]:
    """Return a trainer and its shards, without the columns that are too rare."""
    from gbdt.hist.sparse_shards import SparseShards
    from gbdt.hist.sparse_trainer import (
        NarrowTrainer,
        narrow_limits,
        narrow_table,
        useful_features,
    )

    row_count = len(data.y)
    limits = tree_params(params, task, row_count)
    features = useful_features(table, limits)
    table = narrow_table(table, features)
    limits = narrow_limits(limits, features)
    shards = SparseShards(table, data.y, data.weight, pool, row_sampler(params, data))
    trainer = NarrowTrainer(
        shards, row_count, table.bins, task.loss, limits, params.seed, features=features
    )
    return trainer, shards


def histogram_learner(
    params: Params, task: Task, data: Dataset, table: Any, pool: ThreadPool
) -> Learner:
    """Return the learner for rows in this process, whose X is binned in `table`."""
    task.loss.use_threads(pool)
    if isinstance(table, Binned):
        shards = Shards(table, data.y, data.weight, pool, row_sampler(params, data))
        state = histogram_trainer(params, task, shards, len(data.y), table.bins)
    else:
        state, shards = sparse_trainer(params, task, data, table, pool)

    def set_scores(model: Model) -> None:
        shards.raw = np.empty(0)  # free the old scores before the new are made
        shards.raw = initial_scores(model, data, n_jobs=pool.size)

    return Learner(state, set_scores)
