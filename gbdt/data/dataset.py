"""The training rows, as given and as the learners read them (library)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from operator import attrgetter
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from gbdt.data.schema import Schema
from gbdt.data.table import Table, read_table
from gbdt.data.targets import (
    class_codes,
    compare_index,
    read_labels,
    read_numbers,
    read_vector,
    read_weights,
)
from gbdt.losses.base import Loss
from gbdt.tree import Bools, Floats, Ints


@dataclass(frozen=True)
class Task:
    """What a model is about: its columns, its loss and its classes, if any."""

    schema: Schema
    loss: Loss
    classes: NDArray[Any] | None = None
    factors: Floats | None = None  # from class_weight
    target: str = "target"  # what the names of target statistics call y


@dataclass(frozen=True)
class UserData:
    """The arguments of `fit` that have an entry for each row, not yet checked."""

    X: Any
    y: Any
    sample_weight: Any = None
    groups: Any = None  # of a ranker
    time: Any = None  # of a survival model, whose y is then the event


class RawRows(NamedTuple):
    """Rows as the user gave them, less those of weight 0."""

    table: Table
    y: NDArray[Any]
    weight: Floats  # empty if none were given
    unaligned: dict[str, int] = {}  # noqa: RUF012  (the result of `compare_index`)
    group: NDArray[Any] = np.empty(0)  # these two are as in `Dataset`
    time: NDArray[Any] = np.empty(0)


def read_rows(
    X: Any, y: Any, weights: Any, suffix: str = "", groups: Any = None, time: Any = None
) -> RawRows:
    """Check the shapes, and drop the rows of weight 0 before anything looks at them."""
    table = read_table(X)
    row_count = len(table.data)
    given = {"y": y, "sample_weight": weights, "groups": groups}
    unaligned = compare_index(X, **{name + suffix: given[name] for name in given})
    y = read_vector(y, "y" + suffix, row_count)
    weight = read_weights(weights, "sample_weight" + suffix, row_count)
    if not weight.all():
        table.keep = weight > 0
        y = y[table.keep]
        weight = weight[table.keep]

    def read_optional(values: Any, name: str) -> NDArray[Any]:
        if values is None:
            return np.empty(0)
        vector = read_vector(values, name + suffix, row_count)
        return vector if table.keep is None else vector[table.keep]

    groups = read_optional(groups, "groups")
    time = read_optional(time, "y")
    return RawRows(table, y, weight, unaligned, groups, time)


class Dataset(NamedTuple):
    """Rows in the form that the learners read."""

    X: Floats
    y: Floats
    weight: Floats  # empty if all rows weigh the same
    group: Ints = np.empty(0, np.int64)  # for ranking: the first row of its group
    time: Floats = np.empty(0)  # for survival; y is then 1 for an event, 0 if censored
    offset: Floats = np.empty(0)  # empty if there is none

    def take(self, rows: Bools | Ints) -> "Dataset":
        """Return these rows. A field that is empty stays empty."""
        taken: list[Any] = [field[rows] if len(field) else field for field in self]
        return Dataset(*taken)

    def without_features(self) -> "Dataset":
        """Return all but X, so that its memory can be freed."""
        return self._replace(X=np.empty(0))

    @property
    def all_weights(self) -> Floats:
        return self.weight if len(self.weight) else np.broadcast_to(1.0, len(self.y))

    def plus_offset(self, raw: Floats) -> Floats:
        return raw + self.offset if len(self.offset) else raw


def join_rows(parts: Sequence[Dataset]) -> Dataset:
    """Concatenate the rows of several datasets, in new arrays."""
    return Dataset(*map(np.concatenate, zip(*parts)))


def encode_rows(rows: RawRows, task: Task, name: str) -> Dataset:
    """Turn rows into numbers, in the way that the task has fixed."""
    if task.classes is None:
        y = read_numbers(rows.y, name)
    else:
        y = class_codes(rows.y, task.classes, name)
    weight = rows.weight
    if task.factors is not None:
        weight = task.factors[y.astype(int)] * (weight if len(weight) else 1)
    data = Dataset(task.schema.source.encode(rows.table, check=False), y, weight)
    if task.schema.offset is not None:
        data = data._replace(offset=data.X[:, task.schema.offset].astype(np.float64))
    if len(rows.group):
        codes = read_labels(rows.group, name.replace("y", "groups")).codes
        data = data._replace(group=np.unique(codes, return_index=True)[1][codes])
    if len(rows.time):
        data = data._replace(time=read_numbers(rows.time, f"The time in {name}"))
    return data


Answer = TypeVar("Answer")
Rows = TypeVar("Rows", RawRows, Dataset)


class Partitions(Generic[Rows]):
    """A table in blocks of consecutive rows, none empty. One process has one block."""

    def __init__(self, *parts: Rows) -> None:
        self.parts: list[Rows] = [part for part in parts if len(part.y)]
        self.sizes = [len(part.y) for part in self.parts]

    @property
    def firsts(self) -> list[int]:
        """The position, in the whole table, of each partition's first row."""
        return [0, *accumulate(self.sizes)][:-1]

    def gather(self, work: Callable[..., Answer], *own: Sequence[Any]) -> list[Answer]:
        """Return ``work(part, ...)`` for each partition.

        Each sequence in `own` has an item for each partition, which `work` is given
        too.
        """
        return list(map(work, self.parts, *own))

    def transform(
        self, work: Callable[..., Dataset], *own: Sequence[Any], keep: bool = False
    ) -> "Partitions[Dataset]":
        """Like `gather`, but return the results as partitions, which stay where made.

        On a cluster, the present partitions are released unless `keep` is set.
        """
        return Partitions(*self.gather(work, *own))

    def release(self) -> None:
        """Say that these rows are needed no more, so that a cluster can free them."""


def read_locally(given: UserData, suffix: str = "") -> Partitions[RawRows]:
    """Read a table that lies in this process, as one partition."""
    return Partitions(
        read_rows(
            given.X, given.y, given.sample_weight, suffix, given.groups, given.time
        )
    )


def value_range(rows: Partitions[Dataset], field: str = "y") -> tuple[float, float]:
    """Return the lowest and the highest value of a field, over all partitions."""
    get = attrgetter(field)
    lows, highs = zip(*rows.gather(lambda data: (get(data).min(), get(data).max())))
    return min(lows), max(highs)
