"""Derive features inside each fold, and choose their kinds (library)."""

from dataclasses import dataclass, field, replace

import numpy as np

from gbdt.data.dataset import Dataset, Partitions, Task
from gbdt.estimators.derivation import InnerFolds, derive_features
from gbdt.estimators.params import Params
from gbdt.features.copies import find_copy_rule, random_sample
from gbdt.features.kinds import CLASSES, chosen_kinds
from gbdt.features.proposals import is_possible
from gbdt.features.statistics import FOLDS
from gbdt.hist.threads import ThreadPool
from gbdt.tree import Floats, Ints
from gbdt.tuning.folds import Fold
from gbdt.tuning.search import (
    BinnedRows,
    Search,
    bin_once,
    cross_validate,
    divide_threads,
    start_search,
)
from gbdt.tuning.splits import looks_forward


@dataclass(frozen=True)
class Deriver:
    """Derives features from some of a search's rows, as its splits would have it."""

    task: Task
    data: Dataset
    folds: list[Fold]
    groups: Ints | None = None
    held_X: Floats | None = None  # the rows as they are held out, if levels are hidden
    binned: dict[tuple[int | str, ...], BinnedRows] = field(default_factory=dict)

    def inner_folds(self, rows: Ints) -> InnerFolds | None:
        """Make the statistics' own folds like the search's: in time, or by group."""
        if looks_forward(self.folds):
            return InnerFolds(np.arange(len(rows)) * FOLDS // len(rows), ordered=True)
        if self.groups is None:
            return None
        _, group_of_row = np.unique(self.groups[rows], return_inverse=True)
        return InnerFolds(group_of_row % FOLDS)

    def plain(self) -> Dataset:
        """Return all rows as the trees read them if nothing is derived."""
        return self.data._replace(X=self.task.schema.expand(self.data.X))

    def learn(self, params: Params, rows: Ints) -> tuple[Task, Dataset]:
        """Return all rows, with statistics that draw on the targets of these alone."""
        if not params.derived_features:
            return self.task, self.plain()
        task, training = derive_features(
            params,
            self.task,
            Partitions(self.data.take(rows)),
            inner_folds=self.inner_folds(rows),
        )
        X = task.schema.expand(self.data.X if self.held_X is None else self.held_X)
        if task.schema.derived:
            X[rows] = training.parts[0].X
        return task, self.data._replace(X=X)

    def bin_fold(self, params: Params, number: int, pool: ThreadPool) -> BinnedRows:
        """Return all rows with one fold's features, and keep them for later trials."""
        key = number, *params.derived_features
        if key not in self.binned:
            task, data = self.learn(params, np.unique(self.folds[number].train))
            self.binned[key] = bin_once(task, data, pool)
        return self.binned[key]

    def search(
        self, params: Params, pool: ThreadPool, count: int | None = None
    ) -> Search:
        """Return a search on the first `count` folds, each with features of its own."""
        folds = self.folds[:count]
        binned = None
        if params.derived_features:
            across, within = divide_threads(self.task, self.data, folds, pool)
            binned = across.parallel_for(
                lambda number: self.bin_fold(params, number, within), len(folds)
            )
        return start_search(self.task, self.plain(), folds, pool, binned)


def keep_copies_together(folds: list[Fold], task: Task, data: Dataset) -> list[Fold]:
    """Move each copy to its original's fold, or learning rows by heart would win."""
    rule = find_copy_rule(random_sample(Partitions(data)), task.schema)
    if rule is None:
        return folds
    observation = rule.identify(data)
    _, first, same = np.unique(observation, return_index=True, return_inverse=True)
    masks = [np.isin(first[same], fold.held) for fold in folds]
    parted = [Fold(np.flatnonzero(~held), np.flatnonzero(held)) for held in masks]
    return [fold for fold in parted if len(fold.train) and len(fold.held)] or folds


def possible_kinds(task: Task, params: Params) -> list[str]:
    """List the kinds that are asked for and that the table allows. "auto" asks all."""
    setting = params.derived_features
    rules = params.constraints(task.schema)
    asked = CLASSES if isinstance(setting, str) else chosen_kinds(setting)
    return [each.kind for each in asked if is_possible(each, task.schema, rules)]


ENOUGH = 8000  # held-out scores, by which to judge a kind
MOST_FOLDS = 3
MARGIN = 0.002  # the share of the loss that a kind must save


def choose_kinds(deriver: Deriver, probe: Params, pool: ThreadPool) -> list[str] | None:
    """Add each kind in turn, and keep it if a quick trial's held-out loss falls."""
    task = deriver.task
    sizes = [len(fold.held) * np.prod(task.loss.output_shape) for fold in deriver.folds]
    count = min(1 + int(np.searchsorted(np.cumsum(sizes), ENOUGH)), MOST_FOLDS)
    quick = replace(probe, learning_rate=0.3, n_estimators=min(probe.n_estimators, 150))

    def loss(chosen: list[str]) -> float:
        params = replace(quick, derived_features=chosen)
        return cross_validate(deriver.search(params, pool, count), params).loss

    # Only a fit with statistics learns what to do with a new level.
    chosen = [] if deriver.held_X is None else ["statistics"]
    kinds = [kind for kind in possible_kinds(task, probe) if kind not in chosen]
    best = loss(chosen) if kinds else 0
    for kind in kinds:
        found = loss([*chosen, kind])
        if found < best - MARGIN * abs(best):
            chosen = [*chosen, kind]
            best = found
    return chosen or None
