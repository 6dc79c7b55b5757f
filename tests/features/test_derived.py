"""A model with every kind of derived feature does all that any model does."""

import json
import pickle
import sqlite3
from contextlib import closing
from functools import cache
from pathlib import Path

import duckdb
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from sklearn.base import clone

import gbdt
from gbdt import GBDTClassifier, GBDTRegressor
from gbdt.features.calendar_parts import CALENDAR
from gbdt.features.kinds import KINDS
from gbdt.features.targets import Targets
from gbdt.hist.constraints import path_features

pytestmark = pytest.mark.filterwarnings("ignore::gbdt.DataWarning")


def table(seed, rows=2000):
    rng = np.random.default_rng(seed)
    shop, town, item = rng.integers([[400 + 20 * seed], [4], [5]], size=(3, rows))
    a, b = rng.normal(size=(2, rows)).round(1)
    day = pd.Series(pd.to_datetime(rng.integers(-9999, 9999, rows), unit="h"))
    y = np.sin(shop) + (town + item) % 2 + a * b + (day.dt.day_of_week > 4)
    X = pd.DataFrame({"shop": shop, "town": town, "item": item}).map("n{}".format)
    X = X.assign(a=a, b=b, day=day).mask(rng.random((rows, 6)) < 0.03)
    return X, y.rename("sales")


(X, Y), (NEW, _) = table(0), table(1, 300)
NEW.loc[:5, "a"] = np.inf
EVERY = GBDTRegressor(n_estimators=20, learning_rate=0.3, derived_features=KINDS)


@cache
def fitted():
    return clone(EVERY).fit(X, Y)


def test_calendar_parts_are_those_of_pandas():
    dates = pd.date_range("1690", "2250", freq="23h", unit="us")
    parts = [dates.day_of_week, dates.day_of_year, dates.day, dates.hour]
    for formula, expected in zip(CALENDAR.values(), parts, strict=True):
        np.testing.assert_array_equal(formula(dates.asi8.astype(float)), expected)


def test_auto_is_calendar_parts_and_statistics_of_large_categories():
    model = GBDTRegressor(n_estimators=20).fit(X, Y)
    made = [f"{part} of day" for part in CALENDAR]
    made += ["mean sales of shop", "count of shop"]
    assert list(model.tree_feature_names_) == [*X, *made]
    assert list(model.feature_names_in_) == list(X)
    assert "weekday of day" in gbdt.ledger(model, X.iloc[[0]])
    model.set_params(derived_features=None).fit(X, Y)
    assert list(model.tree_feature_names_) == list(X)


def test_explanations_add_up_over_the_users_columns():
    why = gbdt.explain(model := fitted(), NEW)
    assert why.values.shape == why.data.shape == NEW.shape
    np.testing.assert_allclose(why.base_values + why.values.sum(1), model.predict(NEW))
    assert model.feature_importances_.shape == (6,)
    assert model.feature_importances_.sum() == pytest.approx(1)
    assert model.feature_importances_[0] > 0.1  # the shop, through its statistics


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", "poisson"])
def test_statistics_serve_each_loss_in_any_unit(loss):
    shops, y = X[["shop"]], np.exp(np.sin(X.shop.str[1:].astype(float).fillna(0)))
    small, large = (
        GBDTRegressor(loss, n_estimators=30).fit(shops, y * unit).predict(shops) / unit
        for unit in (1, 2.0**30)
    )
    np.testing.assert_allclose(small, large, rtol=1e-6)
    assert np.corrcoef(small, y)[0, 1] > 0.9


def test_many_classes_get_few_statistics():
    model = GBDTClassifier(n_estimators=1).fit(X[["shop"]], pd.qcut(Y, 12, False))
    assert len(model.tree_feature_names_) == 1 + 8 + 1


def test_a_monotone_column_is_not_got_round():
    model = clone(EVERY).set_params(monotonic_cst={"a": 1, "day": -1}).fit(X, Y)
    scores = [model.predict(NEW.assign(a=a)) for a in np.linspace(-2, 2, 9)]
    assert np.diff(scores, axis=0).min() >= 0
    days = pd.date_range("1970", periods=9)
    assert np.diff([model.predict(NEW.assign(day=d)) for d in days], axis=0).max() <= 0


@pytest.mark.parametrize(
    "rule", ["no_interactions", "pairwise", [["shop", "a"], ["a", "b", "town"]]]
)
def test_interaction_constraints_count_the_sources(rule):
    model = clone(EVERY).set_params(interaction_cst=rule).fit(X, Y)
    sources = [(j,) for j in range(6)] + [f.sources for f in model.schema_.derived]
    for path in (p for tree in model.estimators_.flat for p in path_features(tree)):
        asked = {X.columns[j] for feature in path for j in sources[feature]}
        if isinstance(rule, str):
            assert len(asked) <= (2 if rule == "pairwise" else 1)
        else:
            assert any(asked <= set(group) for group in [*rule, ["item", "day"]])


def test_a_warm_start_gives_the_model_of_one_fit():
    model = clone(EVERY).set_params(n_estimators=7, warm_start=True).fit(X, Y)
    model.set_params(n_estimators=20).fit(X, Y)
    np.testing.assert_array_equal(model.predict(NEW), fitted().predict(NEW))
    with pytest.raises(ValueError, match="would get round"):
        model.set_params(monotonic_cst={"day": 1}).fit(X, Y)


def test_cv_results_are_a_recipe():
    model = gbdt.GBDTRegressorCV(cv=2).fit(X[:900], Y[:900])
    assert {"calendar", "arithmetic"} <= set(model.cv_results_["derived_features"][0])
    total = 0
    for row in (
        pd.DataFrame(model.cv_results_).drop(columns="cv_loss").to_dict("records")
    ):
        if share := row.pop("share"):
            total += share * GBDTRegressor(**row).fit(X[:900], Y[:900]).predict(NEW)
    np.testing.assert_allclose(total, model.predict(NEW), atol=1e-12)


def test_a_question_is_printed_in_the_users_words():
    days = pd.DataFrame({"date": pd.date_range("2024", periods=210)})
    model = GBDTRegressor(n_estimators=1).fit(days, days.date.dt.day_of_week > 4)
    assert "weekday of date in {Sat, Sun}" in gbdt.to_text(model)


@pytest.mark.parametrize("season", [0, 40])
def test_a_trend_does_not_fall_back_at_the_new_year(season):
    days = pd.DataFrame({"day": pd.date_range("2021", "2024-02-28")})
    wave = season * np.cos(2 * np.pi * days.day.dt.day_of_year / 365)
    y = days.index / 11 + wave + np.random.default_rng(0).normal(0, 5, len(days))
    past = days.day < "2024"
    model = GBDTRegressor().fit(days[past], y[past])
    assert ("day of year of day" in model.tree_feature_names_) == bool(season)
    if not season:
        assert abs(np.mean(model.predict(days[~past]) - y[~past])) < 8


def test_screening_survives_a_sample_that_lacks_a_class(monkeypatch):
    monkeypatch.setattr("gbdt.estimators.screening.SAMPLE", 100)
    labels = np.where(X.index == 7, 2, X.a * X.b > 0)
    model = GBDTClassifier(n_estimators=3, derived_features=["arithmetic"])
    assert "a * b" in model.fit(X[["a", "b"]], labels).tree_feature_names_


def test_saving_and_pickling_keep_the_bits(tmp_path):
    gbdt.save(model := fitted(), tmp_path / "m.json")
    for copy in gbdt.load(tmp_path / "m.json"), pickle.loads(pickle.dumps(model)):
        np.testing.assert_array_equal(copy.predict(NEW), model.predict(NEW))


@pytest.mark.parametrize(
    "damage",
    [{"sources": [9]}, {"sources": [3]}, {"operation": "; --"}, {"values": []}]
    + [{"keys": [2, 1], "values": [0, 0]}, {"default": "1"}, {"label": 0.5}],
)
def test_a_damaged_feature_is_refused(damage, tmp_path):
    gbdt.save(fitted(), path := tmp_path / "m.json")
    document = json.loads(path.read_text())
    document["derived"][4] |= damage
    path.write_text(json.dumps(document))
    with pytest.raises(ValueError, match="derived feature 4"):
        gbdt.load(path)


def test_sql_agrees():
    model, rows = fitted(), NEW.rename_axis("id")
    query = gbdt.to_sql(model, "t", keep="id")
    with closing(sqlite3.connect(":memory:")) as lite, duckdb.connect() as duck:
        rows.to_sql("t", lite)
        duck.register("t", rows.reset_index())
        for database in lite, duck:
            found = [x for _, x in sorted(database.execute(query).fetchall())]
            np.testing.assert_allclose(found, model.predict(rows), atol=1e-12)


def test_onnx_tells_a_new_level_from_a_missing_one():
    texts, numbers = ["new", "", " \t"], [-1, np.nan]
    for make, new, dtype in [("n{}".format, texts, object), (float, numbers, float)]:
        X = pd.DataFrame({"x": [*map(make, range(50)), *[make(99), None] * 50]})
        model = GBDTRegressor(n_estimators=3, categorical_features=["x"])
        graph = gbdt.to_onnx(model.fit(X, [0] * 50 + [1, 2] * 50)).SerializeToString()
        cells = np.array([*new, make(99)], dtype)
        (found,) = onnxruntime.InferenceSession(graph).run(None, {"x": cells})
        np.testing.assert_allclose(found, model.predict({"x": cells}))
        assert len(set(found)) == 3


def test_onnx_agrees():
    def run(model, feed):
        graph = gbdt.to_onnx(model).SerializeToString()
        return onnxruntime.InferenceSession(graph).run(None, feed)[0]

    feed = {name: NEW[name].to_numpy(object, na_value="") for name in X.columns[:3]}
    feed |= {"a": NEW.a.to_numpy(), "b": NEW.b.to_numpy()}
    feed["day"] = ((NEW.day - pd.Timestamp(0)) / pd.Timedelta(1, "us")).to_numpy()
    np.testing.assert_allclose(run(fitted(), feed), fitted().predict(NEW), atol=1e-12)
    model, rows = clone(EVERY).fit(X[["a", "b"]].values, Y), NEW[["a", "b"]].values
    np.testing.assert_allclose(run(model, {"X": rows}), model.predict(rows), atol=1e-12)


FOLDER = Path(__file__).parents[1] / "models"


@pytest.mark.parametrize("name", ["regressor", "classifier_cv"])
def test_version_2_predicts_as_it_did(name):
    stored = json.loads((FOLDER / "v2_predictions.json").read_text())
    model = gbdt.load(FOLDER / "v2" / f"{name}.json")
    score = getattr(model, "decision_function", model.predict)
    assert score(pd.DataFrame(stored["rows"])).tolist() == stored[name]


def test_all_calendar_parts_are_judged_by_one_reading_of_the_targets(monkeypatch):
    readings = []
    read = Targets.__call__

    def count_and_read(self, data):
        readings.append(len(data.y))
        return read(self, data)

    monkeypatch.setattr(Targets, "__call__", count_and_read)
    times = pd.date_range("2024-01-01", periods=200, freq="7h")
    X = pd.DataFrame({"ordered": times, "sent": times[::-1]})
    model = GBDTRegressor(n_estimators=1).fit(X, times.hour)
    assert "hour of ordered" in [each.name for each in model.schema_.derived]
    assert readings == [200]
