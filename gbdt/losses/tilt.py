"""Free a fit that has stalled under absolute or pinball loss (library)."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import numpy as np

from gbdt.boosting import Model
from gbdt.cart import Limits
from gbdt.losses.base import Loss
from gbdt.tree import Floats


@dataclass(frozen=True)
class Tilted(Loss):
    """A piecewise linear loss whose gradient grows with the residual, up to double."""

    plain: Loss
    scale: float = 1.0  # the median size of the residuals that are not 0

    def value(self, y: Floats, raw: Floats) -> Floats:
        return self.plain.value(y, raw)

    def gradient(self, y: Floats, raw: Floats) -> Floats:
        size = np.abs(y - raw)
        return self.plain.gradient(y, raw) * (1 + size / (size + self.scale))

    def at(self, y: Floats, raw: Floats, weight: Floats) -> Loss:
        sizes = np.abs(y - raw)[y != raw]
        return replace(self, scale=float(np.median(sizes))) if sizes.size else self

    def part(self, output: int) -> Loss:
        return self.plain.part(output)


def stalled(model: Model, k: int, limits: Limits) -> bool:
    """Say whether a tree of round k repeats the one before, though it is not full."""
    depth = min(limits.max_depth or 62, 62)  # 2**62 leaves are as good as no limit
    max_leaves = min(limits.max_leaf_nodes or np.inf, 2**depth)
    for ensemble in model:
        previous, tree = ensemble.trees[k - 1 : k + 1]
        same_splits = (
            np.array_equal(tree.feature, previous.feature)
            and np.array_equal(tree.threshold, previous.threshold, equal_nan=True)
            and np.array_equal(tree.levels, previous.levels)
        )
        if same_splits and len(tree.leaves) < max_leaves:
            return True
    return False


def tilt_if_stalled(
    rounds: Iterator[Model], model: Model, state: Any
) -> Iterator[Model]:
    """Pass on the rounds that follow `model`. After a stall, tilt the state's loss."""
    for k in count(1):
        while len(model[0].trees) <= k:
            model = next(rounds)
            yield model
        if stalled(model, k, state.limits):
            break
    state.loss = Tilted(state.loss)
    yield from rounds
