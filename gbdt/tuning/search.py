"""Boost on all folds in step, over one binned table (library)."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from gbdt.boosting import Model
from gbdt.data.dataset import Dataset, Partitions, Task
from gbdt.estimators.histogram_learner import bin_matrix, choose_bins, histogram_learner
from gbdt.estimators.learner import Learner
from gbdt.estimators.loss_choice import needs_own_rows
from gbdt.estimators.params import Params
from gbdt.estimators.run import start_run
from gbdt.estimators.runtime import Runtime
from gbdt.estimators.scores import constant_model, initial_scores
from gbdt.estimators.starts import TRACE, best_starts
from gbdt.estimators.validation_set import ValidationSet, fixed_loss
from gbdt.hist.threads import ThreadPool
from gbdt.tree import Floats
from gbdt.tuning.folds import Fold
from gbdt.tuning.rounds import Trial, best_round, checkpoints


class BinnedRows(NamedTuple):
    """All the rows of a search, as one or more of its folds read them."""

    task: Task
    data: Dataset  # without X, unless the loss may read it
    table: Any  # X, binned


def bin_once(task: Task, data: Dataset, pool: ThreadPool) -> BinnedRows:
    bins = choose_bins(data.X, task.schema, Params.max_bins, pool)
    table = bin_matrix(data.X, bins, pool)
    if not needs_own_rows(task.loss):
        data = data.without_features()
    return BinnedRows(task, data, table)


MANY_CELLS = 2_000_000


def side_by_side(task: Task, data: Dataset) -> bool:
    """Say whether to give each thread a run of its own, and not a share of the rows."""
    return data.X.size <= MANY_CELLS and not needs_own_rows(task.loss)


def divide_threads(
    task: Task, data: Dataset, folds: list[Fold], pool: ThreadPool
) -> tuple[ThreadPool, ThreadPool]:
    """Return the threads that share out the folds, and those that work within one."""
    if len(folds) > 1 and side_by_side(task, data):
        return pool, ThreadPool(1)
    return ThreadPool(1), pool


@dataclass(frozen=True)
class Search:
    """All that the trials of one search share."""

    folds: list[Fold]
    binned: list[BinnedRows]  # for each fold
    validation: ValidationSet  # the held-out rows of all folds, end to end
    across_folds: ThreadPool
    within_fold: ThreadPool


def start_search(
    task: Task,
    data: Dataset,
    folds: list[Fold],
    pool: ThreadPool,
    binned: list[BinnedRows] | None = None,
) -> Search:
    """Set up a search. Unless each fold brings `binned` rows, they share one table."""
    if binned is None:
        binned = [bin_once(task, data, pool)] * len(folds)
    across_folds, within_fold = divide_threads(task, data, folds, pool)

    starts = best_starts(task.loss, data)
    loss = fixed_loss(data, task.loss.bind(data), starts)
    if not needs_own_rows(task.loss):
        data = data.without_features()
    held = data.take(np.concatenate([fold.held for fold in folds]))
    validation = ValidationSet(held, loss, starts)
    return Search(folds, binned, validation, across_folds, within_fold)


@dataclass
class FoldRuntime(Runtime):
    """Rows that are binned already, and threads that belong to the search."""

    table: Any
    pool: ThreadPool

    @contextmanager
    def learner(
        self, params: Params, task: Task, rows: Partitions[Dataset], model: Model
    ) -> Iterator[Learner]:
        (data,) = rows.parts
        yield histogram_learner(params, task, data, self.table, self.pool)


def out_of_fold_scores(
    binned: BinnedRows, params: Params, fold: Fold, stops: list[int], pool: ThreadPool
) -> Iterator[Floats]:
    """Boost on a fold's training rows, and yield the held-out scores at each stop."""
    task, data, table = binned
    weight = np.bincount(fold.train, minlength=len(data.y)) * data.all_weights
    training = data._replace(weight=weight)
    held = None
    if needs_own_rows(task.loss):  # a weight of 0 would not hide a row from it
        held = data.take(fold.held)
        training = training.take(weight > 0)
        table = bin_matrix(training.X, table.bins, pool)
        starts = best_starts(task.loss, training)
    else:  # the trace keeps the start finite in a fold that lacks a class
        traced = data._replace(weight=weight + TRACE * weight.max())
        starts = best_starts(task.loss, traced)

    runtime = FoldRuntime(table, pool)
    model = constant_model(starts)
    with start_run(runtime, params, task, Partitions(training), model) as run:
        rounds = run.rounds()
        for more in np.diff([0, *stops]):
            list(islice(rounds, more))
            if held is None:  # the held-out rows have gone down every tree
                yield run.learner.state.backend.raw[:, fold.held]
            else:
                yield initial_scores(run.model, held)


def cross_validate(search: Search, params: Params) -> Trial:
    """Advance all folds together, until their joint loss has stopped falling."""
    stops = checkpoints(params.n_estimators)
    runs = [
        out_of_fold_scores(binned, params, fold, stops, search.within_fold)
        for binned, fold in zip(search.binned, search.folds)
    ]

    def advance_all() -> Floats:
        scores = search.across_folds.parallel_for(lambda i: next(runs[i]), len(runs))
        return np.hstack(scores)

    scores = (advance_all() for _ in stops)
    return best_round(stops, scores, search.validation.mean_loss)
