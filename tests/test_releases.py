"""The pickles and files of releases 2 and 3 keep scoring as they did.

Each release made the files in its folder of models/, and what is expected of them.
Never write them again.
"""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from releases import RELEASE_2, RELEASE_3

import gbdt

MODELS = RELEASE_2.models  # both releases stored models of the same names
RESUMABLE = [name for name in MODELS if MODELS[name]["target"] and "cv" not in name]

either_form = pytest.mark.parametrize("form", ["pickle", "json"])


@pytest.fixture(params=[RELEASE_2, RELEASE_3], ids=lambda each: each.folder.name)
def release(request):
    return request.param


def assert_scores_as_it_did(release, model, name):
    expected = release.models[name]
    X = release.rows[expected["columns"]]
    assert_allclose(model.predict_raw(X[:40]), expected["raw"], 1e-13)
    assert model.tree_feature_names_.tolist() == expected["features"]
    if "curves" in expected:
        curves = model.predict_survival(X[:5], [1, 6, 24])
        assert_allclose(curves, expected["curves"], 1e-13)


@either_form
@pytest.mark.parametrize("name", MODELS)
def test_it_scores_and_explains_as_it_did(release, name, form):
    model = release.stored(name, form)
    assert_scores_as_it_did(release, model, name)
    explanation = gbdt.explain(model, release.rows[release.models[name]["columns"]][:2])
    assert_allclose(explanation.values, release.models[name]["shap"], atol=1e-12)


@either_form
@pytest.mark.parametrize("name", MODELS)
def test_it_survives_being_saved_and_pickled_again(release, name, form, tmp_path):
    model = release.stored(name, form)
    gbdt.save(model, tmp_path / "again.json")
    assert_scores_as_it_did(release, gbdt.load(tmp_path / "again.json"), name)
    assert_scores_as_it_did(release, pickle.loads(pickle.dumps(model)), name)


@either_form
@pytest.mark.parametrize("name", RESUMABLE)
def test_a_warm_start_keeps_its_rounds_and_adds_more(release, name, form):
    model, expected = release.stored(name, form), release.models[name]
    X, y = release.rows[expected["columns"]], release.targets[expected["target"]]
    groups = {"groups": np.arange(len(X)) // 6} if name == "ranker" else {}
    before = list(model.staged_predict(X))
    model.set_params(warm_start=True, n_estimators=5, n_iter_no_change=None)
    if name == "scoring":
        model.set_params(scoring=None)
    after = list(model.fit(X, y, **groups).staged_predict(X))
    assert len(after) == 5
    assert np.array_equal(after[len(before) - 1], before[-1])


@either_form
def test_it_keeps_its_tree_size(release, form):
    default = {2: 31, 3: "auto"}[release.number]
    assert release.stored("regressor", form).max_leaf_nodes == default


def test_a_pickled_explanation_still_plots(release):
    assert release.stored("explanation", "pickle").plot_waterfall().get_yticklabels()


@pytest.mark.parametrize("name", MODELS)
def test_its_trees_are_drawn_with_their_rows(release, name):
    model, expected = release.stored(name, "json"), release.models[name]
    target = expected["target"] or ("grade" if name == "from_xgboost" else "amount")
    groups = {"groups": np.arange(len(release.rows)) // 6} if name == "ranker" else {}
    X, y = release.rows[expected["columns"]], release.targets[target]
    with_rows = gbdt.to_graphviz(model, 1, X=X, y=y, **groups).source
    assert len(with_rows) > 2 * len(gbdt.to_graphviz(model, 1).source)
