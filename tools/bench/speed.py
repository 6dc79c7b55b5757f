"""Time to fit and to predict, test loss and peak memory, for each library."""

from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any, NamedTuple

import joblib
import numpy as np
from scipy.sparse import issparse
from sklearn import metrics

from tools.bench.matched import MATCHED
from tools.bench.memory import peak_rise
from tools.bench.tables import coarse, synthetic

THREE = ["LightGBM", "XGBoost", "scikit-learn"]
FEWEST_TURNS, MOST_TURNS, ENOUGH_SECONDS = 3, 15, 15


class Case(NamedTuple):
    shape: tuple[int, int, int] | str  # rows, features and classes; or flights' columns
    loss: str = "log_loss"
    leaves: int = 31
    draw: Callable[..., tuple[Any, Any]] = synthetic
    predicted: int = 100_000  # rows


CASES = {
    "1,000,000 × 28": Case((1_000_000, 28, 2)),
    "1,000,000 × 28, 255 leaves": Case((1_000_000, 28, 2), leaves=255),
    "40,000 × 400": Case((40_000, 400, 2)),
    "100,000 × 20, five classes": Case((100_000, 20, 5)),
    "20,000 × 16, 26 classes": Case((20_000, 16, 26), draw=coarse, predicted=20_000),
    "300,000 × 8": Case((300_000, 8, 2)),
    "5,000 × 20": Case((5_000, 20, 2)),
    "flights, squared": Case("numbers", "squared_error"),
    "flights, absolute": Case("numbers", "absolute_error"),
    "flights with text": Case("text", "squared_error"),
}


def tables(case: Case) -> tuple[Any, ...]:
    """Return X and y to train on, X and y to test on, and the text columns' levels."""
    if not isinstance(case.shape, str):
        test = case.draw(case.predicted, *case.shape[1:], seed=1)
        return *case.draw(*case.shape), *test, {}
    from book.common import load

    X, y = load("flights")
    X = X.drop(columns="time_hour")  # it repeats the month, the day and the hour
    if case.shape == "numbers":
        X = X.select_dtypes("number")
    order = np.random.default_rng(0).permutation(len(y))
    train, held = np.split(order, [-case.predicted])
    text = X.select_dtypes(exclude="number").iloc[train]
    levels = {name: list(text[name].value_counts().index[:254]) for name in text}
    return X.iloc[train], y.iloc[train], X.iloc[held], y.iloc[held], levels


loaded: list[Any] = []  # the tables, in a library's own process


def warm_up(library: str, case: Case, file: Path) -> None:
    """Read the tables, and get imports and compilation out of the way."""
    loaded[:] = X, y, _, _, levels = joblib.load(file)
    if issparse(X):
        X = X[:, :100]
    labels = np.arange(500) % min(3, y.max() + 1) if "log" in case.loss else y[:500]
    model = MATCHED[library](case.loss, 3, levels).fit(X[:500], labels)
    model.predict(X[:500])


def run_once(library: str, case: Case) -> dict[str, float]:
    X, y, X_test, y_test, levels = loaded
    model = MATCHED[library](case.loss, case.leaves, levels)
    began = perf_counter()
    rise = peak_rise(lambda: model.fit(X, y))
    fitted = perf_counter()
    answer = (model.predict_proba if case.loss == "log_loss" else model.predict)(X_test)
    times = {"fit": fitted - began, "predict": perf_counter() - fitted}
    score = getattr(metrics, case.loss if "log" in case.loss else f"mean_{case.loss}")
    return times | {"loss": float(score(y_test, answer)), "megabytes": rise}


Runs = list[dict[str, float]]


def summarise(runs: Runs) -> dict[str, Any]:
    medians = {key: median(run[key] for run in runs) for key in runs[0]}
    first = {"megabytes": runs[0]["megabytes"]}  # later fits reuse what was freed
    return medians | first | {"runs": len(runs)}


def ratio(runs: dict[str, Runs], peers: list[str], what: str) -> dict[str, Any]:
    """Divide each of our times by each of the fastest peer's."""
    times = {name: [run[what] for run in runs[name]] for name in ["gbdt", *peers]}
    peer = min(peers, key=lambda name: median(times[name]))
    ratios = np.divide.outer(times["gbdt"], times[peer])
    middle = median(times["gbdt"]) / median(times[peer])
    return {"peer": peer, "ratio": middle, "low": ratios.min(), "high": ratios.max()}


def compare(case: Case, libraries: list[str]) -> dict[str, dict[str, Any]]:
    """Let the libraries take turns: three times, and more if the fits are short."""
    runs: dict[str, Runs] = {name: [] for name in libraries}
    peers = [name for name in libraries if name in THREE]
    with TemporaryDirectory() as folder, ExitStack() as stack:
        joblib.dump(tables(case), file := Path(folder, "tables"))
        homes = {
            name: stack.enter_context(ProcessPoolExecutor(1, get_context("spawn")))
            for name in libraries
        }
        for ready in [homes[name].submit(warm_up, name, case, file) for name in homes]:
            ready.result()

        began = perf_counter()
        for turn in range(MOST_TURNS):
            if turn >= FEWEST_TURNS and perf_counter() - began > ENOUGH_SECONDS:
                break
            for name, home in homes.items():
                runs[name].append(home.submit(run_once, name, case).result())
    results = {name: summarise(own) for name, own in runs.items()}
    if peers:
        results["gbdt"]["ratios"] = ratios = {
            "fit": ratio(runs, peers, "fit"),
            "predict": ratio(runs, peers, "predict"),
        }
        for what, found in ratios.items():
            print(" ", what, "{ratio:.2f} ({low:.2f} to {high:.2f})".format(**found))
    return results


JOBS = {name: partial(compare, case, list(MATCHED)) for name, case in CASES.items()}
