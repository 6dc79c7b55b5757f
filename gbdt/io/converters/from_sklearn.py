"""Read scikit-learn's two kinds of gradient boosting (library)."""

import math
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor

from gbdt.data.schema import Schema
from gbdt.io.converters.foreign import (
    Foreign,
    ForeignLeaf,
    ForeignNode,
    ForeignSplit,
    Library,
    make_column,
    refusal,
    widen,
)
from gbdt.losses.base import Loss
from gbdt.losses.classification import ExponentialLoss, LogLoss, MultinomialLoss
from gbdt.losses.quantile import Quantile
from gbdt.losses.regression import AbsoluteError, Huber, SquaredError
from gbdt.losses.tweedie import Gamma, Poisson
from gbdt.tree import Floats


def sklearn_loss(model: Any) -> Loss:
    if model.loss == "quantile":
        return Quantile(model.quantile if hasattr(model, "quantile") else model.alpha)
    if model.n_trees_per_iteration_ > 1 and model.loss == "log_loss":
        return MultinomialLoss(model.n_trees_per_iteration_)
    losses: dict[str, Loss] = {
        "squared_error": SquaredError(),
        "absolute_error": AbsoluteError(),
        "huber": Huber(getattr(model, "alpha", 0.9)),
        "poisson": Poisson(),
        "gamma": Gamma(),
        "log_loss": LogLoss(),
        "exponential": ExponentialLoss(),
    }
    if model.loss not in losses:
        raise refusal(f"the loss {type(model.loss).__name__}")
    return losses[model.loss]


def sklearn_schema(model: Any, levels: dict[int, Any], has_missing: bool) -> Schema:
    unnamed = [f"x{j}" for j in range(model.n_features_in_)]
    names = enumerate(getattr(model, "feature_names_in_", unnamed))
    columns = [make_column(name, levels.get(j), has_missing) for j, name in names]
    return Schema(columns, hasattr(model, "feature_names_in_"))


def sklearn_library(model: Any, levels: dict[int, Any], hist: bool) -> Library:
    def table(rows: Floats) -> Any:
        cells = rows.astype(object) if levels else rows
        for j, labels in levels.items():
            codes = np.nan_to_num(rows[:, j], nan=-1).astype(int)
            cells[:, j] = np.array([*labels, np.nan], object)[codes]
        return cells

    if is_classifier(model):
        raw = model.decision_function
        mean = model.predict_proba
        labels = model.predict
    else:
        raw = model._raw_predict if hist else model.predict
        mean = model.predict
        labels = None
    return Library(table, raw, mean, labels, takes_missing=hist, takes_sparse=not hist)


def break_tie(value: float, last: bool) -> float:
    """Raise a leaf by its last bits, so that a score of exactly 0 becomes positive."""
    if last or value == 0:
        return value + max(2 * math.ulp(value), 1e-300)
    return value


def read_gradient_boosting(model: Any) -> Foreign:
    """Read a GradientBoostingRegressor or a GradientBoostingClassifier."""
    constant = type(model.init_) in (str, DummyRegressor, DummyClassifier)
    if not constant or getattr(model.init_, "strategy", "") == "stratified":
        raise refusal(f"init={model.init_!r}, which is not one constant")

    binary = is_classifier(model) and model.n_trees_per_iteration_ == 1

    def read(tree: Any, i: int) -> ForeignNode:
        left = tree.children_left[i]
        right = tree.children_right[i]
        weight = tree.weighted_n_node_samples
        if left < 0:
            value = tree.value[i, 0, 0]
            if binary:
                value = break_tie(value, last=tree is model.estimators_[-1, 0].tree_)
            return ForeignLeaf(value, weight[i], tree.n_node_samples[i])
        before = weight[i] * tree.impurity[i]
        after = sum(weight[child] * tree.impurity[child] for child in (left, right))
        return ForeignSplit(
            feature=tree.feature[i],
            question=widen(tree.threshold[i]),
            missing_left=tree.missing_go_to_left[i],
            gain=before - after,
            left=read(tree, left),
            right=read(tree, right),
        )

    starts = model._raw_predict_init(np.zeros((1, model.n_features_in_)))[0]
    rate = model.learning_rate
    outputs = model.estimators_.T
    trees = [[(read(each.tree_, 0), rate) for each in output] for output in outputs]
    schema = sklearn_schema(model, {}, has_missing=False)
    library = sklearn_library(model, {}, hist=False)
    return Foreign(schema, sklearn_loss(model), starts.tolist(), trees, library)


def read_hist_gradient_boosting(model: Any) -> Foreign:
    """Read a HistGradientBoostingRegressor or a HistGradientBoostingClassifier."""
    order = np.arange(model.n_features_in_)
    levels = {}
    if model.is_categorical_ is not None:  # its trees see the categories first
        order = np.argsort(~model.is_categorical_, kind="stable")
        found = model._preprocessor.named_transformers_["encoder"].categories_
        levels = {int(j): [x for x in c if x == x] for j, c in zip(order, found)}
    schema = sklearn_schema(model, levels, has_missing=True)
    rate = model.learning_rate

    def read(tree: Any, i: int) -> ForeignNode:
        node = tree.nodes[i]
        if node["is_leaf"]:
            return ForeignLeaf(
                node["value"] / rate, float(node["count"]), int(node["count"])
            )
        j = order[node["feature_idx"]]
        question = node["num_threshold"]
        if node["is_categorical"]:
            words = tree.raw_left_cat_bitsets[node["bitset_idx"]]
            labels = enumerate(schema.columns[j].levels)
            question = [x for code, x in labels if words[code // 32] >> code % 32 & 1]
        children = read(tree, node["left"]), read(tree, node["right"])
        return ForeignSplit(
            j, question, node["missing_go_to_left"], node["gain"], *children
        )

    outputs = zip(*model._predictors)
    trees = [[(read(tree, 0), rate) for tree in output] for output in outputs]
    starts = model._baseline_prediction.ravel().tolist()
    library = sklearn_library(model, levels, hist=True)
    return Foreign(schema, sklearn_loss(model), starts, trees, library)
