"""Target statistics are never much worse than none, and help where they should."""

import pickle

import numpy as np
import pandas as pd
import pytest
from made_up import Scenario
from scipy.sparse import csr_array
from sklearn.metrics import log_loss, mean_squared_error, roc_auc_score

import gbdt
from gbdt import GBDTClassifier, GBDTRegressor, GBDTRegressorCV

pytestmark = pytest.mark.filterwarnings("ignore::gbdt.DataWarning")


def names(level, prefix="id"):
    return pd.Series([f"{prefix}{i}" for i in level])


@pytest.mark.parametrize("seed", range(70))
def test_statistics_are_never_much_worse_than_none(seed):
    with_statistics, without = Scenario.at_random(seed).losses()
    assert with_statistics <= 1.25 * without


@pytest.mark.parametrize("near", [False, True])
@pytest.mark.parametrize("copies", [2, 5, 11, 30])
def test_no_number_of_copies_leaks(copies, near):
    scenario = Scenario("noise", 600, 2, copies=copies, near=near)
    with_statistics, without = scenario.losses()
    assert with_statistics <= 1.15 * without


def customers(count, first, rng):
    customer = np.repeat(np.arange(count), 8)
    label = rng.integers(2, size=count)[customer]
    z = 2 * label - 1 + rng.normal(size=len(label))
    return pd.DataFrame({"id": names(first + customer), "z": z}), label


@pytest.mark.parametrize(
    ("kind", "count"),
    [(GBDTClassifier, count) for count in (100, 254, 255, 256, 1500)]
    + [(gbdt.GBDTClassifierCV, 300)],
)
def test_a_new_customer_is_judged_by_the_other_columns(kind, count):
    rng = np.random.default_rng(0)
    (X, y), (new_X, new_y) = customers(count, 0, rng), customers(1000, count, rng)
    model = kind().fit(X, y)
    bound = 0.45 if count > 1000 else 0.55  # the best possible is 0.36, and a coin 0.69
    assert log_loss(new_y, model.predict_proba(new_X)) < bound
    assert log_loss(y, model.predict_proba(X)) < 0.05


def test_a_new_level_is_predicted_near_the_mean():
    rng = np.random.default_rng(0)
    level = rng.integers(300, size=9000)
    y = rng.lognormal(2, 1, 300)[level] + rng.normal(size=9000)
    model = GBDTRegressor().fit(names(level).to_frame("id"), y)
    assert model.predict({"id": "new"}) == pytest.approx(y.mean(), rel=0.15)


def test_many_classes_are_told_apart_by_the_column_too():
    product = np.random.default_rng(0).integers(300, size=4000)
    X, y = names(product).to_frame("product"), product % 20
    model = GBDTClassifier(n_estimators=30).fit(X[:3000], y[:3000])
    assert model.score(X[3000:], y[3000:]) > 0.85


def test_there_is_no_cliff_at_255_levels():
    for levels in 254, 255, 256:
        with_statistics, without = Scenario("slope", levels, 20).losses()
        assert with_statistics < 1.15 * without


def test_oversampling_a_rare_class_does_not_leak():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"id": names(rng.integers(2000, size=12_000))})
    X["z"] = rng.normal(size=12_000)
    y = rng.random(12_000) < 1 / (1 + np.exp(3.3 - X.z))
    rows = np.r_[:6000, np.tile(np.flatnonzero(y[:6000]), 17)]
    models = [GBDTClassifier(derived_features=x) for x in ("auto", None)]
    scores = [m.fit(X.iloc[rows], y[rows]).decision_function(X[6000:]) for m in models]
    with_statistics, without = (roc_auc_score(y[6000:], each) for each in scores)
    assert with_statistics > without - 0.03


@pytest.mark.parametrize("distinct", [2500, 10**9])
def test_missing_is_a_level_of_its_own(distinct):
    rng = np.random.default_rng(0)
    absent = rng.random(3000) < 0.3
    X = names(rng.integers(distinct, size=3000)).mask(absent).to_frame("id")
    model = GBDTRegressor().fit(X, 5 * absent + rng.normal(size=3000))
    found = model.predict(pd.DataFrame({"id": [None, "new"]}))
    np.testing.assert_allclose(found, [5, 0], atol=0.3)


def test_the_offset_counts():
    rng = np.random.default_rng(0)
    district = rng.integers(400, size=8000)
    rate = rng.choice([0.5, 1.5], 400)[district]
    exposure = rng.lognormal(0, 1, 400)[district]
    claims = rng.poisson(rate * exposure)
    X = pd.DataFrame({"district": names(district), "log": np.log(exposure)})
    by_offset = GBDTRegressor("poisson", offset="log").fit(X, claims)
    by_weight = GBDTRegressor("poisson").fit(
        X[["district"]], claims / exposure, exposure
    )
    found = by_offset.predict(X) / exposure, by_weight.predict(X[["district"]])
    errors = [mean_squared_error(rate, each) ** 0.5 for each in found]
    assert errors[0] < 1.1 * errors[1] < 0.35


@pytest.mark.parametrize("rows_per_level", [3, 30])
@pytest.mark.parametrize("later", ["few new", "few old", "as many new", "old and new"])
def test_a_warm_start_on_other_rows_stays_good(later, rows_per_level):
    scenario, rng = Scenario(), np.random.default_rng(0)
    m = 400 * rows_per_level
    X, y = scenario.draw(rng.integers(400, size=2 * m + 3000), rng)
    rows = {
        "few new": slice(m, m + m // 4),
        "few old": slice(m // 4),
        "as many new": slice(m, 2 * m),
        "old and new": slice(m + m // 2),
    }[later]
    growth = []
    for features in "auto", None:
        model = GBDTRegressor(warm_start=True, derived_features=features)
        before = scenario.test_loss(model.fit(X[:m], y[:m]), X[-3000:], y[-3000:])
        model.set_params(n_estimators=150).fit(X[rows], y[rows])
        growth.append(scenario.test_loss(model, X[-3000:], y[-3000:]) / before)
    assert growth[0] < 1.25 * max(growth[1], 1)


@pytest.mark.parametrize("levels", [5, 100, 400])
def test_a_level_of_one_row_leaves_neither_name_nor_target(levels, tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"id": names(np.arange(2000) % levels), "town": ["a", "b"] * 1000})
    X.loc[:9, "id"] = names(range(10), "secret")
    y = rng.normal(size=2000) + np.arange(2000) % levels % 2
    model = GBDTRegressor(derived_features=["statistics", "pairs"]).fit(X, y)
    gbdt.save(model, tmp_path / "model.json")
    stored = [(tmp_path / "model.json").read_bytes(), pickle.dumps(model)]
    stored += [
        gbdt.to_sql(model, "t").encode(),
        gbdt.to_onnx(model).SerializeToString(),
    ]
    assert not any(b"secret" in each for each in stored)
    counts = [f.values for f in model.schema_.derived if f.operation == "count"]
    assert min(each.min() for each in counts) >= 2
    assert (model.predict(X[:10]) == model.predict(X[:10].assign(id="new"))).all()


@pytest.mark.parametrize(
    ("columns", "copies", "form"),
    [(5, 2, np.asarray), (1, 2, np.asarray), (5, 15, np.asarray), (5, 2, csr_array)],
)
def test_a_search_keeps_copies_in_one_fold(columns, copies, form):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, columns)), rng.normal(size=300)
    model = GBDTRegressorCV().fit(form(np.tile(X, (copies, 1))), np.tile(y, copies))
    assert model.cv_loss_ > 0.9 * y.var() / 2
    assert model.score(rng.normal(size=(2000, columns)), rng.normal(size=2000)) > -0.08


def test_a_search_still_learns_a_table_whose_rows_repeat_by_chance():
    bits = np.random.default_rng(0).integers(2, size=(400, 3))
    parity = bits.sum(axis=1) % 2
    assert GBDTRegressorCV().fit(bits, parity).score(bits, parity) > 0.95


def test_a_warm_start_follows_targets_that_have_drifted():
    scenario, rng = Scenario(), np.random.default_rng(0)
    X, y = scenario.draw(rng.integers(400, size=15_000), rng)
    model = GBDTRegressor(warm_start=True).fit(X[:6000], y[:6000])
    before = scenario.test_loss(model, X[12_000:], y[12_000:])
    model.set_params(n_estimators=170).fit(X[6000:12_000], y[6000:12_000] + 10)
    assert scenario.test_loss(model, X[12_000:], y[12_000:] + 10) < 1.3 * before


def test_one_winner_in_each_race_does_not_give_the_winner_away():
    rng = np.random.default_rng(0)
    speed = rng.normal(size=(1000, 8))
    won = (speed + rng.normal(size=speed.shape)).argmax(axis=1)[:, None] == range(8)
    X = pd.DataFrame({"race": names(np.arange(8000) // 8), "speed": speed.ravel()})
    y = won.ravel()
    models = [GBDTClassifier(derived_features=x) for x in ("auto", None)]
    chances = [m.fit(X[:5000], y[:5000]).predict_proba(X[5000:]) for m in models]
    assert log_loss(y[5000:], chances[0]) < 1.1 * log_loss(y[5000:], chances[1])


@pytest.mark.parametrize("columns", [1, 4])
def test_oversampling_with_jitter_does_not_leak(columns):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(10_000, columns))).add_prefix("x")
    y = rng.random(10_000) < 1 / (1 + np.exp(3 - X.x0.to_numpy()))
    rows = np.r_[:4000, rng.choice(np.flatnonzero(y[:4000]), 3000)]
    jittered = X.iloc[rows] + rng.normal(0, 0.1, (7000, columns))
    X["id"] = names(rng.integers(2000, size=10_000))
    jittered["id"] = X["id"].to_numpy()[rows]
    models = [GBDTClassifier(derived_features=x) for x in ("auto", None)]
    chances = [m.fit(jittered, y[rows]).predict_proba(X[4000:]) for m in models]
    assert log_loss(y[4000:], chances[0]) < 1.25 * log_loss(y[4000:], chances[1])


def test_pooling_in_a_fit_leaves_the_users_array_alone():
    codes = np.random.default_rng(0).integers(400, size=(3000, 1)).astype(float)
    given = codes.copy()
    model = GBDTRegressor(n_estimators=2, categorical_features=[0])
    model.set_params(derived_features=None).fit(
        given, codes[:, 0] % 2, X_val=given, y_val=codes[:, 0] % 2
    )
    assert model.schema_.columns[0].pooled and np.array_equal(given, codes)
    loss = np.mean((model.predict(codes) - codes[:, 0] % 2) ** 2) / 2
    assert model.train_score_[-1] == pytest.approx(loss)
    assert model.validation_score_[-1] == pytest.approx(loss)
