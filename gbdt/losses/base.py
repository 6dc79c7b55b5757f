"""What it costs to be wrong: the base of every loss (chapter 3)."""

from abc import ABC, abstractmethod

import numpy as np
from scipy.optimize import minimize_scalar

from gbdt.losses.traits import LossTraits
from gbdt.tree import Floats


class Loss(LossTraits, ABC):
    """The cost of the score `raw` when the truth is `y`.

    A loss of your own needs only `value` and `gradient`, both row by row.

    Examples
    --------
    >>> import gbdt, numpy as np
    >>> class Quartic(gbdt.Loss):
    ...     def value(self, y, raw): return (raw - y) ** 4
    ...     def gradient(self, y, raw): return 4 * (raw - y) ** 3
    >>> round(Quartic().start(y=np.array([0.0, 3]), weight=np.array([8, 1]))[0], 3)
    1.0
    """

    @abstractmethod
    def value(self, y: Floats, raw: Floats) -> Floats:
        """Return the loss of each row."""

    @abstractmethod
    def gradient(self, y: Floats, raw: Floats) -> Floats:
        """Return the derivative of each row's loss by its score."""

    def step(self, y: Floats, raw: Floats, weight: Floats) -> float:
        """Return the constant which, added to these scores, lowers the loss most."""
        unit = float(np.abs(y - raw).mean())  # so that any unit of y works alike
        search = minimize_scalar(lambda c: weight @ self.value(y, raw + c * unit))
        return float(search.x * unit)

    def start(self, y: Floats, weight: Floats) -> list[float]:
        """Return the best constant score, for each output of the model."""
        rough = self.step(y, np.zeros(len(y)), weight)  # imprecise if y is far from 0
        return [rough + self.step(y, np.full(len(y), rough), weight)]

    def at(self, y: Floats, raw: Floats, weight: Floats) -> "Loss":
        """Return the loss to use in a round that begins at these scores."""
        return self

    def part(self, output: int) -> "Loss":
        """Return the loss that sets the leaves of one output."""
        return self
