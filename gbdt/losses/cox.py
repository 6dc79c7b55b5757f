"""Cox's proportional hazards, for times that may be censored or tied (library)."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from scipy.special import exprel

from gbdt.losses.base import Loss
from gbdt.tree import Floats


class RiskSets:
    """Who had the event at each time, and who survived it. Rows are sorted once."""

    def __init__(self, time: Floats, event: Floats, weight: Floats) -> None:
        events = np.flatnonzero(event > 0)
        self.events = events[np.argsort(time[events], kind="stable")]
        # The distinct times, the first event of each, and the time index of each event.
        self.times, self.firsts, self.which = np.unique(
            time[self.events], return_index=True, return_inverse=True
        )
        self.log_weight = np.log(weight) - np.log(weight.sum())
        self.event_weight = weight[self.events] / weight.sum()
        self.log_events = np.log(self.sum_by_time(1.0))

        # How many of the times each row survived. Censored at a time, it survived it.
        self.survived = np.searchsorted(self.times, time, "right") - (event > 0)
        self.latest_first = np.argsort(-self.survived, kind="stable")
        ended = np.bincount(self.survived, minlength=len(self.times)).cumsum()
        self.survivors = len(time) - ended[: len(self.times)]  # a count for each time

    def sum_by_time(self, amounts: Floats | float) -> Floats:
        """Given an amount for each event, return their weighted sum at each time."""
        return np.add.reduceat(self.event_weight * amounts, self.firsts)

    def log_risks(self, score: Floats) -> tuple[Floats, Floats]:
        """Return ln D and ln R: the sums of exp(score) over events and survivors."""
        terms = score + self.log_weight
        running = np.logaddexp.accumulate(np.r_[-np.inf, terms[self.latest_first]])
        of_events = np.logaddexp.reduceat(terms[self.events], self.firsts)
        return of_events, running[self.survivors]


CERTAIN = 1000.0  # a hazard that nobody survives: exp(-1000) rounds to 0


def bounded_exp(log_hazard: Floats) -> Floats:
    return np.asarray(np.exp(np.minimum(log_hazard, np.log(CERTAIN))))


def event_terms(log_hazard: Floats) -> tuple[Floats, Floats]:
    """Return u, the hazard of a row at its own event, and q = u / (exp(u) - 1)."""
    u = bounded_exp(log_hazard)
    return u, 1 / exprel(u)


def log_jumps(sets: RiskSets, score: Floats) -> Floats:
    """Return ln λ for each time: the likeliest jump of the baseline hazard there."""
    log_D, log_R = sets.log_risks(score)
    event_score = score[sets.events]

    # This is exact if the events of a time have one score, and otherwise too low.
    log_ratio = log_D - log_R
    log_u = np.log(np.logaddexp(0, np.maximum(log_ratio, -40)))
    log_u = np.minimum(log_u, log_ratio)  # ln(1 + x) is x, where x is tiny
    log_jump = log_u - (log_D - sets.log_events)
    if sets.survivors[-1] == 0:  # the best jump at the last time is infinite
        log_jump[-1] = np.log(CERTAIN) - event_score[sets.firsts[-1] :].min()

    for _ in range(100):  # Newton's method for sum(q) = λR. A few steps are usual.
        u, q = event_terms(event_score + log_jump[sets.which])
        slope = sets.sum_by_time(np.maximum(q * (q + u - 1), 0)) + 1e-300
        observed = sets.sum_by_time(q)
        expected = np.exp(log_jump + log_R)
        step = np.log((slope + observed) / (slope + expected))
        log_jump += step
        if np.abs(step).max() < 1e-10:
            break
    return np.asarray(log_jump)


@dataclass
class Cox(Loss):
    """Minus the log-likelihood, at the best baseline. y is 1 for an event, else 0."""

    task = "survival"
    couples_rows = True
    max_step = 2.0
    sets = cast(RiskSets, None)  # set by `bind`
    latest = cast(tuple[Floats, Floats], None)  # the last scores, and their jumps

    def bind(self, rows: Any) -> "Cox":
        check_outcomes(rows.time, rows.y)
        loss = Cox()
        loss.sets = RiskSets(rows.time, rows.y, rows.all_weights)
        return loss

    def hazards(self, raw: Floats) -> tuple[Floats, Floats]:
        """Return the total hazard that each row survived, and each event's ln u."""
        sets = self.sets
        score = raw.ravel()
        # The value, the gradient and the Hessian of a round all need the same jumps.
        if self.latest is None or not np.array_equal(self.latest[0], score):
            self.latest = score.copy(), log_jumps(sets, score)
        log_jump = self.latest[1]
        log_hazard = np.logaddexp.accumulate(np.r_[-np.inf, log_jump])
        survived = np.exp(score + log_hazard[sets.survived])
        return survived, score[sets.events] + log_jump[sets.which]

    def value(self, y: Floats, raw: Floats) -> Floats:
        loss, log_u = self.hazards(raw)
        log_u = np.minimum(log_u, np.log(CERTAIN))
        log_chance = log_u + np.log(exprel(-np.exp(log_u)))  # ln(1 - exp(-u))
        # The constant keeps the mean loss from growing with the number of times.
        constant = self.sets.log_events[self.sets.which] - 1
        loss[self.sets.events] += constant - log_chance
        return loss.reshape(raw.shape)

    def gradient(self, y: Floats, raw: Floats) -> Floats:
        gradient, log_u = self.hazards(raw)
        _, q = event_terms(log_u)
        gradient[self.sets.events] -= q
        return gradient.reshape(raw.shape)

    def hessian(self, y: Floats, raw: Floats) -> Floats:
        """Return a bound on each row's second derivative."""
        hessian, log_u = self.hazards(raw)
        u, q = event_terms(log_u)
        hessian[self.sets.events] += q * u
        return hessian.reshape(raw.shape)

    def start(self, y: Floats, weight: Floats) -> list[float]:
        return [0.0]  # the baseline hazard would absorb any other constant


def check_outcomes(time: Floats, event: Floats) -> None:
    odd = event[(event != 0) & (event != 1)]
    if len(odd):
        raise ValueError(
            f"The second column of y must be 1 for an event and 0 for a censored row, "
            f"but holds {odd[0]:g}. Put the time first, and the event second."
        )
    if time.min() < 0:
        raise ValueError(
            f"The time in y is negative in {np.sum(time < 0)} rows. Count it from the "
            "start of each row's observation, and mark censoring in the second column."
        )
    if not event.any():
        raise ValueError(
            f"There is no event among these {len(event)} rows, so no risks can be "
            "compared. Training, validation and test rows each need some."
        )
