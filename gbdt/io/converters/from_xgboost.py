"""Read a model of XGBoost (library)."""

import json
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from gbdt.data.column_schema import Column
from gbdt.data.input_rules import InputRules
from gbdt.data.schema import Schema
from gbdt.io.converters.foreign import (
    Foreign,
    ForeignLeaf,
    ForeignNode,
    ForeignSplit,
    Library,
    labelled_frame,
    make_column,
    refusal,
    splits_of,
    widen,
    widen_below,
)
from gbdt.losses.base import Loss
from gbdt.losses.classification import LogLoss, MultinomialLoss
from gbdt.losses.quantile import Quantile
from gbdt.losses.regression import AbsoluteError, Huber, SquaredError
from gbdt.losses.tweedie import Gamma, Poisson, Tweedie


def xgboost_loss(objective: dict[str, Any], classes: int) -> Loss:
    name = objective["name"]
    if name == "reg:quantileerror":
        levels = json.loads(objective["quantile_loss_param"]["quantile_alpha"])
        return Quantile(float(np.ravel(levels)[0]))
    if name == "reg:tweedie":
        power = objective["tweedie_regression_param"]["tweedie_variance_power"]
        return Tweedie(float(power))
    if name in ("multi:softprob", "multi:softmax"):
        return MultinomialLoss(classes)
    losses: dict[str, Loss] = {
        "reg:squarederror": SquaredError(),
        "reg:absoluteerror": AbsoluteError(),
        "reg:pseudohubererror": Huber(),
        "count:poisson": Poisson(),
        "reg:gamma": Gamma(),
        "binary:logistic": LogLoss(),
    }
    if name not in losses:
        raise refusal(f"the objective {name!r}")
    return losses[name]


# NumPy's integer types, by the numbers that XGBoost's JSON has for them.
INTEGERS = dict(enumerate(["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"], start=9))


def forest_of(document: dict[str, Any]) -> dict[str, Any]:
    """Return the trees and all that goes with them, wherever this version keeps it."""
    booster = document["learner"]["gradient_booster"]
    return dict(booster | booster.get("gbtree", booster)["model"])


def xgboost_levels(name: str, stored: dict[str, Any], version: list[int]) -> Any:
    """Read a column's labels: integers, or bytes and the places to cut them."""
    values = stored.get("values")
    if not values:
        raise refusal(
            f"no record of the levels of column {name!r}",
            "Fit it on a data frame with the type category, in XGBoost 3.1 or later.",
        )
    if "offsets" not in stored:
        return np.array(values).astype(INTEGERS[stored["type"]])
    if version < [3, 4] and not all(0 <= byte < 128 for byte in values):
        raise refusal(
            f"levels beyond ASCII in column {name!r}, which XGBoost stores cut short",
            "Fit again in XGBoost 3.4 or later, or rename those levels.",
        )
    text = bytes(byte % 256 for byte in values)
    return [text[a:b].decode() for a, b in pairwise(stored["offsets"])]


def xgboost_columns(
    document: dict[str, Any], missing: float
) -> tuple[list[Column], dict[int, Any]]:
    """Return the columns, and the levels of each category as XGBoost holds them."""
    learner = document["learner"]
    count = int(learner["learner_model_param"]["num_feature"])
    names = learner["feature_names"] or [f"x{j}" for j in range(count)]
    types = learner["feature_types"] or ["float"] * count
    stored = forest_of(document).get("cats", {}).get("enc") or [{}] * count
    levels = {
        j: xgboost_levels(names[j], stored[j], document["version"])
        for j in range(count)
        if types[j] == "c"
    }
    columns = [make_column(name, levels.get(j)) for j, name in enumerate(names)]
    if not np.isnan(missing):
        low = float(np.nextafter(widen_below(missing), np.inf))
        high = widen(float(np.float32(missing)))
        for column in columns:
            if missing in range(column.size):
                raise refusal(
                    f"missing={missing}, which hides a level of {column.name!r}"
                )
            column.missing_range = None if column.size else (low, high)
    return columns, levels


def xgboost_tree(
    tree: dict[str, Any], rate: float, columns: list[Column]
) -> ForeignNode:
    spans = zip(tree["categories_segments"], tree["categories_sizes"])
    codes = [tree["categories"][first : first + size] for first, size in spans]
    sets = dict(zip(tree["categories_nodes"], codes))

    def read(i: int) -> ForeignNode:
        number = float(np.float32(tree["split_conditions"][i]))
        if tree["left_children"][i] < 0:
            return ForeignLeaf(number / rate, tree["sum_hessian"][i], 0)
        left = read(tree["left_children"][i])
        right = read(tree["right_children"][i])
        j = tree["split_indices"][i]
        gain = tree["loss_changes"][i]
        missing_left = bool(tree["default_left"][i])
        if i in sets:  # these levels go right, so the children change places
            levels = [columns[j].levels[code] for code in sets[i]]
            return ForeignSplit(j, levels, not missing_left, gain, right, left)
        return ForeignSplit(j, widen_below(number), missing_left, gain, left, right)

    return read(0)


def xgboost_starts(booster: Any) -> list[float]:
    """Ask XGBoost for its starts, as the scores of one round whose leaves are all 0."""
    document = json.loads(booster[:1].save_raw("json"))
    for tree in forest_of(document)["trees"]:
        tree["split_conditions"] = [0.0] * len(tree["split_conditions"])
    blank = type(booster)(model_file=bytearray(json.dumps(document), "ascii"))
    row = np.zeros((1, booster.num_features()))
    scores = blank.inplace_predict(row, predict_type="margin", validate_features=False)
    return [float(score) for score in scores.flat]


def xgboost_library(model: Any, objective: str, table: Any) -> Library:
    if hasattr(model, "get_booster"):
        predict = partial(model.predict, validate_features=False)
        raw = partial(predict, output_margin=True)
        mean = predict
        labels = None
        if hasattr(model, "predict_proba"):
            mean = partial(model.predict_proba, validate_features=False)
            # For two classes under this objective, `predict` gives two columns.
            two_columns = objective == "multi:softprob" and model.n_classes_ == 2
            labels = None if two_columns else predict
        return Library(table, raw, mean, labels, roundoff=2.0**-24)
    predict = partial(model.inplace_predict, validate_features=False)
    raw = partial(predict, predict_type="margin")
    if objective == "multi:softmax":
        return Library(table, raw, None, predict, roundoff=2.0**-24)
    return Library(table, raw, predict, None, roundoff=2.0**-24)


def check_supported(model: Any, document: dict[str, Any]) -> None:
    learner = document["learner"]
    kind = learner["gradient_booster"]["name"]
    if kind not in ("gbtree", "dart"):
        raise refusal(f"booster={kind!r}")
    if int(learner["learner_model_param"]["num_target"]) > 1:
        raise refusal("several targets or quantiles")
    if callable(getattr(model, "objective", None)):
        raise refusal("an objective of your own")
    trees = forest_of(document)["trees"]
    if not trees:
        raise refusal("no trees", "Train it for at least one round.")
    if any(int(tree["tree_param"]["size_leaf_vector"]) > 1 for tree in trees):
        raise refusal("vector leaves (multi_strategy='multi_output_tree')")


def read_xgboost(model: Any) -> Foreign:
    """Read a Booster, an XGBRegressor or an XGBClassifier."""
    booster = model.get_booster() if hasattr(model, "get_booster") else model
    document = json.loads(booster.save_raw("json"))
    check_supported(model, document)
    learner = document["learner"]
    forest = forest_of(document)
    classes = int(learner["learner_model_param"]["num_class"])
    loss = xgboost_loss(learner["objective"], classes)
    missing = getattr(model, "missing", None)
    columns, levels = xgboost_columns(document, np.nan if missing is None else missing)

    settings = json.loads(booster.save_config())["learner"]["gradient_booster"]
    eta = settings.get("gbtree", settings)["tree_train_param"]["eta"]
    rate = float(str(np.float32(eta))) or 1.0
    best = None if model is booster else booster.attr("best_iteration")
    count = forest["iteration_indptr"][-1 if best is None else int(best) + 1]
    weights = forest.get("weight_drop") or [1.0] * count  # what dropout left of each
    starts = xgboost_starts(booster)
    trees: list[list[tuple[ForeignNode, float]]] = [[] for _ in starts]
    asked: set[int] = set()
    for tree, output, weight in zip(
        forest["trees"][:count], forest["tree_info"], weights
    ):
        root = xgboost_tree(tree, rate, columns)
        trees[output].append((root, rate * weight))
        asked.update(split.feature for split in splits_of(root))

    rules = InputRules(absent_is_missing=tuple(sorted(asked)), coded=tuple(levels))
    schema = Schema(columns, bool(learner["feature_names"]), rules)
    table = partial(labelled_frame, names=schema.names, levels=levels)
    library = xgboost_library(model, learner["objective"]["name"], table)
    return Foreign(schema, loss, starts, trees, library)
