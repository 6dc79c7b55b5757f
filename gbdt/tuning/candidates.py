"""The settings that are worth a trial, and how to refit the winners (library)."""

from dataclasses import replace

import numpy as np
from tqdm import tqdm

from gbdt.boosting import Model
from gbdt.data.dataset import Dataset, Partitions, Task
from gbdt.estimators.params import Params
from gbdt.estimators.run import start_run
from gbdt.estimators.runtime import Runtime
from gbdt.hist.threads import ThreadPool, thread_count
from gbdt.tuning.search import side_by_side

LONGEST_TRIAL = 450  # rounds
SHORT_TRIAL = 225  # one that is still improving here is credited with the longest
LONGEST_REFIT = 1000
CANDIDATES = [
    # leaves, splitter, rows in a leaf, features, rows, penalty, rate
    (4, "best", 10, 0.3, 1.0, 1, 0.3),
    (8, "random", 3, 0.7, 0.8, 1, 0.25),
    (16, "best", 10, 1.0, 0.6, 1, 0.15),
    (40, "random", 2, 0.7, 1.0, 3, 0.2),
]


def penalty_unit(task: Task, data: Dataset) -> float:
    """Return the mean Hessian at the start, if the units of y have a part in it."""
    if not task.loss.has_hessian:
        return 0.0
    y = data.y
    weight = data.all_weights
    usual = float(np.median(weight))  # one heavy row makes all the others light
    if task.classes is not None:
        return usual
    loss = task.loss.bind(data)
    start = np.outer(loss.start(y, weight), np.ones(len(y)))
    return usual * float(np.mean(weight * loss.hessian(y, start)))


def candidates(base: Params, task: Task, data: Dataset) -> list[Params]:
    """Fit the candidates to the table: more rows can fill more leaves."""
    row_count = len(data.y)
    unit = penalty_unit(task, data)
    growth = min(max(1, (row_count / 5000) ** 0.5), 4)
    rounds = min(LONGEST_TRIAL, max(row_count, 40))
    if not task.loss.link_function.sorts_quantiles:  # which are calibrated on the trial
        rounds = min(rounds, SHORT_TRIAL)
    return [
        replace(
            base,
            max_leaf_nodes=round(leaves * growth) if leaves > 4 else leaves,
            splitter=splitter,
            min_samples_leaf=min(fewest, max(1, row_count // 20)),
            max_features=features,
            subsample=sample,
            l2_regularization=penalty * unit,
            learning_rate=rate,
            n_estimators=rounds,
        )
        for leaves, splitter, fewest, features, sample, penalty, rate in CANDIDATES
    ]


def refit_schedule(params: Params, best_rounds: int) -> Params:
    """Go a fifth further than the trial did, in more and shorter steps."""
    if best_rounds == params.n_estimators == SHORT_TRIAL:
        best_rounds = LONGEST_TRIAL
    distance = 1.2 * best_rounds * params.learning_rate
    rounds = min(4 * best_rounds + 50, LONGEST_REFIT)
    return replace(params, n_estimators=rounds, learning_rate=distance / rounds)


def refit(params: Params, task: Task, data: Dataset) -> Model:
    """Fit on all rows, just as a plain estimator with these settings would."""
    with start_run(Runtime(), params, task, Partitions(data)) as run:
        *_, model = run.rounds()
    return model


def refit_each(chosen: list[Params], task: Task, data: Dataset) -> list[Model]:
    """Refit side by side, if the table and the loss allow: the largest trees first."""
    threads = thread_count(chosen[0].n_jobs)
    count = len(chosen)
    across = min(threads, count) if side_by_side(task, data) else 1

    def one(i: int) -> Model:
        model = refit(replace(chosen[-1 - i], n_jobs=threads // across), task, data)
        bar.update()
        return model

    bar = tqdm(desc="refits", total=count, disable=not chosen[0].verbose)
    with bar, ThreadPool(across) as pool:
        return pool.parallel_for(one, count)[::-1]
