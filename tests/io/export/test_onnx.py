"""The graph, run on onnxruntime, answers as `predict` does."""

import sys
from copy import deepcopy

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from onnx.reference import ReferenceEvaluator
from shipping import (
    KINDS,
    OWN_LOSSES,
    UNEXPORTABLE,
    Squashed,
    assert_agrees,
    awkward_rows,
    by_hand,
    fitted,
    full_tree,
    quietly,
    staircase,
    stump,
    with_own_loss,
)
from sklearn.exceptions import NotFittedError

from gbdt import GBDTClassifier, GBDTRegressor, to_onnx
from gbdt.data.dataset import Task
from gbdt.ensemble import Ensemble
from gbdt.io.export.onnx import Graph
from gbdt.tree import Node, flatten


def run(model, rows, reference=False):
    graph = to_onnx(model)
    onnx.checker.check_model(graph, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph.SerializeToString(), options)
    runtime = ReferenceEvaluator(graph) if reference else session
    if isinstance(rows, np.ndarray):
        return runtime.run(None, {"X": rows})
    feed = {}
    for each in session.get_inputs():
        dtype, gap = (object, "") if each.type == "tensor(string)" else (float, np.nan)
        feed[each.name] = rows[each.name].to_numpy(dtype, na_value=gap)
    return runtime.run(None, feed)


def check(model, rows):
    assert_agrees(model, rows, *run(model, rows))


@pytest.mark.parametrize("kind", [*KINDS, "cv"])
def test_agrees_on_thresholds_gaps_and_unseen_levels(kind):
    rows = awkward_rows(fitted(kind))
    check(fitted(kind), rows)
    check(fitted(kind), rows[:1])  # onnxruntime has other code for few rows


@pytest.mark.parametrize("kind", ["squared", "quantiles", "binary", "multiclass"])
def test_onnxs_own_evaluator_agrees(kind):
    model, rows = fitted(kind), awkward_rows(fitted(kind))[:150]
    assert_agrees(model, rows, *run(model, rows, reference=True))


def test_onnxs_own_evaluator_finds_a_lone_leaf():
    model, rows = by_hand([stump(0), flatten([Node(7.0)])]), np.array([[-1.0], [1.0]])
    assert run(model, rows, reference=True)[0].tolist() == [7.5, 8.5]


@pytest.mark.parametrize("rare", [[], ["once"]])
@pytest.mark.parametrize(
    "levels", [[7, "x"], [7, "007"], [-2.5, "08"], [True, "x"], [7, 2**60]]
)
def test_digits_in_text_match_a_level_that_is_a_number(levels, rare):
    X = pd.DataFrame({"x": [*levels, None] * 20 + rare}, dtype=object)
    model = GBDTRegressor(
        n_estimators=2, min_samples_leaf=1, categorical_features=["x"]
    )
    model.fit(X, [0, 1, 2] * 20 + [3] * len(rare))
    texts = ["007", "07", "7.0", "7.", "-02.50", "8", "08", "01", "x", "", "9" * 400]
    rows = pd.DataFrame({"x": texts})
    for reference in (False, True):
        assert_agrees(model, rows, *run(model, rows, reference))


def test_neighbouring_doubles_are_told_apart():
    rows = np.array([[0.1], [np.nextafter(0.1, 1)]])
    assert run(by_hand([stump(0.1)]), rows)[0].tolist() == [0.5, 1.5]


def test_many_trees_and_deep_ones():
    rng = np.random.default_rng(0)
    trees = [staircase(1500), full_tree(10), *map(stump, rng.uniform(0, 1500, 2500))]
    rows = np.append(np.arange(-1, 1502, 7.5), np.nan)[:, None]
    check(by_hand(trees, rng.random(len(trees))), rows)


@pytest.mark.parametrize("levels", [2, 5, 31, 33, 64, 255, 400])
def test_deep_trees_of_random_sets(levels):
    rng = np.random.default_rng(levels)
    X = pd.DataFrame({name: rng.permutation(2000) % levels for name in "abc"})
    model = GBDTRegressor(n_estimators=1, categorical_features=list("abc"))
    model.fit(X, np.zeros(len(X)))
    trees = [full_tree(7), staircase(60)]
    for tree in trees:
        inner = tree.left >= 0
        tree.feature[inner] = rng.integers(3, size=inner.sum())
        tree.threshold[inner] = np.nan
        tree.levels[inner] = rng.integers(256, size=(inner.sum(), 32))
        tree.missing_left[inner] = rng.random(inner.sum()) < 0.5
    model._set_fitted(
        Task(model.schema_, model.loss_), [Ensemble(0, trees, [1, 0.001])]
    )
    check(model, pd.concat([X, X + 1, X - 1.5]).mask(rng.random((6000, 3)) < 0.1))


def test_equal_leaves_under_different_sets_stay_apart():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.choice(list("pqrstu"), (400, 2)), columns=["a", "b"])
    X = X.mask(rng.random(X.shape) < 0.15)
    y = rng.integers(2, size=(7, 7))[*(pd.factorize(X[name])[0] for name in X)]
    model = GBDTRegressor("absolute_error", n_estimators=5, min_samples_leaf=1)
    check(model.fit(X, y), X)
    assert model.feature_importances_.all()


def test_sets_that_hold_every_level_or_none():
    X = pd.DataFrame({"a": ["p", "q", None, None]})
    model = GBDTRegressor(n_estimators=1).fit(X, [0, 0, 1, 1])
    check(model, X)
    (tree,) = (flipped := deepcopy(model.ensembles_[0])).trees
    tree.levels[0], tree.missing_left[0] = ~tree.levels[0], ~tree.missing_left[0]
    model._set_fitted(Task(model.schema_, model.loss_), [flipped])
    expected = model.ensembles_[0].predict(model.schema_.encode(X))
    assert run(model, X)[0].tolist() == expected.tolist()


def test_the_children_of_a_root_never_share_a_number():
    model = by_hand([staircase(3)] * 4)
    (node,) = [n for n in to_onnx(model).graph.node if n.op_type == "TreeEnsemble"]
    lists = {each.name: np.array(each.ints) for each in node.attribute}
    differ = lists["nodes_truenodeids"] != lists["nodes_falsenodeids"]
    assert differ[lists["tree_roots"]].all()


def test_lone_leaves_and_ties():
    X = np.zeros((6, 2))
    check(GBDTRegressor(n_estimators=3).fit(X, [3] * 6), X)
    for labels in ["ababab", "abcabc"]:
        check(quietly(GBDTClassifier(n_estimators=3).fit, X, list(labels)), X)


@pytest.mark.parametrize("labels", ["ab", "abc"])
@pytest.mark.parametrize("rate", [20, 900])
def test_extreme_scores(labels, rate):
    X = np.arange(len(labels), dtype=float)[:, None]
    check(GBDTClassifier(n_estimators=1, learning_rate=rate).fit(X, list(labels)), X)


def test_dates_and_durations_are_microseconds():
    days = pd.date_range("2024-01-01", periods=4, tz="Asia/Tokyo")
    X = pd.DataFrame({"day": days[[0, 0, 3, 3]], "wait": (days - days[0])[[0, 1] * 2]})
    model = GBDTRegressor(n_estimators=5).fit(X, [0, 1, 2, 3])
    since = X.assign(day=X.day - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(1, "us")
    assert_agrees(model, X, *run(model, since))
    assert "Microseconds since 1970" in to_onnx(model).graph.input[0].doc_string


def test_long_integers_are_given_as_text():
    X = pd.DataFrame({"key": [2**60, 2**60 + 1]})
    model = GBDTRegressor(n_estimators=2, categorical_features=["key"]).fit(X, [0, 1])
    assert_agrees(model, X, *run(model, X.astype(str)))


def test_names_like_our_own_do_not_clash():
    X = pd.DataFrame({"_0.0": [0.0, 1.0], "__1.0": ["a", "b"], "X": [1.0, 0.0]})
    check(GBDTRegressor(n_estimators=2).fit(X, [0, 1]), X)


@pytest.mark.parametrize("name", OWN_LOSSES)
def test_any_borrowed_mean_with_any_number_of_outputs(name):
    check(*with_own_loss(*OWN_LOSSES[name]))


@pytest.mark.parametrize("name", UNEXPORTABLE)
def test_any_other_mean_is_refused(name):
    model, _ = with_own_loss(UNEXPORTABLE[name])
    with pytest.raises(ValueError, match="`mean`.*Borrow"):
        to_onnx(model)


@pytest.mark.parametrize("scale", [1e-300, 1e-50, 1e-40, 1e50])
@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", "gamma"])
def test_targets_of_any_size(scale, loss):
    X = np.arange(4.0)[:, None]
    model = GBDTRegressor(loss, n_estimators=3).fit(X, scale * (X[:, 0] + 1))
    np.testing.assert_allclose(run(model, X)[0], model.predict(X), rtol=1e-12)


@pytest.mark.parametrize(
    ("operator", "constant"),
    [("Add", 1e-50), ("Sub", -1e-50), ("Mul", 1 + 1e-9), ("Div", 1 - 1e-9)],
)
def test_arithmetic_that_float32_would_not_notice_is_kept(operator, constant):
    graph, x = Graph(onnx, "_"), np.array([1e-50])
    result = graph.add(operator, graph.add("Abs", "x"), graph.constant(constant))
    ends = [[graph.declare(name, float)] for name in ("x", graph.add("Neg", result))]
    whole = onnx.helper.make_graph(graph.nodes, "trial", *ends)
    opsets = [onnx.helper.make_opsetid("", 21)]
    proto = onnx.helper.make_model(whole, opset_imports=opsets, ir_version=10)
    found = onnxruntime.InferenceSession(proto.SerializeToString()).run(None, {"x": x})
    assert found == ReferenceEvaluator(proto).run(None, {"x": x}) != [-x]


@pytest.mark.parametrize("offset", [np.nan, np.inf, -np.inf])
def test_a_row_with_no_offset_gets_no_answer(offset):
    X, rows = np.array([[0.0, 0], [0, 1]]), np.array([[offset, 0], [0, 1]])
    counts = GBDTRegressor("poisson", n_estimators=2, offset=0).fit(X, [1, 2])
    assert np.isnan(run(counts, rows)[0]).tolist() == [True, False]
    model = GBDTClassifier(n_estimators=2, offset=0)
    labels, chances = run(model.fit(X, ["no", "yes"]), rows)
    assert labels.tolist() == ["", "yes"] and np.isnan(chances[0]).all()
    np.testing.assert_array_equal(run(model.fit(X, [0.0, 1.0]), rows)[0], [np.nan, 1])
    for y in [0, 1], [False, True]:
        check(model.fit(X, y), X)
        with pytest.raises(Exception, match="The offset must not be missing"):
            run(model, rows)


def test_refusals():
    X = pd.DataFrame({"prediction": [0.0, 1.0]})
    with pytest.raises(ValueError, match="cannot be called 'prediction'"):
        to_onnx(GBDTRegressor().fit(X, [0, 1]))
    with pytest.raises(ValueError, match="Squashed has a `mean` of its own"):
        to_onnx(GBDTRegressor(Squashed()).fit([[0], [1]], [0, 1]))
    with pytest.raises(ValueError, match="Labels such as"):
        to_onnx(GBDTClassifier().fit([[0], [1]], [b"no", b"yes"]))
    with pytest.raises(NotFittedError):
        to_onnx(GBDTRegressor())


def test_a_missing_onnx_names_the_cure(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ImportError, match="pip install onnx"):
        to_onnx(by_hand([stump(0)]))
