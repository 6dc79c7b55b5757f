"""The value of a Tweedie loss, and the checks of its input (library)."""

import numpy as np

from gbdt.losses.linked import LinkedLoss
from gbdt.tree import Floats


def integral_exp(c: float, low: Floats, high: Floats) -> Floats:
    """Integrate exp(c t) from `low` to `high`."""
    if c == 0:
        return high - low
    return np.asarray(np.exp(c * low) * np.expm1(c * (high - low)) / c)


class TweedieBase(LinkedLoss):
    """The part of `Tweedie` that growing a tree does not need."""

    power: float

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 1 <= self.power <= 2:
            raise ValueError(f"Tweedie's power must be in [1, 2], not {self.power}")

    def value(self, y: Floats, raw: Floats) -> Floats:
        a = 1 - self.power
        b = 2 - self.power
        best = np.log(np.where(y > 0, y, 1))  # the score at which the loss is zero
        # b is 0 only under gamma loss, which allows no target of 0.
        at_zero = np.exp(b * raw) / (b or 1)
        first = np.where(y > 0, integral_exp(b, best, raw), at_zero)
        return first + y * integral_exp(a, raw, best)

    def check_targets(self, lowest: float, highest: float) -> None:
        """Refuse targets for which the deviance is not defined."""
        if lowest < 0 or highest == 0 or (lowest == 0 and self.power == 2):
            needs = "above 0" if self.power == 2 else "of 0 or more, not all 0"
            raise ValueError(
                f"{type(self).__name__} loss needs targets {needs}, but y runs "
                f"from {lowest:g} to {highest:g}. Correct those rows, or choose "
                "another loss."
            )
