"""What a change in the raw score does to the prediction (library)."""

from dataclasses import dataclass

import numpy as np

from gbdt.inspection.plots import amount
from gbdt.losses.base import Loss


def percent(fraction: float) -> str:
    """Write a percentage to one decimal, or to more if it is near 0% or 100%."""
    distance = min(abs(fraction), abs(1 - fraction))
    decimals = 1
    if 1e-9 < distance < 0.01:  # a smaller distance may be only a rounding error
        decimals = -1 - int(np.floor(np.log10(distance)))  # two digits of it
    return f"{fraction:z.{decimals}%}"


def factor_text(log_factor: float, largest: float) -> str:
    """Write a factor with enough decimals to tell ``exp(largest)`` from 1."""
    factor = float(np.exp(np.clip(log_factor, -700, 700)))
    if 0.1 < factor < 10:
        return amount(factor, scale=min(10 * largest, 1))
    return amount(factor, scale=factor)


@dataclass(frozen=True)
class Units:
    """The terms in which a model's raw score is shown to its user."""

    outcome: str  # what the score becomes, such as "probability"
    multiplied: str = ""  # what a step multiplies, such as "odds"; "" if nothing
    exponent: float = 1.0  # a step of s multiplies it by exp(exponent * s)

    def effect(self, step: float, scale: float) -> str:
        """Say what adding `step` to the score does. `scale` is the largest step."""
        if self.multiplied:
            factor = factor_text(self.exponent * step, self.exponent * scale)
            return f"{self.multiplied} × {factor}"
        added = amount(step, scale, "+")
        return f"score {added}" if self.outcome == "score" else added

    def result(self, value: float) -> str:
        """Name a value that the link has made of a score."""
        if self.outcome == "probability":
            return f"probability {percent(value)}"
        name = "prediction" if self.outcome == "score" else self.outcome
        if not np.isfinite(value):
            return f"{name} {value}"
        return f"{name} {amount(value, abs(value))}"


def units_of(loss: Loss) -> Units:
    if loss.task == "survival":
        return Units("relative risk", "risk")
    if loss.task == "ranking":
        return Units("score")
    link = loss.link_function
    if link.in_target_units:
        return Units("prediction")
    if link.is_multiplicative:
        outcome = "rate" if getattr(loss, "power", None) == 1 else "prediction"
        return Units(outcome, outcome)
    if link.log_odds_scale is not None:
        return Units("probability", "odds", exponent=link.log_odds_scale)
    if link.compares_scores:
        return Units("probability", "odds")
    return Units("score")
