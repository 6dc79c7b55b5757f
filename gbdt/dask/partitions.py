"""A table whose rows lie on the workers of a Dask cluster (library)."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.delayed import Delayed, delayed
from distributed import Client, Future, wait

from gbdt.data.dataset import Answer, Dataset, Partitions, RawRows, Rows, read_rows
from gbdt.data.table import Table, require_dense

Futures = dict[int, "Future[Any]"]  # by the number of the partition


def wait_with_check(
    attempt: Callable[..., Answer], check: Callable[[], object]
) -> Answer:
    """Wait without a time limit, but call `check` each second, which may raise."""
    while True:
        try:
            return attempt(timeout=1)
        except TimeoutError:
            check()


def release(futures: Futures) -> None:
    """Free the workers' memory now, even if a traceback still holds the futures."""
    for future in futures.values():
        future.release()


class ClusterSession(ExitStack):
    """The use of a cluster for one fit. Leaving its `with` block clears the workers."""

    def __init__(self, client: Client) -> None:
        super().__init__()
        self.client = client

    def threads(self) -> dict[str, int]:
        """Return how many threads each worker has, by its address."""
        threads = self.client.nthreads()
        if not threads:
            raise RuntimeError(
                "The cluster has no workers. Start some, call "
                "client.wait_for_workers(1), and fit again."
            )
        return dict(threads)

    def finish(self, futures: Iterable["Future[Any]"]) -> None:
        """Wait for some tasks, and raise an error if no worker is left to do them."""
        wait_with_check(partial(wait, list(futures)), self.threads)


class DaskPartitions(Partitions[Rows]):
    """A future for each partition that has rows. None of them is in this process."""

    def __init__(self, session: ClusterSession, futures: Futures) -> None:
        self.session = session
        self.futures = futures
        self.parts = []
        session.callback(release, futures)
        sizes = dict(zip(futures, self.gather(lambda part: len(part.y))))
        self.futures = {n: future for n, future in futures.items() if sizes[n]}
        self.sizes = [sizes[n] for n in self.futures]

    def submit(self, work: Callable[..., Any], *own: Sequence[Any]) -> Futures:
        futures = list(self.futures.values())
        tasks = self.session.client.map(work, futures, *own, pure=False)
        return dict(zip(self.futures, tasks))

    def gather(self, work: Callable[..., Answer], *own: Sequence[Any]) -> list[Answer]:
        tasks = self.submit(work, *own)
        try:
            self.session.finish(tasks.values())
            for number, task in tasks.items():
                error = task.exception() if task.status == "error" else None
                if error:
                    error.add_note(f"This was in partition {number}, counting from 0.")
                    raise error
            return list(self.session.client.gather(list(tasks.values())))
        finally:
            release(tasks)

    def transform(
        self, work: Callable[..., Any], *own: Sequence[Any], keep: bool = False
    ) -> "DaskPartitions[Dataset]":
        results = self.submit(work, *own)
        if not keep:
            self.release()
        return DaskPartitions(self.session, results)

    def release(self) -> None:
        release(self.futures)


ALIGN = "Take them from one data frame, or give them the same chunks."


def lazy_partitions(collection: Any, name: str, X: Any) -> list[Delayed]:
    """List the partitions of X, or of something that goes with X, as lazy values."""
    if not hasattr(collection, "to_delayed"):
        raise TypeError(
            f"{name} must be a Dask array, data frame or series, not a "
            f"{type(collection).__name__}. Convert it with dask.array.from_array or "
            "dask.dataframe.from_pandas, or call the model's own fit."
        )
    if isinstance(collection, da.Array):
        chunks: dict[int, Any] = dict.fromkeys(range(1, collection.ndim), -1)
        if isinstance(X, da.Array) and X.shape[0] == collection.shape[0]:
            chunks[0] = X.chunks[0]
        collection = collection.rechunk(chunks)
    # Dask's optimiser might merge the partitions of y, and not those of X.
    lazy = collection.to_delayed(optimize_graph=False)
    return list(lazy.flat if isinstance(lazy, np.ndarray) else lazy)


def read_partition(columns: tuple[Any, ...], suffix: str) -> RawRows:
    """Check a partition as `fit` would a table. It may have no rows that count."""
    X, y = columns[:2]
    require_dense(X, "training on a cluster")
    weight = columns[2] if len(columns) > 2 else None
    lengths = [len(each) for each in columns]
    if len(set(lengths)) > 1:
        raise ValueError(f"X, y and any weights have {lengths} rows here. {ALIGN}")
    if not len(X) or (weight is not None and all(w == 0 for w in np.ravel(weight))):
        return RawRows(Table(np.empty((1, 1))), np.empty(0), np.empty(0))
    return read_rows(X, y, weight, suffix)


def read_partitions(
    session: ClusterSession, X: Any, y: Any, weight: Any, suffix: str = ""
) -> DaskPartitions[RawRows]:
    """Have the workers compute the partitions, and keep those that have rows."""
    given = {"X": X, "y": y}
    if weight is not None:
        given["sample_weight"] = weight
    lazy = [lazy_partitions(each, name + suffix, X) for name, each in given.items()]
    counts = {name + suffix: len(each) for name, each in zip(given, lazy)}
    if len(set(counts.values())) > 1:
        raise ValueError(f"The numbers of partitions differ: {counts}. {ALIGN}")
    tasks = [delayed(read_partition, pure=False)(own, suffix) for own in zip(*lazy)]
    futures = dict(enumerate(session.client.compute(tasks)))
    parts = DaskPartitions[RawRows](session, futures)
    if not parts.sizes:
        raise ValueError(f"X{suffix} has no rows, or none with a weight above 0.")
    return parts
