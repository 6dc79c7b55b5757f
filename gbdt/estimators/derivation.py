"""Choose a training run's derived features, and add them to its rows (library)."""

from dataclasses import replace
from typing import NamedTuple

from gbdt.data.dataset import Dataset, Partitions, Task
from gbdt.estimators.params import Params
from gbdt.estimators.screening import screen
from gbdt.estimators.starts import sample_starts
from gbdt.features.base import DerivedFeature, Training
from gbdt.features.copies import find_copy_rule, random_sample
from gbdt.features.fitting import cross_fit
from gbdt.features.folds import random_folding
from gbdt.features.kinds import Kind, chosen_kinds
from gbdt.features.proposals import allowed_sources, is_possible
from gbdt.features.targets import Targets, name_means
from gbdt.tree import Ints


def find_targets(task: Task, rows: Partitions[Dataset], sample: Dataset) -> Targets:
    starts = [] if task.schema.offset is None else sample_starts(task, sample)
    return Targets(task.loss, name_means(task, rows), starts).without_outliers(sample)


def propose_all(params: Params, training: Training, kind: Kind) -> list[DerivedFeature]:
    """Return the features of a kind that is not screened: with "auto", if needed."""
    rules = params.constraints(training.schema)
    automatic = isinstance(params.derived_features, str)
    features = []
    for sources in allowed_sources(kind, training.schema, rules):
        for proposal in kind.propose(training, sources):
            if not automatic or proposal[0].is_needed(training):
                features += proposal
    return features


class InnerFolds(NamedTuple):
    """The folds of the target statistics, where random ones will not do."""

    of_row: Ints
    ordered: bool = False  # if so, a fold sees only those before it


def derive_features(
    params: Params,
    task: Task,
    rows: Partitions[Dataset],
    resumed: bool = False,
    inner_folds: InnerFolds | None = None,
) -> tuple[Task, Partitions[Dataset]]:
    """Return the task with its derived features, and the rows as the trees read them.

    If `resumed`, as in a warm start, the schema keeps the features that it has.
    """
    schema = task.schema
    rules = params.constraints(schema)
    wanted = [] if resumed else chosen_kinds(params.derived_features)
    kinds = [kind for kind in wanted if is_possible(kind, schema, rules)]
    screened = [kind for kind in kinds if kind.columns_screened]
    training = Training(schema, rows, resumed=resumed)
    if kinds or schema.derived:
        sample = random_sample(rows)
        targets = find_targets(task, rows, sample)
        training = replace(training, targets=targets, sample=sample)

    features = list(schema.derived)
    for kind in kinds:
        if kind not in screened:
            features += propose_all(params, training, kind)
    training = training.with_features(features)

    if screened or any(feature.reads_targets for feature in features):
        folding = random_folding(rows, find_copy_rule(sample, schema), params.seed)
        if inner_folds is not None:
            folding = folding._replace(
                folds=[inner_folds.of_row], ordered=inner_folds.ordered
            )
        training = replace(training, folding=folding)
    if screened:
        features += screen(task, training, screened, rules)

    schema, rows = cross_fit(training.with_features(features))
    return replace(task, schema=schema), rows
