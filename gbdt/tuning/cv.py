"""GBDTRegressorCV and GBDTClassifierCV (library)."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
from tqdm import tqdm

from gbdt.boosting import Model
from gbdt.data.dataset import Dataset, Task, UserData
from gbdt.data.diagnostics import warn
from gbdt.estimators.base import BaseTreeEnsemble, ClassificationMixin, RegressionMixin
from gbdt.estimators.gradient_boosting import documented
from gbdt.estimators.no_split import NO_SPLIT, has_splits
from gbdt.estimators.param_rules import read_params, whole
from gbdt.estimators.params import Params
from gbdt.estimators.prepare import prepare
from gbdt.estimators.validation_set import ValidationSet
from gbdt.hist.threads import ThreadPool, thread_count
from gbdt.losses.base import Loss
from gbdt.tree import Ints
from gbdt.tuning.blending import merge, select_ensemble
from gbdt.tuning.calibration import calibrate
from gbdt.tuning.candidates import candidates, refit_each, refit_schedule
from gbdt.tuning.folds import Fold
from gbdt.tuning.kinds import (
    Deriver,
    choose_kinds,
    keep_copies_together,
    possible_kinds,
)
from gbdt.tuning.new_levels import hide_decisive_levels, unhidden_rows
from gbdt.tuning.search import cross_validate
from gbdt.tuning.splits import (
    check_time_order,
    enough_folds,
    group_codes,
    looks_forward,
    make_folds,
    row_dates,
    usable_folds,
)

CHOSEN = [  # the parameters that a search sets
    "max_leaf_nodes",
    "splitter",
    "min_samples_leaf",
    "max_features",
    "subsample",
    "l2_regularization",
    "learning_rate",
    "n_estimators",
    "derived_features",
]


@dataclass(frozen=True)
class Tuned:
    """What a search returns."""

    task: Task  # with any derived features in its schema
    model: Model
    results: dict[str, list[Any]]  # a table, with a row for each candidate
    loss: float  # the blend's, on the held-out rows


def tune(
    base: Params,
    task: Task,
    data: Dataset,
    folds: list[Fold],
    groups: Ints | None = None,
) -> Tuned:
    """Try the candidates, blend them, and refit those in the blend on all rows."""
    tried = candidates(base, task, data)
    held_X = None
    if "statistics" in possible_kinds(task, base):
        held_X = hide_decisive_levels(base, task, data)
    deriver = Deriver(task, data, folds, groups, held_X)

    # Choose the derived features, and run a trial of each candidate with them.
    with ThreadPool(thread_count(base.n_jobs)) as pool:
        kinds = choose_kinds(deriver, tried[-2], pool)  # of middling trees
        tried = [replace(each, derived_features=kinds) for each in tried]
        search = deriver.search(tried[0], pool)
        bar = tqdm(tried, "trials", disable=not base.verbose)
        trials = [cross_validate(search, params) for params in bar]

    # Blend their out-of-fold scores.
    judge = search.validation
    scores = [trial.raw for trial in trials]
    losses = [trial.loss for trial in trials]
    shares, loss = select_ensemble(scores, judge.mean_loss)
    if held_X is not None:  # report and calibrate on the rows that kept their levels
        folds, kept = unhidden_rows(folds, data.X, held_X)
        judge = ValidationSet(judge.rows.take(kept), judge.loss, [0.0] * len(scores[0]))
        scores = [raw[:, kept] for raw in scores]
        losses = [judge.mean_loss(raw) for raw in scores]
        loss = judge.mean_loss(np.tensordot(shares, scores, 1))

    # Refit on all rows, and write the blend as one model.
    final = [refit_schedule(each, trial.rounds) for each, trial in zip(tried, trials)]
    task, data = deriver.learn(tried[0], np.arange(len(data.y)))
    models = refit_each([final[i] for i in np.flatnonzero(shares)], task, data)
    model = merge(models, shares[shares > 0].tolist())
    if task.loss.link_function.sorts_quantiles:
        blend = np.tensordot(shares, scores, 1)
        periods = [len(fold.held) for fold in folds] if looks_forward(folds) else []
        model = calibrate(model, judge.loss, judge.rows, blend, periods)

    results = {name: [getattr(each, name) for each in final] for name in CHOSEN}
    results |= {"cv_loss": losses, "share": shares.tolist()}
    return Tuned(task, model, results, loss)


FEW_CELLS = 10_000  # on so few the time goes to Python, which runs one thread at a time


@dataclass(eq=False, repr=False, kw_only=True)
class BaseGBDTCV(BaseTreeEnsemble):
    """A search and its blend, with the parameters that no search can choose for you."""

    cv: Any = 5
    categorical_features: Any = "from_dtype"
    derived_features: Any = "auto"
    offset: str | int | None = None
    monotonic_cst: Any = None
    interaction_cst: Any = None
    n_jobs: int | None = None
    random_state: Any = 0
    verbose: int = 0
    __metadata_request__fit = {"groups": True}  # so a pipeline passes them on

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None
    ) -> Self:
        """Choose the settings by cross-validation, fit on all rows, and return self.

        Parameters
        ----------
        X, y, sample_weight
            As for the plain estimators. The weights count in judging too.
        groups : array or series, optional
            A label for each row. Rows with the same label are held out together.
        """
        prepared = prepare(read_params(self), UserData(X, y, sample_weight))
        params = prepared.params
        task = prepared.task
        (data,) = prepared.rows.parts
        kept = np.ones(len(data.y), bool) if prepared.kept is None else prepared.kept
        if data.X.size <= FEW_CELLS:
            params = replace(params, n_jobs=1)

        folds = make_folds(self.cv, X, y, groups, kept, data.y, params.seed)
        if groups is not None:
            groups = group_codes(groups, kept)
        elif whole(2).allows(self.cv):
            folds = keep_copies_together(folds, task, data)
            folds = enough_folds(folds, data.y, data.all_weights)
        classes = data.y if params.classifier else np.zeros(len(data.y))
        folds = usable_folds(folds, classes)
        check_time_order(folds, row_dates(X, kept, task.schema, data.X))

        tuned = tune(params, task, data, folds, groups)
        if np.ptp(data.y) > 0 and not has_splits(tuned.model):
            warn(f"{NO_SPLIT} Check that X varies.")
        self._set_fitted(tuned.task, tuned.model)
        self.cv_results_ = tuned.results
        self.cv_loss_ = tuned.loss
        return self


COMMON = """
    cv : int, splitter or list of splits, default 5
        A number makes so many folds, at random but with a like mix of targets, or of
        whole groups if `fit` is given ``groups``. Of the random ones, a large table
        uses only as many as it needs, and at least two. For rows in time order, pass
        scikit-learn's ``TimeSeriesSplit()``. A split is a pair of arrays: the
        positions of the training rows, and those of the held-out rows. Every split
        of a splitter or a list is used.
    categorical_features : "from_dtype" or list, default "from_dtype"
        Columns to treat as categories, besides text and category columns.
    derived_features : "auto", list or None, default "auto"
        The kinds to try, as the plain estimators name them; "auto" is all four. A
        kind is kept if it lowers the held-out loss. Target statistics keep to
        ``groups``, and to the order of the rows if every split trains on earlier ones.
    offset : str, int or None, default None
        A column of X that is added to the raw score, and is no feature.
    monotonic_cst : dict, list or None, default None
        As for the plain estimators. The blend keeps the constraint.
    interaction_cst : list of lists, "pairwise", "no_interactions" or None
        Likewise.
    n_jobs : int or None, default None
        The most threads; a tiny table uses one. None is every usable core. The model
        does not depend on it.
    random_state : int or None, default 0
        The seed of the folds and of all sampling. None takes a new one each time.
    verbose : int, default 0
        1 shows progress bars.

    Attributes
    ----------
    cv_results_ : dict of lists
        A table, ready for ``pandas.DataFrame``, with a row for each candidate: the
        parameters that refit it as a plain estimator, its mean held-out loss in the
        trial (``cv_loss``), and its ``share`` of the model.
    cv_loss_ : float
        The blend's mean held-out loss. Those rows chose the blend, so this is no
        substitute for a test on fresh ones. On a table with little noise it tends to
        be too high, since the trials have fewer rows and rounds than the model.
    n_estimators_ : int
        The rounds of all candidates that have a share."""


@documented(COMMON)
@dataclass(eq=False, repr=False)
class GBDTRegressorCV(RegressionMixin, BaseGBDTCV):
    """A regressor that chooses its own rounds, tree size and randomisation.

    Parameters
    ----------
    loss : str or Loss, default "squared_error"
        Any loss of `GBDTRegressor`. It also judges the candidates.
    quantile : float, list of floats or None, default None
        The quantile or quantiles for quantile loss, in increasing order. Each is
        calibrated: shifted until the right share of held-out targets lies below it.
        With folds in order of time, it goes no further than every fold bears out.
    {shared}

    Examples
    --------
    >>> import gbdt
    >>> X, y = [["Oslo"], ["Lima"]] * 10, [0, 10] * 10
    >>> gbdt.GBDTRegressorCV().fit(X, y).predict([["Lima"]]).round(1)
    array([10.])
    """

    loss: str | Loss = "squared_error"
    _: KW_ONLY
    quantile: Any = None


@documented(COMMON)
@dataclass(eq=False, repr=False)
class GBDTClassifierCV(ClassificationMixin, BaseGBDTCV):
    """A classifier that chooses its own rounds, tree size and randomisation.

    Parameters
    ----------
    loss : "log_loss" or "exponential", default "log_loss"
        It also judges the candidates. Exponential loss is for two classes only.
    class_weight : dict, "balanced" or None, default None
        A factor on the weights of each label's rows, in training and in judging.
    {shared}

    Examples
    --------
    >>> import gbdt
    >>> X, y = [[i] for i in range(20)], ["low"] * 10 + ["high"] * 10
    >>> gbdt.GBDTClassifierCV().fit(X, y).predict([[17]]).tolist()
    ['high']
    """

    loss: str | Loss = "log_loss"
    _: KW_ONLY
    class_weight: Any = None
