"""What every fitted estimator can do, however it was trained (library)."""

from collections.abc import Iterator
from copy import copy
from dataclasses import fields, is_dataclass
from functools import partial
from itertools import accumulate, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.metrics import d2_pinball_score, r2_score

from gbdt.boosting import Model
from gbdt.data.dataset import Task
from gbdt.data.targets import (
    check_alignment,
    compare_index,
    match_labels,
    read_numbers,
    read_vector,
    read_weights,
)
from gbdt.estimators.frozen import FrozenList, freeze
from gbdt.estimators.scores import ModelPredictor, one_round
from gbdt.tree import Floats, Ints


def without_caches(value: Any) -> Any:
    """Copy a record and those within it, with their fields and nothing else."""
    if isinstance(value, list) and value and is_dataclass(value[0]):
        return [without_caches(item) for item in value]
    if not is_dataclass(value):
        return value
    bare = copy(value)
    vars(bare).clear()
    for field in fields(value):
        vars(bare)[field.name] = without_caches(getattr(value, field.name))
    return bare


class BaseTreeEnsemble(BaseEstimator):  # type: ignore[misc]
    """A schema, a loss and one ensemble for each output."""

    n_jobs: int | None

    @property
    def _compiled(self) -> bool:
        return getattr(self, "tree_method", "hist") != "exact"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = self._compiled
        return tags

    def _set_fitted(self, task: Task, model: Model) -> None:
        """Become this model. Whatever an earlier fit left is replaced."""
        self.schema_ = task.schema
        self.loss_ = task.loss
        self.n_features_in_ = len(task.schema.columns)
        self.n_estimators_ = len(model[0].trees)
        self.__dict__.pop("feature_names_in_", None)
        if task.schema.named:
            self.feature_names_in_ = np.array(task.schema.names, dtype=object)
        if task.classes is not None:
            self.classes_ = task.classes
        self._set_trees(model)

    def _set_trees(self, model: Model) -> None:
        self.ensembles_: Model = FrozenList(map(freeze, model))
        self._predictor = ModelPredictor(self.ensembles_, self._compiled)

    def __getstate__(self) -> dict[str, Any]:
        """Leave out what is only kept for speed: the predictor, and look-up tables."""
        state = {k: v for k, v in super().__getstate__().items() if k != "_predictor"}
        if "schema_" in state:
            state["schema_"] = without_caches(state["schema_"])
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = {"derived_features": None} | state  # which a pickle of release 1 lacks
        super().__setstate__(state)
        if hasattr(self, "ensembles_"):
            self._set_trees(self.ensembles_)

    def _check_fitted(self) -> None:
        if not hasattr(self, "ensembles_"):
            raise NotFittedError("This model is not fitted yet. Call fit(X, y) first.")

    def _encode(self, X: Any) -> Floats:
        self._check_fitted()
        return self.schema_.encode(X)

    def _raw(self, X: Any) -> Floats:
        """Return the raw scores, shaped (outputs, rows)."""
        matrix = self._encode(X)
        return self._plus_offset(self._predictor(matrix, self.n_jobs), matrix)

    def _plus_offset(self, raw: Floats, matrix: Floats) -> Floats:
        column = self.schema_.offset
        return raw if column is None else raw + matrix[:, column]

    def predict_raw(self, X: Any) -> Floats:
        """Return the scores before the link, with any offset.

        If each class or quantile has a score of its own, each has a column.
        """
        raw = self._raw(X)
        return raw.T if self.loss_.output_shape else np.asarray(raw[0])

    def _stages(self, X: Any) -> Iterator[Floats]:
        """Return the raw scores after each round, one round at a time."""
        matrix = self._encode(X)
        model = self.ensembles_
        rounds = (one_round(model, k) for k in range(self.n_estimators_))
        steps = (ModelPredictor(r, self._compiled)(matrix, self.n_jobs) for r in rounds)
        start = self._plus_offset(np.array([[each.start] for each in model]), matrix)
        return islice(accumulate(steps, initial=start), 1, None)

    @property
    def estimators_(self) -> NDArray[np.object_]:
        """The trees, shaped (rounds, outputs). They are read-only."""
        self._check_fitted()
        trees = np.array([each.trees for each in self.ensembles_], dtype=object).T
        trees.flags.writeable = False
        return trees

    @property
    def tree_feature_names_(self) -> NDArray[np.object_]:
        """The names of the columns, and then of the derived features."""
        self._check_fitted()
        return np.array([each.name for each in self.schema_.features], dtype=object)

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the gain of all splits.

        A derived feature's gain goes to its column, or in halves to its two columns.
        """
        gains = np.zeros(len(self.tree_feature_names_))
        for ensemble in self.ensembles_:
            for tree, rate in zip(ensemble.trees, ensemble.rates):
                inner = tree.left >= 0
                np.add.at(gains, tree.feature[inner], rate * tree.gain[inner])
        shares: Floats = self.schema_.credit_columns(gains[None])[0]
        return shares / (float(gains.sum()) or 1)

    def apply(self, X: Any) -> Ints:
        """Return the leaf of each row in each tree, shaped (rows, rounds, outputs)."""
        matrix = self._encode(X)
        leaves = [[tree.apply(matrix) for tree in e.trees] for e in self.ensembles_]
        return np.array(leaves).T


def read_truth(
    X: Any, y: Any, sample_weight: Any, row_count: int
) -> tuple[NDArray[Any], Floats | None]:
    """Read the y and the weights of `score`, as `fit` reads its own."""
    check_alignment(compare_index(X, y=y, sample_weight=sample_weight))
    weight = read_weights(sample_weight, "sample_weight", row_count)
    return read_vector(y, "y", row_count), weight if len(weight) else None


class RegressionMixin(RegressorMixin, BaseTreeEnsemble):  # type: ignore[misc]
    """Turn raw scores into numbers."""

    def _raw_to_prediction(self, raw: Floats) -> Floats:
        scores = raw if self.loss_.output_shape else raw[0]
        return self.loss_.mean(scores.copy()).T  # the next stage still needs `raw`

    def predict(self, X: Any) -> Floats:
        """Return a number for each row, or a column for each of several quantiles."""
        return self._raw_to_prediction(self._raw(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R², or for quantile loss the mean of its counterpart, pinball D²."""
        predicted = self.predict(X)
        y, weight = read_truth(X, y, sample_weight, len(predicted))
        y = read_numbers(y, "y")
        levels = self.loss_.quantile_levels
        if not levels:
            return float(r2_score(y, predicted, sample_weight=weight))
        columns = predicted.reshape(-1, len(levels)).T
        d2 = partial(d2_pinball_score, y, sample_weight=weight)
        return float(np.mean([d2(each, alpha=q) for each, q in zip(columns, levels)]))


class ClassificationMixin(ClassifierMixin, BaseTreeEnsemble):  # type: ignore[misc]
    """Turn raw scores into probabilities and labels."""

    def _probabilities(self, raw: Floats) -> Floats:
        if len(raw) > 1:
            return self.loss_.mean(raw).T
        both = self.loss_.mean(np.concatenate([-raw, raw]))  # 1 - p would lose digits
        if not self.loss_.link_function.for_classes:  # so it may not be symmetric
            both[0] = np.where(abs(both.sum(axis=0) - 1) < 1e-12, both[0], 1 - both[1])
        return both.T

    def _raw_to_prediction(self, raw: Floats) -> NDArray[Any]:
        if not self.loss_.link_function.for_classes:  # so 0 may not mean one half
            raw = self._probabilities(raw).T
        likeliest = (raw[0] > 0) if len(raw) == 1 else raw.argmax(axis=0)
        return np.asarray(self.classes_.take(likeliest))

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the likeliest label of each row."""
        return self._raw_to_prediction(self._raw(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the fraction of the rows that are labelled correctly."""
        predicted = self.predict(X)
        y, weight = read_truth(X, y, sample_weight, len(predicted))
        return float(np.average(match_labels(y, predicted), weights=weight))

    def predict_proba(self, X: Any) -> Floats:
        """Return each row's probabilities, in the order of ``classes_``."""
        return self._probabilities(self._raw(X))

    def decision_function(self, X: Any) -> Floats:
        """Return the raw scores: one for two classes, else one for each class."""
        raw = self._raw(X)
        if len(raw) == 2:  # a softmax of two scores depends only on their difference
            return np.asarray(raw[1] - raw[0])
        return np.asarray(raw[0]) if len(raw) == 1 else raw.T
