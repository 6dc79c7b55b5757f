"""The query, run on real SQLite, DuckDB and PostgreSQL, answers as `predict` does."""

import sqlite3
from contextlib import closing
from functools import cache

import duckdb
import numpy as np
import pandas as pd
import psycopg
import pytest
from databases import check, dialect_of, only, run, store
from databases import connect_to_postgres as connect_to_postgres
from databases import database as database
from lightgbm import LGBMRegressor
from shipping import (
    KINDS,
    OWN_LOSSES,
    UNEXPORTABLE,
    Quartic,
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

from gbdt import GBDTClassifier, GBDTRegressor, convert, to_sql
from gbdt.data.schema import Column, Schema
from gbdt.data.zones import UTC
from gbdt.features.calendar_parts import CALENDAR, CalendarPart
from gbdt.features.kinds import KINDS as EVERY_KIND
from gbdt.features.target_statistic import TargetStatistic
from gbdt.io.export.common import used_features
from gbdt.io.export.sql import sql_float
from gbdt.io.export.sql_dialects import DIALECTS, sql_input
from gbdt.io.export.sql_features import SqlEngine, sql_feature
from gbdt.io.export.sql_trees import sql_number

ERRORS = (sqlite3.Error, duckdb.Error, psycopg.Error)


def learn(values, name="x", **settings):
    """Fit a model whose prediction for each of these values is its position."""
    X, y = pd.DataFrame({name: list(values) * 2}), list(range(len(values))) * 2
    model = GBDTRegressor(n_estimators=1, learning_rate=1, **settings)
    return quietly(model.set_params(min_samples_leaf=1).fit, X, y)


POSTGRES_TYPES = {"DOUBLE": "FLOAT8", "FLOAT": "REAL", "TEXT COLLATE NOCASE": "CHAR(3)"}


def answers(database, model, kind, literals):
    if dialect_of(database):
        kind = POSTGRES_TYPES.get(kind, kind)
    database.execute(f"CREATE TABLE t (id INTEGER, x {kind})")
    for i, literal in enumerate(literals):
        database.execute(f"INSERT INTO t VALUES ({i}, {literal})")
    return run(database, model).prediction.round(9).tolist()


@pytest.mark.parametrize("kind", ["offset", "binary_offset", "quantile_offset"])
def test_a_missing_offset_gives_null(database, kind):
    offsets = [np.nan, -np.inf, np.inf, 1]
    store(database, awkward_rows(fitted(kind))[:4].assign(size=offsets))
    *missing, known = run(database, fitted(kind)).isna().to_numpy()
    assert np.all(missing) and not known.any()


@pytest.mark.parametrize("kind", [*KINDS, "cv"])
def test_agrees_on_thresholds_gaps_and_unseen_levels(database, kind):
    check(database, fitted(kind), awkward_rows(fitted(kind)))


def test_those_models_ask_about_every_column_and_their_quantiles_cross():
    asked = sum(fitted(kind).feature_importances_ for kind in KINDS)
    assert asked[:-1].all() and fitted("squared").schema_.columns[5].pooled
    model = fitted("quantiles")
    assert (np.diff(quietly(model._raw, awkward_rows(model)), axis=0) < 0).any()


def test_column_names(database):
    found = check(database, fitted("multiclass"), awkward_rows(fitted("multiclass")))
    assert list(found) == ["prediction", *(f"probability_{c}" for c in range(3))]
    found = run(database, fitted("quantiles"))
    assert list(found) == ["prediction_0", "prediction_1", "prediction_2"]


def test_thousands_of_trees_with_unequal_rates(database):
    rng = np.random.default_rng(0)
    model = by_hand([stump(x) for x in rng.normal(size=2500)], rng.random(2500))
    check(database, model, pd.DataFrame({"x0": rng.normal(size=50)}))


def test_a_path_of_1500_questions(database):
    rows = pd.DataFrame({"x0": [*np.arange(-1, 1502, 7.5), np.nan]})
    check(database, by_hand([staircase(1500)]), rows)


def test_a_bushy_tree_deep_in_brackets_and_inside_a_view():
    model = by_hand([stump(0)] * 1998 + [full_tree(13)])
    rows = pd.DataFrame({"x0": np.arange(0, 2**13, 37.0)})
    with closing(sqlite3.connect(":memory:")) as database:
        store(database, rows)
        database.execute(f"CREATE VIEW v AS {to_sql(model, 't', keep='id')}")
        found = database.execute("SELECT prediction FROM v ORDER BY id").fetchall()
    assert_agrees(model, rows, np.ravel(found))


def test_cases_too_deep_to_nest_are_flattened(database, monkeypatch):
    monkeypatch.setattr("gbdt.io.export.sql_trees.MAX_CASES", 1)
    check(database, fitted("squared"), awkward_rows(fitted("squared")))


def test_literals_are_read_back_exactly(database):
    rng = np.random.default_rng(0)
    values = (10 ** rng.uniform(-323, 308, 1500) * rng.choice([-1, 1], 1500)).tolist()
    values += [1296.40953749066, 5e-324, np.finfo(float).max, 0.0]
    values += [] if dialect_of(database) else [np.inf, -np.inf]
    query = "SELECT " + ", ".join(sql_float(sql_number(x)) for x in values)
    assert list(database.execute(query).fetchone()) == values


@only("sqlite", "duckdb")
def test_a_float32_column_is_compared_in_float64(database):
    rows = pd.DataFrame({"x0": np.float32([0.1, 0.05])})  # a little above 0.1
    assert check(database, by_hand([stump(0.1)]), rows).prediction.tolist() == [
        1.5,
        0.5,
    ]


@pytest.mark.parametrize("kind", ["DOUBLE", "TEXT"])
def test_null_and_nan_are_gaps(database, kind):
    model, cells = learn([-1, 0, 1, np.nan]), ["'-1'", "'1.0e0'", "NULL", "'NaN'"]
    assert answers(database, model, kind, cells) == [0, 2, 3, 3]


def test_blank_text_among_numbers_is_a_gap(database):
    model = learn([-1, 0, 1, np.nan])
    assert answers(database, model, "TEXT", ["''", "' '", "'0'"]) == [3, 3, 1]


@pytest.mark.parametrize("cell", ["'N/A'", "'1,5'"])
def test_other_text_among_numbers_stops_the_query(database, cell):
    with pytest.raises(
        ERRORS, match="Column x holds text|Could not convert|invalid input"
    ):
        answers(database, learn([0, 1]), "TEXT", [cell])


@pytest.mark.parametrize(
    ("levels", "kind", "cells", "expected"),
    [
        ([7, 2139], "INTEGER", ["7", "2139", "8"], [0, 1, 2]),
        ([7, 2139], "DOUBLE", ["7.0", "2139.0", "7.5"], [0, 1, 2]),
        ([7, 2139], "DECIMAL(9, 2)", ["7.0", "2139.0", "7.5"], [0, 1, 2]),
        ([7, 2139], "TEXT", ["'7.0'", "'02139'", "'7a'", "''"], [0, 1, 2, 2]),
        (["007", "x"], "INTEGER", ["7", "0"], [0, 2]),
        (["007", "x"], "TEXT", ["'007'", "'07'", "'x'"], [0, 2, 1]),
        ([7, "x"], "TEXT", ["'007'", "'7.0'", "'x'", "'7x'", "'8'"], [0, 0, 1, 2, 2]),
        ([7, "007"], "TEXT", ["'007'", "'07'", "'7'"], [1, 0, 0]),
        ([-2.5, "08"], "TEXT", ["'-02.50'", "'8'", "'08'", "'2.5'"], [0, 2, 1, 2]),
        ([0.3, "x"], "DOUBLE", ["0.3", "0.30000000000000004e0"], [0, 2]),
        ([2**60, 2**60 + 1], "BIGINT", [2**60, 2**60 + 1, 2**60 + 2], [0, 1, 2]),
        ([False, True], "BOOLEAN", ["FALSE", "TRUE", "NULL"], [0, 1, 2]),
        ([False, True], "INTEGER", ["0", "1", "2"], [0, 1, 2]),
        ([False, True], "TEXT", ["'False'", "'True'"], [0, 1]),
        ([0.1, 1 / 3], "DOUBLE", ["0.1", "0.33333333333333331e0", "0.3"], [0, 1, 2]),
        ([False, True], "TEXT", ["'false'", "'TRUE'", "'1'", "'t'"], [0, 1, 1, 2]),
        ([-3, 7], "TEXT", ["'-3.0'", "'--3'", "'7.'", "'-'"], [0, 2, 2, 2]),
        ([0.3, 2.5], "DOUBLE", ["0.3", "0.30000000000000004e0"], [0, 2]),
        (["7", "7.0"], "DOUBLE", ["7.0"], [0]),
        ([0.1, 2.5], "FLOAT", ["0.1", "2.5"], [0, 1]),
        (["a", "A"], "TEXT COLLATE NOCASE", ["'a'", "'A'"], [0, 1]),
    ],
)
def test_levels_however_stored(database, levels, kind, cells, expected):
    values = pd.Series([*levels, None], dtype=object)
    X = pd.DataFrame({"x": pd.concat([values, values])})
    model = GBDTRegressor(n_estimators=1, learning_rate=1, categorical_features=["x"])
    quietly(model.fit, X, [0, 1, 2] * 2)
    assert answers(database, model, kind, cells) == expected


def test_an_enum_column(database):
    check(database, learn(["1", "b"]), pd.DataFrame({"x": pd.Categorical(["b", "1"])}))


@pytest.mark.parametrize(
    "name", ['a" FROM t; --', "it's\n?", "s0", "$.*[\\", "t", "true"]
)
@pytest.mark.parametrize("values", [["1", "b"], [1.5, 2.5]])
def test_names_stay_names(database, name, values):
    model, rows = learn(values, name), pd.DataFrame({name: values[::-1]})
    store(database, rows, name)
    assert run(database, model, ("main", name)).prediction.tolist() == [1, 0]


def test_an_absent_column_is_an_error_and_not_a_string(database):
    store(database, pd.DataFrame({"other": [1.0]}))
    with pytest.raises(ERRORS, match="height"):
        run(database, learn([0, 1], "height"))


def test_a_constant_model_answers_for_every_row(database):
    model = GBDTRegressor(n_estimators=2).fit([[1], [2]], [3, 3])
    store(database, pd.DataFrame({"other": [1, 2]}))
    assert database.execute(to_sql(model, "t", dialect_of(database))).fetchall() == [
        (3,),
        (3,),
    ]


@pytest.mark.parametrize("labels", ["ab", "abc"])
def test_ties_and_extreme_scores(database, labels):
    X = pd.DataFrame({"x": np.arange(len(labels), dtype=float)})
    model = GBDTClassifier(n_estimators=1, learning_rate=900).fit(X, list(labels))
    check(database, model, X)
    database.execute("DROP TABLE t")
    check(database, quietly(model.fit, 0 * X, list(labels)), X)


def test_a_loss_of_ones_own_is_exported_if_it_has_no_link(database):
    check(database, learn([0, 1, 2], loss=Quartic()), pd.DataFrame({"x": [0.0, 2.0]}))


@pytest.mark.parametrize("name", OWN_LOSSES)
def test_any_borrowed_mean_with_any_number_of_outputs(database, name):
    check(database, *with_own_loss(*OWN_LOSSES[name]))


@pytest.mark.parametrize("name", UNEXPORTABLE)
def test_any_other_mean_is_refused(name):
    model, _ = with_own_loss(UNEXPORTABLE[name])
    with pytest.raises(ValueError, match="`mean`.*Borrow"):
        to_sql(model, "t")


DAYS = pd.to_datetime(["2024-01-01", "2024-06-01"])


@pytest.mark.parametrize(
    ("values", "settings", "message"),
    [
        (DAYS - DAYS[0], {}, "'x' holds durations, for which SQLite"),
        (DAYS, {"categorical_features": ["x"]}, "'x' holds dates"),
        (DAYS[0] - DAYS, {"categorical_features": ["x"]}, "'x' holds dates or dur"),
        ([0, 1], {"name": "a\0b"}, "no way to write"),
        ([0, 1], {"name": ""}, "no way to write"),
        ([0, 1], {"loss": Squashed()}, "Squashed has a `mean` of its own"),
    ],
)
def test_what_sql_cannot_say_is_refused(values, settings, message):
    with pytest.raises(ValueError, match=message):
        to_sql(learn(values, **settings), "t")


def test_a_date_that_no_tree_asks_about_does_no_harm(database):
    X = pd.DataFrame({"x": [0.0, 1.0], "day": DAYS[0]})
    check(database, GBDTRegressor(n_estimators=2).fit(X, [0, 1]), X)


def test_other_refusals(monkeypatch):
    twins = pd.DataFrame({"age": [0, 1], "Age": [1, 1]})
    with pytest.raises(ValueError, match="ignores the case.*'age'"):
        to_sql(GBDTRegressor().fit(twins, [0, 1]), "t")
    with pytest.raises(ValueError, match="Labels such as"):
        to_sql(GBDTClassifier().fit(twins[["age"]], DAYS.as_unit("ns")), "t")
    with pytest.raises(NotFittedError):
        to_sql(GBDTRegressor(), "t")
    model = learn([0, 1])
    for table in ["", (), None, 3, ("main", "")]:
        with pytest.raises(ValueError, match="table must be a name"):
            to_sql(model, table)
    with pytest.raises(ValueError, match="Leave it out of keep"):
        to_sql(model, "t", keep=["Prediction"])
    with pytest.raises(ValueError, match="dialect must be one of.*not 'spark'"):
        to_sql(model, "t", "spark")
    with pytest.raises(ValueError, match="1665 columns"):
        to_sql(model, "t", "postgresql", keep=[f"c{i}" for i in range(1664)])
    with pytest.raises(ValueError, match="only 63 bytes of a name"):
        to_sql(model, "t", "postgresql", keep=["a" * 62 + "é", "a" * 62 + "東"])
    with pytest.raises(ValueError, match="2001 columns"):
        to_sql(model, "t", keep=[f"c{i}" for i in range(2000)])
    monkeypatch.setattr("gbdt.io.export.sql.MAX_QUERY_BYTES", 100)
    with pytest.raises(ValueError, match="Use fewer trees"):
        to_sql(model, "t")


def many_classes(count):
    rows = pd.DataFrame({"x": np.arange(3.0 * count)})
    model = GBDTClassifier(n_estimators=1, max_leaf_nodes=3, min_samples_leaf=1)
    return model.fit(rows, [f"c{i // 3}" for i in range(3 * count)]), rows


def test_many_classes_take_a_query_in_proportion(database):
    (few, _), (many, rows) = many_classes(12), many_classes(120)
    assert len(to_sql(many, "t")) < 11 * len(to_sql(few, "t"))
    check(database, many, rows)


def many_quantiles(count):
    rng, levels = np.random.default_rng(0), list(np.arange(1, count + 1) / (count + 1))
    X = pd.DataFrame({"x": rng.normal(size=200)})
    model = GBDTRegressor("quantile", quantile=levels, n_estimators=1, learning_rate=3)
    return model.set_params(max_leaf_nodes=4).fit(X, rng.normal(size=200)), X


@pytest.mark.parametrize("count", [2, 5, 8, 13, 120])
def test_any_number_of_crossing_quantiles_is_sorted(database, count):
    model, rows = many_quantiles(count)
    assert count == 2 or (np.diff(model._raw(rows), axis=0) < 0).any()
    check(database, model, rows)


def test_many_quantiles_do_not_take_a_query_of_their_square():
    few, many = (len(to_sql(many_quantiles(n)[0], "t")) for n in (50, 500))
    assert many < 25 * few


@pytest.mark.parametrize("threshold", [np.inf, -np.inf])
@pytest.mark.parametrize("missing_left", [True, False])
def test_infinite_thresholds(database, threshold, missing_left):
    tree, most = stump(threshold), np.finfo(float).max
    tree.missing_left[0] = missing_left
    rows = pd.DataFrame({"x0": [-np.inf, -most, 0, most, np.inf, np.nan]})
    check(database, by_hand([tree]), rows)


def test_true_and_false_as_numbers(database):
    assert answers(database, learn([False, True]), "BOOLEAN", ["TRUE", "FALSE"]) == [
        1,
        0,
    ]


def test_a_level_that_spells_infinity(database):
    assert answers(database, learn(["1", "inf"]), "TEXT", ["'inf'", "'1'"]) == [1, 0]


def test_a_converted_model_reads_zero_as_missing(database):
    rows = pd.DataFrame({"x": [-1, 0, 1, 2, np.nan] * 20})
    theirs = LGBMRegressor(n_estimators=2, zero_as_missing=True, n_jobs=1, verbose=-1)
    theirs.fit(rows, [0, 9, 0, 5, 9] * 20)
    found = check(database, convert(theirs), rows)
    np.testing.assert_allclose(found.prediction, theirs.predict(rows))


def time_input(database, times, dialect=None):
    """Return the numbers that the query makes of a stored column, and the schema's."""
    schema = learn(times.dropna()[:2], derived_features=None).schema_
    if schema.columns[0].zone:  # a model in UTC takes dates in any zone, or in none
        schema.columns[0].zone = UTC
    engine = DIALECTS[dialect or dialect_of(database)]
    query = f"SELECT {sql_input(schema.columns[0], engine)} FROM t ORDER BY id"
    found = np.array(database.execute(query).fetchall(), float)
    return found, schema.encode(pd.DataFrame({"x": times}), check=False)


@pytest.mark.parametrize("zone", [None, "UTC", "Asia/Kolkata", "America/St_Johns"])
def test_dates_are_read_to_the_microsecond(database, zone):
    ticks = np.random.default_rng(0).integers(-(2**52), 2**52, 300)
    ticks[::3] -= ticks[::3] % 10**6
    times = pd.Series(ticks.astype("M8[us]")).mask(ticks % 11 == 0)
    times = times.dt.tz_localize("UTC").dt.tz_convert(zone)
    store(database, pd.DataFrame({"x": times}))
    if not isinstance(database, sqlite3.Connection):  # which must make no difference
        database.execute("SET TimeZone = 'America/New_York'")
    np.testing.assert_array_equal(*time_input(database, times))


def test_calendar_parts_follow_the_zone_and_need_one(database):
    times = pd.date_range("2021", periods=2000, freq="5h", tz="Australia/Sydney")
    X = pd.DataFrame({"x": times})
    model = GBDTRegressor(n_estimators=3).fit(X, times.hour)
    check(database, model, X.assign(x=times + pd.Timedelta(days=900)))
    naive = GBDTRegressor(n_estimators=3)
    naive.fit(X.assign(x=times.tz_localize(None)), times.hour)
    if not isinstance(database, sqlite3.Connection):
        database.execute("SET TimeZone = 'America/New_York'")
    with pytest.raises(ERRORS, match="had no time zone"):
        database.execute(to_sql(naive, "t", dialect_of(database))).fetchall()


def test_a_new_level_is_told_from_a_missing_one(database):
    X = pd.DataFrame({"x": [*(f"n{i}" for i in range(50)), *["a", None] * 50]})
    model = GBDTRegressor(n_estimators=3).fit(X, [0] * 50 + [1, 2] * 50)
    new = pd.DataFrame({"x": ["new", "a", None, "", " \t", "\xa0", "nan"]})
    assert check(database, model, new).prediction.nunique() == 3


@pytest.mark.parametrize("kind", ["DATE", "TIMESTAMP"])
def test_a_model_that_asks_about_a_date(database, kind):
    model = learn([*DAYS, None], derived_features=None)
    cells = ["'2024-06-01'", "'2024-01-01'", "NULL", "'1066-10-14'"]
    assert answers(database, model, kind, cells) == [1, 0, 2, 0]


@only("sqlite", "duckdb")
def test_dates_stored_as_text(database):
    clocks = [
        "",
        " 18:30",
        "T18:30:15",
        "T18:30:15.25Z",
        " 18:30-03",
        " 00:00:01+05:30",
    ]
    texts = pd.Series([f"2024-02-29{x}" for x in clocks] + [" 0001-01-01 ", "", None])
    store(database, pd.DataFrame({"x": texts}))
    np.testing.assert_array_equal(*time_input(database, texts))


@only("sqlite", "duckdb")
@pytest.mark.parametrize(
    "cell",
    ["'31/01/2024'", "1706659200", "'2024-13-01'", "'2024-02-30'", "'2024-01-31 6:30'"]
    + ["'2024-01-31 06:30 PM'", "'2024-01-31 06:30:00 EST'", "'now'", "'2023-02-29'"],
)
def test_any_other_date_stops_the_query(database, cell):
    with pytest.raises(ERRORS, match="Column x must hold dates|date field value"):
        answers(database, learn(DAYS), "TEXT", [cell])


@only("duckdb", "postgresql")
def test_durations(database):
    ticks = np.random.default_rng(0).integers(-(2**47), 2**47, 100)
    times = pd.Series(ticks.astype("m8[us]")).mask(ticks % 11 == 0)
    store(database, pd.DataFrame({"x": times}))
    dialect = dialect_of(database) or "duckdb"
    np.testing.assert_array_equal(*time_input(database, times, dialect))


@only("sqlite", "duckdb")
def test_naming_an_engine_changes_nothing(database, request):
    model, engine = fitted("binary"), request.node.callspec.params["database"]
    check(database, model, awkward_rows(model)[:50], engine)


@only("postgresql")
@pytest.mark.parametrize("standard", ["on", "off"])
def test_backslashes_stay_text_in_postgres(database, standard):
    rows = pd.DataFrame({"x": ["a\\", "\\' OR 1 = 1 --", "\\n", "50%"]})
    model = GBDTClassifier(n_estimators=2, min_samples_leaf=1)
    database.execute(f"SET standard_conforming_strings = {standard}")
    found = check(database, quietly(model.fit, rows, rows.x), rows)
    assert found.prediction.tolist() == rows.x.tolist()


@only("postgresql")
def test_names_in_postgres(database):
    rows = pd.DataFrame({"age": [0, 0, 1, 1], "Age": [0, 1, 0, 1]})
    model = GBDTClassifier(n_estimators=2).fit(rows, list("abcd"))
    store(database, rows, "t" * 70)
    assert run(database, model, "t" * 70).prediction.tolist() == list("abcd")


@only("postgresql")
def test_domains_and_enumerations_in_postgres(database):
    database.execute("CREATE DOMAIN dose AS REAL; CREATE TYPE e AS ENUM ('b', '1')")
    assert answers(database, learn(["1", "b"]), "e", ["'b'", "'1'"]) == [1, 0]
    database.execute("DROP TABLE t; CREATE TABLE t AS SELECT 0 id, 0.1::dose x0")
    assert database.execute("SELECT x0 FROM t").fetchone() == (0.1,)
    assert run(database, by_hand([stump(0.1)])).prediction.tolist() == [0.5]


@only("postgresql")
def test_postgres_stops_if_it_is_set_to_round_floats(database):
    database.execute("SET extra_float_digits = 0")
    with pytest.raises(psycopg.Error, match="SET extra_float_digits = 1"):
        answers(database, learn([0, 1]), "DOUBLE", ["0.5"])


@pytest.mark.parametrize("part", CALENDAR)
def test_calendar_parts_are_those_of_pandas(database, part):
    edges = pd.date_range("1896", "2104", freq="2MS", unit="us")  # with 1 March
    times = pd.Series([*edges, *(edges - pd.Timedelta(1, "us")), pd.NaT])
    ticks = (times - pd.Timestamp(0)) / pd.Timedelta(1, "us")
    store(database, pd.DataFrame({"z0": ticks}))
    dates = Schema([Column("x", "date")], True, derived=(CalendarPart("", part, (0,)),))
    query = f"SELECT {sql_feature(dates, 1, SqlEngine({}))} FROM t ORDER BY id"
    expected = {
        "weekday": times.dt.day_of_week.fillna(7) + 1,
        "day of year": times.dt.day_of_year,
        "day of month": times.dt.day,
        "hour": times.dt.hour,
    }
    found = np.array(database.execute(query).fetchall(), float).ravel()
    np.testing.assert_array_equal(found, expected[part])


@cache
def with_derived_features():
    rng = np.random.default_rng(0)
    shop, town, item = rng.integers([[400], [4], [5]], size=(3, 2300))
    a, b = rng.normal(size=(2, 2300)).round(1)
    day = pd.Series(pd.to_datetime(rng.integers(-99999, 99999, 2300), unit="h"))
    y = np.sin(shop) + (town + item) % 2 + a * b + (day.dt.day_of_week > 4)
    y += 1.0 * (day.dt.day > 20) + (day.dt.hour > 8) + (day.dt.month > 6)
    X = pd.DataFrame({"shop": shop, "town": town, "item": item}).map("n{}".format)
    X = X.assign(a=a, b=b, day=day).mask(rng.random((2300, 6)) < 0.03)
    model = GBDTRegressor(
        n_estimators=10, learning_rate=0.5, derived_features=EVERY_KIND
    )
    X.loc[2000:2005, "a"] = np.inf
    return quietly(model.fit, X[:2000], y[:2000]), X[2000:]


def test_derived_features_agree_also_inside_a_view(database):
    model, rows = with_derived_features()
    made = dict(enumerate(model.schema_.derived, rows.shape[1]))
    asked = {made[j].operation for j in used_features(model) if j in made}
    assert asked >= {*CALENDAR, "mean", "*"}
    found = check(database, model, rows)
    query = to_sql(model, "t", dialect_of(database), keep="id")
    database.execute(f"CREATE VIEW v AS {query}")
    viewed = database.execute("SELECT prediction FROM v ORDER BY id").fetchall()
    assert np.ravel(viewed).tolist() == found.prediction.tolist()


def test_a_statistic_of_no_level_is_missing(database):
    shop = Column("x", "category", levels=["a"])
    mean = TargetStatistic("", "mean", (0,))
    empty = sql_feature(Schema([shop], True, derived=(mean,)), 1, SqlEngine({"z0": 1}))
    query = f"SELECT x IS NULL, x <= 1e0 FROM (SELECT {empty} AS x) AS t"
    assert database.execute(query).fetchone() == (True, None)
