"""The boosting loop, and the plainest state for it to act on (chapter 3)."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import Protocol

import numpy as np

from gbdt.cart import Limits, grow_tree, sort_rows
from gbdt.ensemble import Ensemble
from gbdt.losses.base import Loss
from gbdt.tree import Floats, Tree

Model = list[Ensemble]  # one ensemble for each output


class State(Protocol):
    """Whatever holds the training rows and their current scores."""

    def best_start(self) -> list[float]: ...
    def start(self, model: Model) -> None: ...
    def take_gradient(self, k: int) -> None: ...
    def grow(self, output: int) -> Tree: ...
    def set_leaves(self, tree: Tree, output: int) -> None: ...
    def add(self, tree: Tree, rate: float, output: int) -> None: ...
    def score(self, loss: Loss) -> float: ...


def boost(state: State, rate: float, model: Model | None = None) -> Iterator[Model]:
    """Add trees without end, and yield the model after each round."""
    model = model or [Ensemble(mu) for mu in state.best_start()]  # 1
    state.start(model)
    for k in count(len(model[0].trees)):
        state.take_gradient(k)  # 2
        for output, ensemble in enumerate(model):
            tree = state.grow(output)  # 3
            state.set_leaves(tree, output)  # 4
            state.add(tree, rate, output)  # 5
            ensemble.add(tree, rate)
        yield model


def average_upwards(tree: Tree) -> None:
    """Give each inner node the weighted mean of its children's values."""
    for node in np.flatnonzero(tree.left >= 0)[::-1]:
        left, right = tree.left[node], tree.right[node]
        share = tree.weight[right] / tree.weight[node]
        tree.value[node] = (1 - share) * tree.value[left] + share * tree.value[right]


@dataclass
class ExactState:
    """Training rows in NumPy arrays, with the exact learner of chapter 2."""

    X: Floats
    y: Floats
    weight: Floats
    loss: Loss
    limits: Limits
    draw: Callable[[int, int], Floats] | None = None  # chapter 4: rows for a round

    def best_start(self) -> list[float]:
        return self.loss.start(self.y, self.weight)

    def start(self, model: Model) -> None:
        self.raw = np.array([ensemble.predict(self.X) for ensemble in model])
        self.order = sort_rows(self.X)

    def take_gradient(self, k: int) -> None:
        self.drawn = self.weight * (self.draw(k, len(self.y)) if self.draw else 1)
        self.loss = self.loss.at(self.y, self.raw, self.weight)
        self.gradient = self.loss.gradient(self.y, self.raw)

    def grow(self, output: int) -> Tree:
        downhill = -self.gradient[output]
        return grow_tree(self.X, downhill, self.drawn, self.limits, self.order)

    def set_leaves(self, tree: Tree, output: int) -> None:
        leaf_of, step = tree.apply(self.X), self.loss.part(output).step
        raw, weight = self.raw[output], self.drawn
        for leaf in tree.leaves:
            if (rows := np.flatnonzero((leaf_of == leaf) & (weight > 0))).size:
                tree.value[leaf] = step(self.y[rows], raw[rows], weight[rows])
        average_upwards(tree)

    def add(self, tree: Tree, rate: float, output: int) -> None:
        self.raw[output] += rate * tree.predict(self.X)

    def score(self, loss: Loss) -> float:
        total = np.sum(self.weight * loss.value(self.y, self.raw))
        return float(total / self.weight.sum())
