"""The training rows of one process, cut into shards for the threads (library)."""

from collections.abc import Callable
from copy import copy
from functools import partial, reduce
from typing import Self

import numpy as np

from gbdt.boosting import Model
from gbdt.hist.binning import Binned
from gbdt.hist.fixed_point import Scales, exact_sum, quantise
from gbdt.hist.gradients import row_blocks, store_gradients, sum_loss
from gbdt.hist.grower import Grower
from gbdt.hist.histogram import bin_starts, empty_histograms
from gbdt.hist.partition import (
    BEGIN,
    DRAWN,
    END,
    RowBuffers,
    gather_leaves,
    reset_partition,
    update_scores,
)
from gbdt.hist.records import SCRATCH
from gbdt.hist.scheduler import LEADER, POSTED, STOP, grow_parallel, make_flags
from gbdt.hist.threads import Result, ThreadPool, cores
from gbdt.losses.base import Loss
from gbdt.tree import Floats, Ints

VALUES_PER_THREAD = 25_000  # the least part of the table that repays a thread
VALUES_PER_SHARD = 500_000  # the least that repays giving a thread several shards
MAX_SHARDS_PER_THREAD = 4
SHORT_PASS = 90_000  # a pass over so many scores takes no longer than waking a thread


class ShardedRows:
    """The rows, where their shards begin, and which thread gets which."""

    raw: Floats  # the scores, (outputs, rows)

    def __init__(
        self,
        table: Binned,
        y: Floats,
        weight: Floats,
        pool: ThreadPool,
        draw: Callable[[int, int], Floats] | None = None,
    ) -> None:
        m = len(table.by_row)
        self.table = table
        self.y = y
        self.pool = pool
        self.draw = draw
        self.weight = weight  # empty if all are 1
        self.drawn = weight  # times how often each row was drawn in this round
        self.all_weights = weight if len(weight) else np.broadcast_to(1.0, m)

        values = table.by_row.size
        self.threads = max(1, min(pool.size, values // VALUES_PER_THREAD, m))
        self.count = 1  # of shards
        if self.threads > 1:
            per_thread = values // (VALUES_PER_SHARD * self.threads)
            self.count = self.threads * max(1, min(MAX_SHARDS_PER_THREAD, per_thread))
        self.bounds = [m * shard // self.count for shard in range(self.count + 1)]

        self.starts = bin_starts(table.bins.sizes)
        helpers = min(self.threads, cores()) - 1  # they spin, so each needs a core
        self.parts = empty_histograms(helpers, self.starts)

    def map_threads(
        self, work: Callable[[int, range, int, int], Result], outputs: int = 1
    ) -> list[Result]:
        """Call ``work(thread, its shards, first row, last row)`` for each thread."""
        threads = self.threads if outputs * len(self.y) > SHORT_PASS else 1

        def do_shards(thread: int) -> Result:
            start = self.count * thread // threads
            stop = self.count * (thread + 1) // threads
            shards = range(start, stop)
            return work(thread, shards, self.bounds[start], self.bounds[stop])

        if threads == 1:
            return [do_shards(0)]
        return self.pool.parallel_for(do_shards, threads)

    def map_rows(self, work: Callable[[int, int], Result], loss: Loss) -> list[Result]:
        """Call ``work(first row, last row)``: once, if the loss must see all rows."""
        if loss.couples_rows:
            return [work(0, len(self.y))]

        def do_rows(thread: int, shards: range, first: int, last: int) -> Result:
            return work(first, last)

        return self.map_threads(do_rows, outputs=len(self.raw))


class Shards(ShardedRows):
    """Whatever the trainer asks of the rows, each thread does for its own."""

    def target_totals(self, classes: int) -> list[int]:
        """Add up the weights, then weight times y, then the weights of each class."""
        totals = [0] * (2 + classes)
        for rows in row_blocks(0, len(self.y)):
            y = self.y[rows]
            terms = [np.ones(len(y)), y, *(y == c for c in range(classes))]
            for which, term in enumerate(terms):
                totals[which] += exact_sum(term, self.weight[rows])
        return totals

    def total_loss(self, loss: Loss) -> int:
        of_rows = partial(sum_loss, loss, self.y, self.weight, self.raw)
        return sum(self.map_rows(of_rows, loss))

    def prepare(self, model: Model, nodes: int) -> None:
        """Set the scores, unless they were given, and make room for so many nodes."""
        m = len(self.y)
        if not model[0].trees:
            self.raw = np.repeat([[float(each.start)] for each in model], m, axis=1)
        self.derivatives = np.empty((len(model), m, 2))
        self.scratch = np.zeros(self.threads, SCRATCH)
        weights_differ = len(self.weight) > 0 or self.draw is not None
        self.rows = RowBuffers(
            by_row=self.table.by_row,
            by_column=self.table.by_column,
            starts=self.starts,
            grad_hess=self.derivatives[0].view(np.int64),
            weights=np.empty(m if weights_differ else 1, np.int64),
            order=np.empty(m, np.uint32),
            spans=np.zeros((self.count, 2, nodes, 2), np.int64),
            spare=np.empty((self.threads, max(np.diff(self.bounds))), np.uint32),
            squares=bool(self.table.bins.categorical.any()),
        )

    def on_one_thread(self) -> Self:
        """Return the same rows and scores as one shard, with a partition of its own."""
        m = len(self.y)
        single = copy(self)
        single.threads = 1
        single.count = 1
        single.bounds = [0, m]
        single.parts = self.parts[:0]
        single.scratch = np.zeros(1, SCRATCH)
        single.rows = self.rows._replace(
            weights=np.empty_like(self.rows.weights),
            order=np.empty(m, np.uint32),
            spans=np.zeros_like(self.rows.spans[:1]),
            spare=np.empty((1, m), np.uint32),
        )
        return single

    def differentiate(self, loss: Loss, k: int) -> tuple[Floats, float]:
        """Draw round k's rows and take derivatives.

        Return the largest sizes of the derivatives, and the largest weight.
        """
        if self.draw is not None:
            self.drawn = self.draw(k, len(self.y))
            if len(self.weight):
                self.drawn *= self.weight
        store = partial(store_gradients, loss, self.y, self.raw, out=self.derivatives)
        max_abs = reduce(np.maximum, self.map_rows(store, loss))
        heaviest = float(self.drawn.max()) if len(self.drawn) else 1.0
        return max_abs, heaviest

    def begin_tree(self, output: int, scales: Scales) -> Ints:
        """Overwrite an output's derivatives by integers, and return the root's sums."""
        floats = self.derivatives[output]
        integers = floats.view(np.int64)  # the same memory
        self.rows = self.rows._replace(grad_hess=integers, shift=scales.shift)

        def begin(thread: int, shards: range, first: int, last: int) -> tuple[int, ...]:
            for shard in shards:
                start, stop = self.bounds[shard : shard + 2]
                reset_partition(self.rows, shard, self.drawn, start, stop, thread)
            return quantise(self.rows, floats, self.drawn, first, last, scales)

        return np.array([sum(sums) for sums in zip(*self.map_threads(begin))])

    def grow(self, grower: Grower) -> None:
        """Do all the jobs of a tree whose root is set."""
        grower = grower._replace(scratch=self.scratch)
        growing = True
        while growing:
            flags = make_flags(self.count)
            run = partial(grow_parallel, grower, self.rows, self.parts, flags)
            for helper in range(1, 1 + len(self.parts)):
                self.pool.submit(run, helper)
            try:
                growing = run(LEADER)
            finally:
                flags[0, POSTED] = STOP  # the helpers are idle, so we need not wait

    def add(self, left: Ints, values: Floats, output: int) -> None:
        """Add the value of each row's leaf to its score."""
        raw = self.raw[output]

        def update(thread: int, shards: range, first: int, last: int) -> None:
            update_scores(self.rows, left, values, raw, shards.start, shards.stop)

        self.map_threads(update)

    def adapt(self, loss: Loss) -> Loss:
        return loss.at(self.y, self.raw, self.all_weights)

    def best_start(self, loss: Loss) -> list[float]:
        return loss.start(self.y, self.all_weights)

    def leaf_steps(self, loss: Loss, leaves: Ints, output: int) -> list[float]:
        """Ask the loss for each leaf's value, given the leaf's rows in their order."""
        # The rows are laid out leaf by leaf, and within a leaf shard by shard.
        spans = self.rows.spans[:, DRAWN, leaves]
        sizes = (spans[..., END] - spans[..., BEGIN]).T  # (leaves, shards)
        ends = np.cumsum(sizes).reshape(sizes.shape)
        begins = (ends - sizes).T.copy()  # (shards, leaves)

        # The tree has no more use for its derivatives, so their memory is free.
        y, raw = self.derivatives[output].reshape(2, -1)
        weight = np.ones(len(y))
        copies = [(self.y, y), (self.raw[output], raw)]
        if len(self.drawn):
            copies.append((self.drawn, weight))

        def gather(thread: int, shards: range, first: int, last: int) -> None:
            for shard in shards:
                for values, out in copies:
                    gather_leaves(self.rows, shard, leaves, begins[shard], values, out)

        self.map_threads(gather)
        steps = []
        for begin, end in zip(begins[0].tolist(), ends[:, -1].tolist()):
            if begin == end:
                steps.append(0.0)
            else:
                steps.append(loss.step(y[begin:end], raw[begin:end], weight[begin:end]))
        return steps
