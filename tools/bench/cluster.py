"""Time gbdt.dask and lightgbm.dask on two one-thread workers, reading Parquet."""

import logging
import time
import tracemalloc
from collections.abc import Callable
from itertools import product
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import dask.dataframe as dd
import pandas as pd
from distributed import Client, LocalCluster
from lightgbm import DaskLGBMClassifier
from sklearn.metrics import log_loss

import gbdt.dask
from tools.bench.tables import synthetic

FEATURES, FILES, ROUNDS, RUNS = 28, 20, 100, 3


def frame(rows: int, seed: int) -> pd.DataFrame:
    X, y = synthetic(rows, FEATURES, seed=seed)
    return pd.DataFrame(X).add_prefix("x").assign(y=y)


def read(files: list[Path]) -> tuple[Any, Any]:
    # Persisted, the table is read once, and X and y keep the same partitions.
    table = dd.read_parquet([str(file) for file in files]).persist()
    return table.drop(columns="y"), table["y"]


def fit_gbdt(files: list[Path], rounds: int) -> Any:
    model = gbdt.GBDTClassifier(
        n_estimators=rounds,
        learning_rate=0.1,
        max_leaf_nodes=31,
        max_bins=255,
        min_samples_leaf=20,
    )
    return gbdt.dask.fit(model, *read(files))


def fit_lightgbm(files: list[Path], rounds: int) -> Any:
    model = DaskLGBMClassifier(
        n_estimators=rounds,
        learning_rate=0.1,
        num_leaves=31,
        max_bin=255,
        min_child_samples=20,
        verbose=-1,
    )
    return model.fit(*read(files)).to_local()


LIBRARIES: dict[str, Callable[[list[Path], int], Any]] = {
    "gbdt": fit_gbdt,
    "lightgbm": fit_lightgbm,
}


def client_megabytes(files: list[Path]) -> float:
    """Return the peak of this process's allocations, the scheduler's included."""
    tracemalloc.start()
    try:
        fit_gbdt(files, rounds=3)
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def compare(rows: int = 4_000_000) -> dict[str, Any]:
    """Return each library's median time, and its log loss on 200,000 other rows."""
    each, test = rows // FILES, frame(200_000, seed=FILES)
    times: dict[str, list[float]] = {name: [] for name in LIBRARIES}
    loss = {}
    with (
        TemporaryDirectory() as folder,
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.ERROR,
        ) as cluster,
        Client(cluster, direct_to_workers=True),
    ):
        files = [Path(folder, f"{seed:02}.parquet") for seed in range(FILES)]
        for seed, file in enumerate(files):
            frame(each, seed).to_parquet(file)
        for fit in LIBRARIES.values():
            fit(files[:4], 2)  # imports and compilation
        for _, (name, fit) in product(range(RUNS), LIBRARIES.items()):
            began = time.perf_counter()
            model = fit(files, ROUNDS)
            times[name].append(time.perf_counter() - began)
            chances = model.predict_proba(test.drop(columns="y"))
            loss[name] = float(log_loss(test["y"], chances))
        memory = {str(n * each): client_megabytes(files[:n]) for n in (4, FILES)}
    return {
        "rows": FILES * each,
        "features": FEATURES,
        "runs": RUNS,
        "seconds": {name: median(own) for name, own in times.items()},
        "loss": loss,
        "client_megabytes": memory,
    }


JOBS = {"two workers": compare}
