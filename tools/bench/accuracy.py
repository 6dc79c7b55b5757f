"""Test loss and time to fit on real tables, with every library at its defaults."""

import pickle
import warnings
from collections.abc import Callable
from functools import cache, partial
from statistics import median
from time import perf_counter
from timeit import repeat
from typing import Any

import catboost
import chimeraboost
import lightgbm
import numpy as np
import pandas as pd
import xgboost
from sklearn import ensemble, metrics
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold

import gbdt
from book.common import load
from tools.bench.tuned_lightgbm import TunedLightGBM

MOST_ROWS = 50_000
SPLITS = 3  # each tests on another quarter of the rows, the same for every library
TABLES = [
    "ames",
    "diamonds",
    "credit_data",
    "spam7",
    "NMES1988",
    "deliveries",
    "concrete",
    "wa_churn",
    "stackoverflow",
    "lending_club",
    "Gestation",
    "penguins",
    "flights",
    "InstEval",
    "movielens",
    # No default was chosen with the help of the rest.
    "CPS1985",
    "HousePrices",
    "SwissLabor",
    "Mroz",
    "ncbirths",
]
SEARCHED = "LightGBM, Optuna"
CAT = {"thread_count": 2, "verbose": 0, "allow_writing_files": False}
LIBRARIES: dict[str, list[Callable[..., Any]]] = {  # a regressor, and a classifier
    "gbdt": [gbdt.GBDTRegressor, gbdt.GBDTClassifier],
    "gbdt CV": [gbdt.GBDTRegressorCV, gbdt.GBDTClassifierCV],
    "LightGBM": [
        partial(kind, n_jobs=2, verbose=-1)
        for kind in (lightgbm.LGBMRegressor, lightgbm.LGBMClassifier)
    ],
    "LightGBM, stopped": [partial(TunedLightGBM, kind) for kind in (False, True)],
    SEARCHED: [partial(TunedLightGBM, kind) for kind in (False, True)],
    "XGBoost": [
        partial(kind, n_jobs=2, enable_categorical=True)
        for kind in (xgboost.XGBRegressor, xgboost.XGBClassifier)
    ],
    "scikit-learn": [
        partial(ensemble.HistGradientBoostingRegressor, random_state=0),
        partial(ensemble.HistGradientBoostingClassifier, random_state=0),
    ],
    "CatBoost": [
        partial(catboost.CatBoostRegressor, **CAT),
        partial(catboost.CatBoostClassifier, **CAT),
    ],
    "ChimeraBoost": [
        partial(chimeraboost.ChimeraBoostRegressor, thread_count=2, random_state=0),
        partial(chimeraboost.ChimeraBoostClassifier, thread_count=2, random_state=0),
    ],
}


def table(name: str) -> tuple[pd.DataFrame, Any, bool]:
    """Return the features, the target, and whether that holds classes."""
    X, y = load(name)
    X = X.astype(dict.fromkeys(X.select_dtypes("category"), str))  # as all other text
    if len(X) > MOST_ROWS:
        X = X.sample(MOST_ROWS, random_state=0)
    for column in {"date", "time_hour"} & set(X):
        X[column] = pd.to_datetime(X[column], utc=True).dt.tz_localize(None)
    classes = not pd.api.types.is_numeric_dtype(y)
    target = pd.factorize(y[X.index])[0] if classes else y[X.index].to_numpy(float)
    return X, target, classes


def prepare(library: str, X: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Return the table in a form that the library takes, and options for its fit."""
    if library.startswith("gbdt"):
        return X, {}
    dates = X.select_dtypes("datetime")  # which no other library reads
    X = X.assign(**dates.astype("int64").astype(float))
    text = list(X.select_dtypes(exclude=["number", "bool"]))
    if library in ("CatBoost", "ChimeraBoost"):
        return X.fillna(dict.fromkeys(text, "missing")), {"cat_features": text}
    X = X.astype(dict.fromkeys(text, "category"))
    for column in text if library == "scikit-learn" else []:  # 255 levels at most
        rare = X[column].value_counts().index[255:]
        X[column] = X[column].cat.remove_categories(rare)
    return X, {}


def quarters(name: str, X: pd.DataFrame, y: Any, classes: bool) -> list[Any]:
    """Return the splits. Concrete repeats its recipes, so each is kept on one side."""
    if name == "concrete":
        recipe = X.groupby(list(X.columns.drop("age"))).ngroup()
        splits = GroupKFold(4, shuffle=True, random_state=0).split(X, y, recipe)
    else:
        splitter = StratifiedKFold if classes else KFold
        splits = splitter(4, shuffle=True, random_state=0).split(X, y)
    return list(splits)[:SPLITS]


def run_once(
    library: str, X: pd.DataFrame, y: Any, classes: bool, split: Any, **settings: Any
) -> dict[str, float]:
    """Return the test loss, the times, and the size of the pickled model."""
    train, test = split
    X, options = prepare(library, X)
    X_train = X.iloc[train]
    model = LIBRARIES[library][classes](**settings)
    began = perf_counter()
    model.fit(X_train, y[train], **options)
    seconds = perf_counter() - began

    predict = partial(model.predict_proba if classes else model.predict, X.iloc[test])
    loss = metrics.log_loss if classes else metrics.mean_squared_error
    return {
        "loss": loss(y[test], predict()),
        "seconds": seconds,
        "predict_seconds": median(repeat(predict, number=1, repeat=3)),
        "megabytes": len(pickle.dumps(model)) / 2**20,
    }


def run_all(X: pd.DataFrame, y: Any, classes: bool, split: Any) -> pd.DataFrame:
    """Run every library on one split. Optuna gets as long as our own search took."""
    runs: dict[str, dict[str, float]] = {}
    for library in LIBRARIES:
        budget = {"seconds": runs["gbdt CV"]["seconds"]} if library == SEARCHED else {}
        runs[library] = run_once(library, X, y, classes, split, **budget)
    return pd.DataFrame(runs).T


def compare(name: str) -> dict[str, Any]:
    """Let the libraries take turns on each split, and return their means."""
    X, y, classes = table(name)
    splits = quarters(name, X, y, classes)
    warm_up()
    with warnings.catch_warnings(action="ignore", category=gbdt.DataWarning):
        runs = pd.concat([run_all(X, y, classes, split) for split in splits])
    return {
        "rows": len(X),
        "task": "classification" if classes else "regression",
        "splits": len(splits),
        **runs.groupby(level=0, sort=False).mean().to_dict(),
    }


@cache
def warm_up() -> None:
    """Get compilation out of the way: squared loss, two classes, and three."""
    rows = np.arange(3000)
    X = pd.DataFrame({"a": rows / 7, "b": rows % 11, "c": list("abcde") * 600})
    gbdt.GBDTRegressor(subsample=0.5).fit(X, rows).predict(X)
    for library in ("gbdt", "ChimeraBoost"):
        for y, classes in [(rows / 7, False), (rows % 2, True), (rows % 3, True)]:
            run_once(library, X, y, classes, (rows, rows))


JOBS = {name: partial(compare, name) for name in TABLES}
