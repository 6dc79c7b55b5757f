"""The five steps of boosting, on histograms and shards (library)."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from gbdt.boosting import Model, average_upwards
from gbdt.hist.binning import Bins
from gbdt.hist.constraints import enforce_monotonic
from gbdt.hist.fixed_point import Scales, choose_scales
from gbdt.hist.grower import Grower, TreeParams, init_root, make_grower
from gbdt.hist.histogram import GRADIENT, HESSIAN, WEIGHT
from gbdt.hist.to_tree import to_tree
from gbdt.losses.base import Loss
from gbdt.newton import newton_step
from gbdt.tree import Floats, Ints, Tree


class RowBackend(Protocol):
    """Whoever holds the rows: `Shards` here, and a cluster in chapter 28."""

    def target_totals(self, classes: int) -> list[int]: ...
    def total_loss(self, loss: Loss) -> int: ...
    def prepare(self, model: Model, nodes: int) -> None: ...
    def differentiate(self, loss: Loss, k: int) -> tuple[Floats, float]: ...
    def begin_tree(self, output: int, scales: Scales) -> Ints: ...
    def grow(self, grower: Grower) -> None: ...
    def add(self, left: Ints, values: Floats, output: int) -> None: ...

    # These three need all rows in one place, and only some losses need them.
    def best_start(self, loss: Loss) -> list[float]: ...
    def adapt(self, loss: Loss) -> Loss: ...
    def leaf_steps(self, loss: Loss, leaves: Ints, output: int) -> list[float]: ...


@dataclass
class HistogramTrainer:
    """The state that `boost` acts on. It holds no row, only asks the backend."""

    backend: RowBackend
    rows: int
    bins: Bins
    loss: Loss
    limits: TreeParams
    seed: int = 0

    def best_start(self) -> list[float]:
        """Where it can, let a tiny table with the same exact means stand in."""
        if not self.loss.sums_suffice:
            return self.backend.best_start(self.loss)
        classes = self.loss.output_shape[0] if self.loss.output_shape else 0
        weight, target, *class_weights = self.backend.target_totals(classes)
        if classes:
            fractions = np.array([each / weight for each in class_weights])
            return self.loss.start(np.arange(float(classes)), fractions)
        return self.loss.start(np.array([target / weight]), np.ones(1))

    def start(self, model: Model) -> None:
        self.grower = make_grower(self.bins, self.limits, self.rows)
        self.key = int(np.random.SeedSequence(self.seed).generate_state(1)[0])
        self.backend.prepare(model, len(self.grower.nodes))
        self.total_weight = self.backend.target_totals(0)[0]

    def take_gradient(self, k: int) -> None:
        if self.loss.is_adaptive:
            self.loss = self.backend.adapt(self.loss)
        self.round = k
        self.max_abs, self.heaviest = self.backend.differentiate(self.loss, k)

    def grow(self, output: int) -> Tree:
        scales = choose_scales(self.max_abs, self.heaviest, output, self.rows)
        denominator_scale = scales.hessian if self.limits.newton else scales.weight
        self.set_tree_params(output, scales, denominator_scale)
        init_root(self.grower, self.backend.begin_tree(output, scales))
        self.backend.grow(self.grower)

        tree, sums = to_tree(self.grower, self.bins)
        # The square of a scale could overflow, so we divide by it twice.
        tree.gain = tree.gain / scales.gradient * denominator_scale / scales.gradient
        tree.weight = sums[WEIGHT] / scales.weight
        self.gradient_sums = sums[GRADIENT] / scales.gradient
        self.hessian_sums = sums[HESSIAN] / scales.hessian
        return tree

    def set_tree_params(
        self, output: int, scales: Scales, denominator_scale: float
    ) -> None:
        """Give the grower this tree's seed, and the penalties in its fixed point."""
        limits = self.limits
        params = self.grower.params[0]
        params["seed"] = hash((self.key, self.round, output)) % 2**64
        # The caps keep huge settings from overflowing in the kernels.
        params["l2"] = min(limits.l2 * denominator_scale, 1e100)
        params["l1"] = min(limits.l1 * scales.gradient, 1e100)
        params["min_hessian"] = min(limits.min_hessian * scales.hessian, 2**62)
        params["min_gain"] = (
            limits.min_gain * scales.gradient / denominator_scale * scales.gradient
        )
        params["square_unit"] = 4.0**scales.shift

    def set_leaves(self, tree: Tree, output: int) -> None:
        limits = self.limits
        if self.loss.has_hessian:
            gradient = self.gradient_sums
            if limits.l1:
                gradient = gradient - np.clip(gradient, -limits.l1, limits.l1)
            tree.value = newton_step(self.loss, gradient, self.hessian_sums, limits.l2)
        else:
            loss = self.loss.part(output)
            leaves = tree.leaves
            tree.value[leaves] = self.backend.leaf_steps(loss, leaves, output)
            average_upwards(tree)
        if limits.signs is not None:
            enforce_monotonic(tree, limits.signs, self.bins.sizes)

    def add(self, tree: Tree, rate: float, output: int) -> None:
        self.backend.add(tree.left, rate * tree.value, output)

    def score(self, loss: Loss) -> float:
        return self.backend.total_loss(loss) / self.total_weight
