"""Find the few pairs of columns that are worth a feature (library)."""

from dataclasses import replace
from itertools import accumulate, chain, islice, pairwise

import numpy as np

from gbdt.boosting import Model
from gbdt.data.dataset import Dataset, Partitions, Task, join_rows
from gbdt.estimators.params import Params
from gbdt.estimators.run import start_run
from gbdt.estimators.runtime import Runtime
from gbdt.estimators.scores import constant_model
from gbdt.estimators.starts import sample_starts
from gbdt.features.base import DerivedFeature, Training
from gbdt.features.copies import hash_columns
from gbdt.features.fitting import cross_fit
from gbdt.features.folds import Folding
from gbdt.features.kinds import Kind
from gbdt.features.proposals import allowed_sources
from gbdt.hist.constraints import Constraints
from gbdt.tree import Floats

SAMPLE = 10_000  # the rows of a screening
TREES = 30  # the trees of each stage


def narrow_to_sample(training: Training) -> Training:
    """Fetch the same few rows, with their folds, however the table is divided."""
    from gbdt.hist.binning import sample_rows

    assert training.folding
    rows = training.rows
    if rows.parts and len(rows.parts[0].group):  # take whole groups
        by_group = np.argsort(hash_columns(rows.parts[0].group), kind="stable")
        chosen = np.sort(by_group[:SAMPLE])
    else:
        chosen = sample_rows(sum(rows.sizes), SAMPLE)
    own = [
        chosen[(first <= chosen) & (chosen < last)] - first
        for first, last in pairwise([0, *accumulate(rows.sizes)])
    ]
    sample = join_rows(rows.gather(Dataset.take, own))
    folding = Folding(
        folds=[np.concatenate(training.folding.folds)[chosen]],
        draws=[np.concatenate(training.folding.draws)[chosen]],
        ordered=training.folding.ordered,
    )
    return replace(training, rows=Partitions(sample), folding=folding, sample=sample)


def boost_further(task: Task, training: Training, model: Model) -> tuple[Model, Floats]:
    """Add a few trees to a copy of the model. Return it, and each feature's gain."""
    schema, rows = cross_fit(training)
    done = len(model[0].trees)
    quick = Params(
        n_estimators=done + max(3, TREES // len(model)),
        learning_rate=0.2,
        max_leaf_nodes=12,
        max_bins=63,
        n_jobs=1,
    )
    with start_run(Runtime(), quick, replace(task, schema=schema), rows, model) as run:
        *_, model = run.rounds(tilt=False)
    gains = np.zeros(len(schema.features))
    for ensemble in model:
        for tree in ensemble.trees[done:]:
            inner = tree.left >= 0
            np.add.at(gains, tree.feature[inner], tree.gain[inner])
    return model, gains


def screen(
    task: Task, training: Training, kinds: list[Kind], rules: Constraints
) -> list[DerivedFeature]:
    """Pair off the most useful columns, and keep what further trees use the most."""
    training = narrow_to_sample(training)
    schema = training.schema
    (sample,) = training.rows.parts
    has_signal = sample.y.any() if len(sample.time) else np.ptp(sample.y) > 0
    if not has_signal:
        return []
    constant = constant_model(sample_starts(task, sample))
    model, gains = boost_further(task, training, constant)
    column_gains = schema.credit_columns(gains[None])[0]
    kept: list[DerivedFeature] = []
    for kind in kinds:
        pairs = allowed_sources(kind, schema, rules, column_gains)
        proposals = [each for pair in pairs for each in kind.propose(training, pair)]
        wider = training.with_features(chain(schema.derived, *proposals))
        _, gains = boost_further(task, wider, model)
        new_gains = iter(gains[len(schema.features) :])
        totals = np.array([sum(islice(new_gains, len(each))) for each in proposals])
        for best in np.argsort(-totals, kind="stable")[: kind.proposals_kept]:
            kept += proposals[best]
    return kept
