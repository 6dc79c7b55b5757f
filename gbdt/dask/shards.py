"""Shards on the workers, and the object that combines their answers (library)."""

from dataclasses import dataclass
from functools import partial, reduce
from typing import NamedTuple, NoReturn

import numpy as np

from gbdt.boosting import Model
from gbdt.dask.actors import ActorPool
from gbdt.data.dataset import Dataset, join_rows
from gbdt.estimators.scores import initial_scores
from gbdt.hist import builder  # a kernel pickled by itself would be recompiled
from gbdt.hist.binning import Binned, Bins, bin_table
from gbdt.hist.fixed_point import Scales
from gbdt.hist.grower import Grower, grow_leafwise
from gbdt.hist.histogram import empty_histograms
from gbdt.hist.records import PARTITION, Record
from gbdt.hist.shards import Shards
from gbdt.hist.threads import ThreadPool
from gbdt.losses.base import Loss
from gbdt.sampling import Sampler
from gbdt.tree import Floats, Ints


class BinnedPartition(NamedTuple):
    """A partition, ready for training."""

    table: Binned
    data: Dataset  # without X
    raw: Floats | None  # the initial scores, in a warm start
    first: int  # the position of its first row in the whole table

    @property
    def y(self) -> Floats:
        """The targets, by which `DaskPartitions` counts the rows."""
        return self.data.y


def bin_partition(
    data: Dataset, first: int, bins: Bins, model: Model
) -> BinnedPartition:
    raw = initial_scores(model, data) if model else None  # trees need X as it is
    table = bin_table(data.X, bins, ThreadPool(1))
    return BinnedPartition(table, data.without_features(), raw, first)


def draw_runs(sampler: Sampler, runs: list[tuple[int, int]], k: int, _: int) -> Floats:
    """Draw round k's sample for blocks of rows, each given as (length, first row)."""
    return np.concatenate([sampler(k, rows, first) for rows, first in runs])


class WorkerShards(Shards):
    """The partitions of one worker, joined end to end."""

    def __init__(
        self, parts: list[BinnedPartition], threads: int, sampler: Sampler | None
    ) -> None:
        table = Binned(
            by_row=np.vstack([part.table.by_row for part in parts]),
            by_column=np.hstack([part.table.by_column for part in parts]),
            bins=parts[0].table.bins,
        )
        self.data = join_rows([part.data for part in parts])
        runs = [(len(part.y), part.first) for part in parts]
        draw = partial(draw_runs, sampler, runs) if sampler else None
        pool = ThreadPool(threads)
        super().__init__(table, self.data.y, self.data.weight, pool, draw)
        earlier_scores = [part.raw for part in parts if part.raw is not None]
        if earlier_scores:
            self.raw = np.hstack(earlier_scores)
        self.histograms = empty_histograms(self.threads, self.starts)

    def set_scores(self, model: Model) -> None:
        """Set the initial scores, unless those of a warm start came with the rows."""
        if not model[0].trees:
            self.raw = initial_scores(model, self.data)

    def report(self, job: Record) -> Ints:
        """Do one of the grower's jobs, and return its histogram."""

        def share(thread: int, shards: range, first: int, last: int) -> Ints:
            rows = self.rows._replace(spans=self.rows.spans[shards.start : shards.stop])
            histogram = self.histograms[thread]
            builder.partition_and_build(rows, job, histogram, thread)
            return np.array(histogram)  # a copy, which the next job leaves alone

        return reduce(np.add, self.map_threads(share))


@dataclass
class RemoteShards:
    """Rows that lie on a cluster. This asks each worker, and adds up the answers."""

    actors: ActorPool

    def target_totals(self, classes: int) -> list[int]:
        return [sum(each) for each in zip(*self.actors.ask("target_totals", classes))]

    def total_loss(self, loss: Loss) -> int:
        return int(sum(self.actors.ask("total_loss", loss)))

    def prepare(self, model: Model, nodes: int) -> None:
        self.actors.tell("prepare", model, nodes)

    def differentiate(self, loss: Loss, k: int) -> tuple[Floats, float]:
        max_abs, heaviest = zip(*self.actors.ask("differentiate", loss, k))
        return np.max(max_abs, axis=0), max(heaviest)

    def begin_tree(self, output: int, scales: Scales) -> Ints:
        return np.asarray(sum(self.actors.ask("begin_tree", output, scales)))

    def grow(self, grower: Grower) -> None:
        grow_leafwise(grower, self.build)

    def build(self, job: Record, histogram: Ints) -> None:
        if job["kind"] == PARTITION:
            self.actors.tell("report", job.copy())  # the grower will overwrite it
        else:
            histogram[:] = reduce(np.add, self.actors.ask("report", job))

    def add(self, left: Ints, values: Floats, output: int) -> None:
        self.actors.tell("add", left, values, output)

    def refuse(self, loss: Loss, *_: object) -> NoReturn:
        raise ValueError(f"{loss} needs all of the rows in one place.")

    best_start = adapt = leaf_steps = refuse
