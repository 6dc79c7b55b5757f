"""Partial dependence is the mean of `predict` on rows that were changed by hand."""

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from own_losses import LogCosh, OwnPoisson
from releases import RELEASE_2
from scipy import sparse

import gbdt

pytestmark = pytest.mark.filterwarnings("ignore::gbdt.DataWarning")


def answers(model, X):
    if not hasattr(model, "classes_"):
        return model.predict(X)
    chances = model.predict_proba(X)
    return chances[:, 1] if chances.shape[1] == 2 else chances


def assert_agrees(model, X, column, weight=None, every=1, **options):
    found = gbdt.partial_dependence(model, X, column, sample_weight=weight, **options)
    for value, average in list(zip(found.values, found.average))[::-every]:
        by_hand = answers(model, X.assign(**{column: value}))
        assert_allclose(average, np.average(by_hand, 0, weight), atol=1e-12)
    assert len(found.to_frame()) == len(found.values)
    return found


@pytest.fixture(scope="module")
def table():
    rng, m = np.random.default_rng(0), 400
    hours = pd.to_timedelta(rng.integers(0, 9000, m), "h")
    X = pd.DataFrame(
        {
            "age": rng.integers(18, 90, m),
            "income": np.where(rng.random(m) < 0.2, np.nan, rng.lognormal(3, 1, m)),
            "town": rng.choice(np.array(["$a$", "_b", "<c>", None], object), m),
            "grade": pd.Categorical(rng.choice(list("CBA"), m), list("CBA"), True),
            "day": (pd.Timestamp("2020-01-01") + hours).where(rng.random(m) > 0.1),
            "zoned": pd.Timestamp("2020-01-01", tz="Australia/Sydney") + hours[::-1],
            "wait": hours[rng.permutation(m)],
            "owner": rng.random(m) < 0.5,
            "nothing": np.nan,
        }
    )
    y = X.age / 20 + X.income.isna() + (X.town == "_b") * X.owner + X.day.isna()
    y += X.grade.cat.codes + (X.zoned.dt.month > 6) + X.wait.dt.days / 200
    return X, y


@pytest.mark.parametrize("name", RELEASE_2.models)
def test_every_kind_of_model_agrees_with_its_own_predictions(name):
    model, X = (
        RELEASE_2.stored(name, "json"),
        RELEASE_2.rows[RELEASE_2.models[name]["columns"]][:60],
    )
    for column in X:
        assert_agrees(model, X, column, np.arange(60) % 3, every=25)


def test_every_kind_of_column_keeps_its_type_and_can_be_plotted(table):
    X, y = table
    model = gbdt.GBDTRegressor(n_estimators=8).fit(X, y)
    found = {column: assert_agrees(model, X, column, every=7) for column in X}
    kinds = {column: each.values.dtype.kind for column, each in found.items()}
    assert "".join(kinds.values()) == "ifOOMOmif"
    assert found["town"].values.tolist() == ["$a$", "<c>", "_b", None]
    assert found["grade"].values.tolist() == ["C", "B", "A"]
    assert np.isnan(found["income"].values[-1]) and np.isnat(found["day"].values[-1])
    assert set(found["zoned"].values) <= set(X.zoned)
    assert found["age"].effect is None
    for column, each in found.items():
        ax = each.plot(Figure().add_subplot())
        ax.figure.draw_without_rendering()
        assert column in ax.get_xlabel() + ax.get_ylabel()
    labels = found["town"].plot(Figure().add_subplot()).get_yticklabels()
    assert not any(label.get_parse_math() for label in labels)
    polars = gbdt.partial_dependence(model, pl.from_pandas(X), "zoned")
    assert_allclose(polars.average, found["zoned"].average)


@pytest.mark.parametrize(
    "limit", [{"max_depth": 1}, {"interaction_cst": "no_interactions"}]
)
def test_the_tables_of_an_additive_model_add_up_to_its_scores(table, limit):
    X, y = table
    model = gbdt.GBDTClassifier(n_estimators=30, derived_features=None, **limit)
    model.fit(X[:200], y[:200] > y.median())
    total = np.full(len(X), model.predict_raw(X).mean())
    for column in X:
        shape = gbdt.partial_dependence(model, X, column).to_frame()
        for value, step in shape.iterrows():
            inside = X[column].isna() if pd.isna(value) else X[column] == value
            if "up_to" in shape and not pd.isna(value):
                inside = X[column].notna()
                inside &= pd.isna(step["above"]) or X[column] > step["above"]
                inside &= pd.isna(step["up_to"]) or X[column] <= step["up_to"]
            total += inside * step["effect"]
    assert_allclose(total, model.predict_raw(X), atol=1e-10)


def test_an_exact_shape_has_the_steps_that_the_given_rows_miss(table):
    X, y = table
    model = gbdt.GBDTRegressor(max_depth=1, n_estimators=20).fit(X[["age"]], y)
    few, all_rows = (assert_agrees(model, rows[["age"]], "age") for rows in (X[:2], X))
    assert_allclose(few.average, all_rows.average)
    assert few.values.dtype.kind == "i" and len(few.values) > 5


def test_an_exact_shape_has_a_line_for_new_levels():
    X = pd.DataFrame({"shop": [f"s{i % 20}" for i in range(200)]})
    model = gbdt.GBDTRegressor(n_estimators=3, derived_features=None)
    found = assert_agrees(model.fit(X, np.arange(200) % 20), X, "shop")
    assert found.values[-1] == "(any other level)" and len(found.values) == 21


@pytest.mark.parametrize("loss", [LogCosh(), OwnPoisson()])
def test_a_loss_of_the_user_s_own(table, loss):
    X, y = table
    assert_agrees(gbdt.GBDTRegressor(loss, n_estimators=3).fit(X, y), X, "town")


def test_sparse_rows_give_what_dense_ones_do():
    X = sparse.random(300, 8, density=0.4, random_state=0, format="csr")
    y = X[:, [0, 7]].sum(axis=1).A1
    theirs = lightgbm.LGBMRegressor(n_estimators=4, verbose=-1).fit(X, y)
    for model in gbdt.GBDTRegressor(n_estimators=4).fit(X, y), gbdt.convert(theirs):
        for column in (0, 7):
            thin, full = (
                gbdt.partial_dependence(model, x, column) for x in (X, X.toarray())
            )
            assert_allclose(thin.average, full.average)
            assert np.ptp(thin.average) > 0.1


def test_chosen_values_and_mistakes(table):
    X, y = table
    model, before = gbdt.GBDTRegressor(n_estimators=3).fit(X, y), X.copy()
    found = assert_agrees(model, X, "age", values=[70, 20.5, None])
    assert_allclose(found.values, [70, 20.5, np.nan])
    assert_agrees(model, X, "day", values=["2020-03-01"])
    pd.testing.assert_frame_equal(X, before)
    for column, options, message in [
        ("Age", {}, "'Age', which is neither"),
        ("town", {"values": ["Rome"]}, "no level 'Rome'"),
        ("age", {"values": 3}, "must be a list"),
        ("age", {"values": ["old"]}, "held numbers in training"),
        ("age", {"sample_weight": [1]}, "sample_weight has shape"),
    ]:
        with pytest.raises(ValueError, match=message):
            gbdt.partial_dependence(model, X, column, **options)
    with pytest.raises(TypeError, match="gbdt.convert"):
        gbdt.partial_dependence(lightgbm.LGBMRegressor(), X, "age")
