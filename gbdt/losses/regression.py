"""Squared, absolute and Huber loss (chapter 3)."""

from dataclasses import dataclass, replace

import numpy as np

from gbdt.cart import TIE
from gbdt.losses.base import Loss
from gbdt.tree import Floats


@dataclass(frozen=True)
class SquaredError(Loss):
    """Half the squared residual. The model predicts the mean.

    Examples
    --------
    >>> import gbdt, numpy as np
    >>> gbdt.SquaredError().start(y=np.array([1.0, 2, 9]), weight=np.ones(3))
    [4.0]
    """

    task = "regression"
    sums_suffice = True

    def value(self, y: Floats, raw: Floats) -> Floats:
        return (y - raw) ** 2 / 2

    def gradient(self, y: Floats, raw: Floats) -> Floats:
        return raw - y

    def hessian(self, y: Floats, raw: Floats) -> Floats:
        return np.ones_like(raw)

    def step(self, y: Floats, raw: Floats, weight: Floats) -> float:
        return float(np.average(y - raw, weights=weight))


def weighted_quantile(values: Floats, weight: Floats, level: float) -> float:
    """Return the value below which lies the fraction `level` of the weight.

    Where a whole interval does that, return its midpoint.
    """
    marks = level * np.array([1 - TIE, 1 + TIE])
    if weight.min() == weight.max():  # the same answer, with no need of a full sort
        low, high = (min(int(mark * len(values)), len(values) - 1) for mark in marks)
        rest = np.partition(values, low)[low:]
        return float(rest[0] + rest[1:].min()) / 2 if low < high else float(rest[0])
    order = np.argsort(values, kind="stable")
    below = np.cumsum(weight[order])
    ends = np.searchsorted(below[:-1], marks * below[-1])
    return float(values[order[ends]].mean())


@dataclass(frozen=True)
class AbsoluteError(Loss):
    """The size of the residual. The model predicts the median.

    Examples
    --------
    >>> import gbdt, numpy as np
    >>> gbdt.AbsoluteError().start(y=np.array([1.0, 2, 9]), weight=np.ones(3))
    [2.0]
    """

    task = "regression"
    piecewise_linear = True

    def value(self, y: Floats, raw: Floats) -> Floats:
        return np.abs(y - raw)

    def gradient(self, y: Floats, raw: Floats) -> Floats:
        return np.sign(raw - y)

    def step(self, y: Floats, raw: Floats, weight: Floats) -> float:
        return weighted_quantile(y - raw, weight, 0.5)


@dataclass(frozen=True)
class Huber(Loss):
    """Squared loss for residuals up to `delta`, and absolute loss beyond.

    Parameters
    ----------
    quantile : float, default 0.9
        Each round sets `delta` anew, to this quantile of the residuals' sizes.

    Examples
    --------
    >>> import gbdt, numpy as np
    >>> gbdt.Huber(delta=3).gradient(y=np.array([1.0, 2, 90]), raw=np.zeros(3))
    array([-1., -2., -3.])
    """

    quantile: float = 0.9
    delta: float = np.inf
    task = "regression"

    def __post_init__(self) -> None:
        if not 0 < self.quantile <= 1:
            raise ValueError(f"Huber's quantile must be in (0, 1], not {self.quantile}")

    def value(self, y: Floats, raw: Floats) -> Floats:
        clipped = self.gradient(y, raw)
        return clipped * (raw - y - clipped / 2)

    def gradient(self, y: Floats, raw: Floats) -> Floats:
        return np.clip(raw - y, -self.delta, self.delta)

    def step(self, y: Floats, raw: Floats, weight: Floats) -> float:
        median = weighted_quantile(y - raw, weight, 0.5)
        return median - float(
            np.average(self.gradient(y, raw + median), weights=weight)
        )

    def start(self, y: Floats, weight: Floats) -> list[float]:
        return [weighted_quantile(y, weight, 0.5)]

    def at(self, y: Floats, raw: Floats, weight: Floats) -> Loss:
        size = np.abs(y - raw).ravel()
        delta = weighted_quantile(size, weight, self.quantile)
        return replace(self, delta=delta or float(size.max()))  # 0 would stop the fit

    def check_parameters(self) -> None:
        if self.delta < np.inf:
            raise ValueError(
                "Huber's delta cannot be fixed, since each round sets it anew. Say "
                "what share of the residuals it should cover, as in "
                "Huber(quantile=0.95)."
            )
