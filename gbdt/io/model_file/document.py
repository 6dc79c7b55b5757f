"""A fitted estimator as a JSON document (library)."""

import json
import math
from dataclasses import asdict
from typing import Any

import numpy as np

from gbdt.data.categories import left_codes
from gbdt.data.column_schema import Column
from gbdt.data.input_rules import InputRules
from gbdt.ensemble import Ensemble
from gbdt.estimators.gradient_boosting import GBDTClassifier, GBDTRegressor
from gbdt.estimators.ranker import GBDTRanker
from gbdt.estimators.survival import GBDTSurvival
from gbdt.io.model_file.serialize import to_json
from gbdt.printing import check_fitted
from gbdt.tree import Floats, Tree
from gbdt.tuning.cv import GBDTClassifierCV, GBDTRegressorCV


def floats_to_json(values: Floats) -> list[Any]:
    return [x if math.isfinite(x) else repr(x) for x in values.tolist()]


def tree_document(tree: Tree, rate: float, columns: list[Column]) -> dict[str, Any]:
    threshold = floats_to_json(tree.threshold)
    for node in np.flatnonzero(np.isnan(tree.threshold)).tolist():
        threshold[node] = left_codes(tree, node, columns[tree.feature[node]].size)
    return {
        "rate": float(rate),
        "feature": tree.feature.tolist(),
        "threshold": threshold,
        "missing_left": tree.missing_left.tolist(),
        "left": tree.left.tolist(),
        "right": tree.right.tolist(),
        "value": floats_to_json(tree.value),
        "gain": floats_to_json(tree.gain),
        "weight": floats_to_json(tree.weight),
        "count": tree.count.tolist(),
    }


def ensemble_document(ensemble: Ensemble, columns: list[Column]) -> dict[str, Any]:
    pairs = zip(ensemble.trees, ensemble.rates)
    trees = [tree_document(tree, rate, columns) for tree, rate in pairs]
    return {"start": float(ensemble.start), "trees": trees}


def column_document(column: Column) -> dict[str, Any]:
    document: dict[str, Any] = {
        "name": column.name,
        "kind": column.kind,
        "gaps": column.gaps,
        "levels": to_json(column.levels) if column.levels else [],
        "pooled": to_json(column.pooled) if column.pooled else [],
    }
    for field in ("ordered", "identifier", "offset", "resolution", "other"):
        if value := getattr(column, field):
            document[field] = value
    if column.missing_range:
        document["missing_range"] = floats_to_json(np.array(column.missing_range))
    if column.zone:
        document["zone"] = {
            "zone": column.zone.name,
            "changes": list(column.zone.changes),
            "offsets": list(column.zone.offsets),
        }
    return document


def rules_document(rules: InputRules) -> dict[str, Any]:
    fields = asdict(rules).items()
    return {name: list(x) if isinstance(x, tuple) else x for name, x in fields}


FORMAT = "gbdt"
VERSION = 3
FIT_RECORDS = ["train_score_", "validation_score_", "_seed"]
# The estimators that can be saved, and the attributes in which each records its fit.
ESTIMATORS: dict[type, list[str]] = {
    GBDTRegressor: FIT_RECORDS,
    GBDTClassifier: FIT_RECORDS,
    GBDTRegressorCV: ["cv_loss_", "cv_results_"],
    GBDTClassifierCV: ["cv_loss_", "cv_results_"],
    GBDTRanker: FIT_RECORDS,
    GBDTSurvival: [*FIT_RECORDS, "event_times_", "log_hazard_"],
}
ADVICE_BY_FIELD = {  # for a value that cannot be saved
    "loss": "A loss of your own is code: keep this model with pickle.",
    "cv": "Prediction does not need it: call model.set_params(cv=5) and save again.",
    "scoring": "Prediction does not need it: call model.set_params(scoring=None).",
    "classes_": "Make the labels text or integers, or keep this model with pickle.",
}


def field_to_json(name: str, value: Any) -> Any:
    try:
        return to_json(value)
    except TypeError as error:
        advice = ADVICE_BY_FIELD.get(
            name, "Give it a plain value with model.set_params."
        )
        raise TypeError(f"Cannot save {name}: {error}. {advice}") from None


def model_document(model: Any) -> dict[str, Any]:
    check_fitted(model)
    if type(model) not in ESTIMATORS:
        raise TypeError(
            f"Cannot save a {type(model).__name__}: a subclass is code, and would "
            "come back as its parent. Keep this model with pickle."
        )
    parameters = model.get_params(deep=False)
    columns = model.schema_.features
    records = {name: getattr(model, name) for name in ESTIMATORS[type(model)]}
    if hasattr(model, "validation_metric_"):
        records["validation_metric_"] = model.validation_metric_
    rules = model.schema_.input_rules
    return {
        "format": FORMAT,
        "version": VERSION,
        "estimator": type(model).__name__,
        "parameters": {name: field_to_json(name, x) for name, x in parameters.items()},
        "loss": field_to_json("loss", model.loss_),
        "classes": field_to_json("classes_", getattr(model, "classes_", None)),
        "named": model.schema_.named,
        "columns": [column_document(column) for column in model.schema_.columns],
        **({"input_rules": rules_document(rules)} if rules else {}),
        "derived": [f.to_record() for f in model.schema_.derived],
        "records": {name.strip("_"): to_json(x) for name, x in records.items()},
        "ensembles": [ensemble_document(each, columns) for each in model.ensembles_],
    }


def dumps(document: dict[str, Any]) -> str:
    """Write strict JSON, with a line for each field, each column and each tree."""
    lines = []
    for key, value in document.items():
        text = json.dumps(value, allow_nan=False, separators=(",", ":"))
        # Inside a string every quotation mark is escaped, so these occur in none.
        for opening in ('{"name":', '{"start":', '{"rate":'):
            text = text.replace(opening, "\n  " + opening)
        lines.append(f'"{key}":{text}')
    return "{" + ",\n ".join(lines) + "}\n"
