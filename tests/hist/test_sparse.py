"""A sparse table gives the model of the dense one, and is never made dense."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import gbdt
from gbdt import GBDTClassifier, GBDTRegressor, GBDTRegressorCV
from gbdt.hist import binning, slots, sparse_bins
from gbdt.hist.threads import ThreadPool


def table(rows=1500, seed=0):
    """Columns that are empty, rare, common and full, with both signs and with NaN."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 24))
    X[:, ::3] = X[:, ::3].round()
    X[:, 1::6] = abs(X[:, 1::6])
    X[:, 5::6] = np.where(rng.random((rows, 4)) < 0.2, np.nan, X[:, 5::6])
    X = np.where(rng.random(X.shape) < np.linspace(0, 1, 24) ** 2, X, 0)
    y = np.nan_to_num(X, nan=2) @ rng.normal(size=24) + rng.normal(size=rows)
    return X, y, rng.integers(4, size=rows) / 2


def contents(model):
    return [a.tobytes() for tree in model.estimators_.flat for a in vars(tree).values()]


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"min_samples_leaf": 1, "max_leaf_nodes": None, "n_estimators": 2},
        {"max_bins": 3},
        {"max_depth": 3, "subsample": 0.5, "max_features": 0.5, "splitter": "random"},
        {"loss": "absolute_error", "n_iter_no_change": 2},
        {"monotonic_cst": {20: 1}, "interaction_cst": "pairwise"},
        {"l1_regularization": 3, "min_gain": 2, "min_hessian_leaf": 30},
    ],
    ids=str,
)
@pytest.mark.parametrize("weighted", [False, True])
def test_the_model_is_that_of_the_dense_table(settings, weighted):
    X, y, weight = table()
    own, dense = (
        GBDTRegressor(**{"n_estimators": 6} | settings).fit(
            given, y, weight if weighted else None
        )
        for given in (sparse.csr_array(X), X)
    )
    assert contents(own) == contents(dense)
    assert_array_equal(own.validation_score_, dense.validation_score_)
    assert own.schema_ == dense.schema_
    new = table(2100, seed=1)[0]
    for rows in (new, new[:1]):
        assert_array_equal(own.predict(sparse.csr_array(rows)), dense.predict(rows))


def word_counts(rows=1200, words=150):
    """Counts of words that range from common to unused, in no order."""
    rng = np.random.default_rng(0)
    rates = rng.permutation(0.8 ** (np.arange(words) / 3))
    X = rng.poisson(rates, (rows, words)).astype(float)
    X[:, -1] = X[:, rates.argmax()]  # so that gains are tied
    return X, X @ rng.normal(size=words) + rng.normal(size=rows), np.argsort(-rates)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"min_samples_leaf": 3, "bootstrap": True},
        {"max_features": 0.4},
        {"splitter": "random"},
        {"l2_regularization": 200, "l1_regularization": 5},
        {"loss": "quantile", "quantile": [0.2, 0.8]},
    ],
    ids=str,
)
def test_rare_and_empty_columns_change_no_bit(settings):
    X, y, _ = word_counts()
    weight = np.random.default_rng(1).lognormal(size=len(y))
    own, dense = (
        GBDTRegressor(n_estimators=5, **settings).fit(given, y, weight)
        for given in (sparse.csr_array(X), X)
    )
    assert contents(own) == contents(dense)


def test_constraints_and_a_warm_start_follow_the_columns_that_are_kept():
    X, y, by_rate = word_counts()
    common = by_rate[:12].tolist()
    settings = {
        "monotonic_cst": dict(zip(common, [1, -1] * 6)),
        "interaction_cst": [common[:5], [*common[3:], int(by_rate[-1])]],
        "warm_start": True,
    }
    own, dense = (
        GBDTRegressor(n_estimators=3, **settings)
        .fit(given[:300], y[:300])
        .set_params(n_estimators=6)
        .fit(given, y)
        for given in (sparse.csr_array(X), X)
    )
    assert contents(own) == contents(dense)


def test_gains_that_are_mostly_rounding_change_no_bit():
    model = GBDTRegressor(n_estimators=1, init="zero", min_samples_leaf=1)
    X, y, _ = word_counts(200)
    for seed in range(10):
        weight = 10.0 ** np.random.default_rng(seed).uniform(-18, 0, len(y))
        expected = contents(model.fit(X, y + 1e9, weight))
        assert contents(model.fit(sparse.csr_array(X), y + 1e9, weight)) == expected


def test_a_column_with_just_enough_values_for_a_leaf_is_split():
    X = np.zeros((100, 4))
    X[:19, 0] = X[-20:, 2] = 1
    X[30:70, 3] = 1
    model = GBDTRegressor(n_estimators=1, min_samples_leaf=20)
    model.fit(sparse.csr_array(X), 9 * X[:, 0] + 20 * X[:, 2])
    assert model.estimators_[0, 0].feature[0] == 2


@pytest.mark.parametrize("max_bins", [2, 4, 255])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_edges_are_those_of_the_dense_table(max_bins, dtype):
    odd = [[np.nan], [np.nan, 1], [np.inf, -np.inf, 0], [7], [0], [0], [1, 2, 3, 0]]
    X = np.column_stack([table(600)[0], *(np.resize(each, 600) for each in odd)])
    X = X.astype(dtype)
    own = sparse_bins.find_sparse_bins(sparse.csr_array(X), max_bins)
    dense = binning.find_bins(X, [0] * X.shape[1], max_bins, ThreadPool(1))
    assert_array_equal(own.sizes, dense.sizes)
    in_use = np.arange(256) < dense.sizes[:, None]
    assert_array_equal(own.edges.data, dense.edges[in_use])


def test_empty_columns_leave_the_model_as_it_is_but_for_its_numbers(tmp_path):
    X, y, _ = word_counts(300)
    rows = sparse.csr_array(X)
    hashed = sparse.csr_array((rows.data, 99 * rows.indices, rows.indptr), (300, 2**14))
    own, dense = (GBDTRegressor(n_estimators=3).fit(each, y) for each in (hashed, X))
    assert len(own.estimators_[0, 0].leaves) > 3
    assert_array_equal(
        own.feature_importances_[::99][:150] > 0, dense.feature_importances_ > 0
    )
    gbdt.save(own, tmp_path / "model.json")
    assert_array_equal(
        gbdt.load(tmp_path / "model.json").predict(hashed), dense.predict(X)
    )


def test_later_rows_are_checked_for_missing_values():
    X, y, _ = word_counts(300)
    model = GBDTRegressor(n_estimators=1, warm_start=True).fit(sparse.csr_array(X), y)
    X[:200, 7] = np.nan
    with pytest.warns(gbdt.DataWarning, match="'x7', 200 of 300 values are missing"):
        model.set_params(n_estimators=2).fit(sparse.csr_array(X), y)
    assert [column.name for column in model.schema_.columns if column.gaps] == ["x7"]


def test_threads_evictions_and_sampled_edges_change_no_bit(monkeypatch):
    X, y, _ = table(30_000)
    for module in (binning, sparse_bins):
        monkeypatch.setattr(module, "sample_rows", lambda m: np.arange(0, m, 7))
    model, labels = GBDTClassifier(n_estimators=2, n_jobs=1), np.digitize(y, [-1, 1])
    expected = contents(model.fit(X, labels))
    monkeypatch.setattr(slots, "POOL_BYTES", 0)
    monkeypatch.setattr(slots, "POOL_SLOTS", 3)
    model.set_params(n_jobs=2).fit(sparse.csr_array(X), labels)
    assert contents(model) == expected


@pytest.mark.parametrize("dtype", [bool, np.int8, np.float32, np.float64])
@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok", "bsr"])
@pytest.mark.parametrize("kind", ["array", "matrix"])
def test_every_format_is_read(dtype, form, kind):
    X, y, _ = table(100)
    X = np.nan_to_num(X).astype(dtype)
    given = getattr(sparse, f"{form}_{kind}")(X)
    own, dense = (GBDTRegressor(n_estimators=2).fit(each, y) for each in (given, X))
    assert_array_equal(own.predict(given), dense.predict(X))


def test_repeats_disorder_and_stored_zeros_are_read_and_left_alone():
    values, places = np.array([1.0, 2, 3, 0, 5, -5]), np.array([1, 0, 1, 0, 1, 1])
    X = sparse.csr_array((values, places, [0, 3, 4, 6, 6]), (4, 2))
    own, dense = (GBDTRegressor().fit(each, [9, 1, 2, 3]) for each in (X, X.toarray()))
    assert contents(own) == contents(dense)
    assert X.indices.tolist() == [1, 0, 1, 0, 1, 1] and X.data[-1] == -5


def test_a_table_with_nothing_stored_gives_a_constant():
    X = sparse.csr_array((300, 5))
    with pytest.warns(gbdt.DataWarning, match="No tree could split"):
        assert_allclose(GBDTRegressor().fit(X, np.arange(300)).predict(X), 149.5)


def test_all_that_follows_a_fit_takes_sparse_rows(tmp_path):
    X, y, _ = table(400)
    rows, model = sparse.csr_matrix(X), GBDTRegressor(n_estimators=3, warm_start=True)
    dense = GBDTRegressor(n_estimators=6).fit(X, y, X_val=X, y_val=y)
    model.fit(rows, y).set_params(n_estimators=6).fit(rows, y, X_val=rows, y_val=y)
    assert_array_equal(model.validation_score_, dense.validation_score_)
    assert_array_equal(model.apply(rows), dense.apply(X))
    assert_array_equal([*model.staged_predict(rows)], [*dense.staged_predict(X)])
    gbdt.save(model, tmp_path / "model.json")
    for copy in gbdt.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model)):
        assert_array_equal(copy.predict(rows), dense.predict(X))
    own, expected = gbdt.explain(model, rows), gbdt.explain(dense, X)
    assert_array_equal(own.values, expected.values)
    assert_array_equal(own.data.toarray(), X)
    for plot in ("plot_waterfall", "plot_summary"):
        axes = [getattr(each, plot)() for each in (own, expected)]
        labels = [[each.get_text() for each in ax.get_yticklabels()] for ax in axes]
        assert labels[0] == labels[1]


@pytest.mark.parametrize(
    "settings", [{"categorical_features": [21]}, {"derived_features": ["arithmetic"]}]
)
def test_a_model_that_needed_a_dense_table_reads_sparse_rows_too(settings):
    X, y, _ = table(400)
    model = GBDTRegressor(n_estimators=3, **settings).fit(
        X, y + 9 * X[:, 20] * X[:, 22]
    )
    assert_array_equal(model.predict(sparse.csr_array(X)), model.predict(X))


def test_ranking_survival_and_metrics_take_sparse_rows():
    X, y, _ = table(300)
    up, groups = y > 0, np.arange(300) // 10
    for model, target, more in [
        (gbdt.GBDTRanker(), up * 1, {"groups": groups}),
        (gbdt.GBDTSurvival(), np.column_stack([abs(y), up]), {}),
        (GBDTClassifier(scoring="roc_auc", n_iter_no_change=2), up, {}),
    ]:
        expected = contents(model.set_params(n_estimators=3).fit(X, target, **more))
        assert contents(model.fit(sparse.csr_array(X), target, **more)) == expected


def test_a_search_finds_the_same_model():
    X, y, _ = table(60)
    own = GBDTRegressorCV(cv=2).fit(sparse.csr_array(X), y)
    dense = GBDTRegressorCV(cv=2, derived_features=None).fit(X, y)
    assert contents(own) == contents(dense)


@pytest.mark.parametrize("encoder", [TfidfVectorizer(), OneHotEncoder()], ids=repr)
def test_stock_pipelines_work(encoder):
    words = np.array([f"{a} w{i % 9}" for i, a in enumerate(["good", "bad"] * 90)])
    X = words if isinstance(encoder, TfidfVectorizer) else [w.split() for w in words]
    y = np.char.startswith(words, "good")
    assert make_pipeline(encoder, GBDTClassifier()).fit(X, y).score(X, y) == 1


def test_memory_follows_the_stored_values():
    rng, m = np.random.default_rng(0), 20_000
    places = np.arange(m).repeat(5), rng.zipf(1.3, 5 * m) % 10_000
    X = sparse.csr_array((np.ones(5 * m), places), (m, 10_000))  # 1.6 GB if dense
    y, model = X[:, :9].sum(axis=1), GBDTRegressor(n_estimators=2, n_iter_no_change=1)
    model.fit(X[:600, :50], y[:600]).predict(X[:600, :50])  # compile first
    tracemalloc.start()
    model.fit(X, y).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60e6


def test_what_needs_a_dense_table_is_refused_by_name():
    X, y = sparse.csr_array(np.eye(4)), np.arange(4)
    for name, value in [
        ("tree_method", "exact"),
        ("categorical_features", [0]),
        ("offset", 0),
        ("derived_features", ["arithmetic"]),
    ]:
        with pytest.raises(TypeError, match=f"sparse.*{name}"):
            GBDTRegressor(**{name: value}).fit(X, y)


def test_bad_sparse_tables_get_clear_errors():
    X, y = sparse.csr_array(np.eye(4)), np.arange(4)
    model, broken = GBDTRegressor().fit(X, y), X.copy()
    broken.indices[-1] = 9
    for given, message in [
        (X[:, :3], "has 3 features"),
        (X[:0], "X is empty"),
        (X * 1j, "Complex"),
        (sparse.coo_array(np.ones(4)), "rows and columns"),
        (broken, "malformed"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.predict(given)
