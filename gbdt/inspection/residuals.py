"""What one tree of a model was fitted to, for given rows (library)."""

from typing import Any, NamedTuple

import numpy as np

from gbdt.boosting import Model
from gbdt.data import targets
from gbdt.data.dataset import Dataset, RawRows, Task, encode_rows, read_rows
from gbdt.data.table import read_table
from gbdt.ensemble import Ensemble
from gbdt.estimators.ranker import required
from gbdt.estimators.scores import initial_scores
from gbdt.estimators.survival import split_outcomes
from gbdt.tree import Floats


def read_given_rows(model: Any, X: Any, y: Any, weights: Any, groups: Any) -> RawRows:
    """Read and check the rows as `fit` would. Without y, every target is 0."""
    time = None
    if y is None:
        y = np.zeros(len(read_table(X).data))
    elif model.loss_.task == "survival":
        outcomes = split_outcomes(X, y, weights)
        y = outcomes.y
        time = outcomes.time
    rows = read_rows(X, y, weights, groups=groups, time=time)
    targets.check_alignment(rows.unaligned)
    return rows


def read_scored_rows(
    model: Any, X: Any, y: Any, sample_weight: Any = None, groups: Any = None
) -> Dataset:
    """Read the targets and weights as `fit` would, and X as `predict` would."""
    if X is None or y is None:
        raise ValueError(
            "To show a tree's rows, pass both X and y: the residuals need the targets. "
            "To mark the path of one row, pass it as row=."
        )
    schema, loss = model.schema_, model.loss_
    groups = required(groups) if loss.task == "ranking" else None
    rows = read_given_rows(model, X, y, sample_weight, groups)
    classes = getattr(model, "classes_", None)
    data = encode_rows(rows, Task(schema, loss, classes), "y")
    loss.check_targets(data.y.min(), data.y.max() or 1.0)  # a few rows may all be 0

    if classes is not None and model.class_weight is not None:
        codes = data.y.astype(np.int64)
        totals = np.bincount(codes, data.all_weights, len(classes)).astype(np.float64)
        factors = targets.class_factors(model.class_weight, classes, totals)
        data = data._replace(weight=data.all_weights * factors[codes])
    matrix = schema.encode(rows.table)
    if schema.offset is not None:
        data = data._replace(offset=matrix[:, schema.offset].astype(np.float64))
    return data._replace(X=matrix)


def blend_member(model: Any, tree: int) -> tuple[int, float]:
    """Find the fit in a blend that a tree came from: its first round, and its share."""
    first = 0
    if results := getattr(model, "cv_results_", None):
        for rounds, share in zip(results["n_estimators"], results["share"]):
            if share > 0:
                if tree < first + rounds:
                    return first, share
                first += rounds
    return 0, 1.0


def earlier_rounds(model: Any, tree: int, data: Dataset) -> Model:
    """Return the model as it stood when this tree was about to be grown."""
    first, share = blend_member(model, tree)
    starts = [ensemble.start for ensemble in model.ensembles_]
    if hasattr(model, "cv_results_") and model.loss_.link_function.sorts_quantiles:
        # Calibration moved the starts after the trees were grown.
        offset = data.plus_offset(np.zeros(len(data.y)))
        starts = model.loss_.start(data.y - offset, data.all_weights)
    earlier = []
    for start, ensemble in zip(starts, model.ensembles_):
        rates = [rate / share for rate in ensemble.rates[first:tree]]
        earlier.append(Ensemble(start, ensemble.trees[first:tree], rates))
    return earlier


class Residuals(NamedTuple):
    """The rows of a `Dataset`, as one tree met them."""

    values: Floats  # the negative gradient
    summaries: dict[str, Floats]  # what a leaf reports the mean of, by name
    fractions: bool = False  # are those means fractions of the rows?
    plain: bool = False  # are the values simply actual minus predicted?


def find_residuals(model: Any, data: Dataset, tree: int, output: int) -> Residuals:
    earlier = earlier_rounds(model, tree, data)
    raw = initial_scores(earlier, data, model._compiled, model.n_jobs)
    loss = model.loss_.bind(data).at(data.y, raw, data.all_weights)
    values = -loss.gradient(data.y, raw)[output]

    if loss.task == "survival":
        return Residuals(values, {"had the event": data.y}, fractions=True)
    if loss.task == "ranking":
        return Residuals(values, {"mean relevance": data.y})
    if loss.piecewise_linear:
        above = (data.y > raw[output]).astype(np.float64)
        return Residuals(values, {"above the prediction": above}, fractions=True)
    actual = data.y
    classifier = hasattr(model, "classes_")
    if classifier:  # of two classes, only the second has a score
        code = len(model.classes_) - len(raw) + output
        actual = (data.y == code).astype(np.float64)
    predicted = loss.mean(raw.copy())[output]
    plain = np.allclose(values, actual - predicted, atol=1e-9 * np.abs(values).max())
    summaries = {"actual": actual, "predicted so far": predicted}
    return Residuals(values, summaries, fractions=classifier, plain=bool(plain))
