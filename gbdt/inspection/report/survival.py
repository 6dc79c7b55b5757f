"""How good a model of survival is (library)."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import exprel

from gbdt.estimators.survival import concordance
from gbdt.inspection.report.assessment import (
    Assessment,
    Forecast,
    Losses,
    Measure,
    mean_loss,
    measure_table,
)
from gbdt.inspection.report.parts import Chart, Table, finish_chart, new_chart
from gbdt.inspection.report.rows import FEWEST_ROWS, Rows, bands
from gbdt.inspection.report.wording import number
from gbdt.inspection.units import percent
from gbdt.losses.cox import check_outcomes
from gbdt.tree import Bools, Floats

MOST_HAZARD = 20.0  # so that a row which outlives a certain event has a finite loss


class Hazard(NamedTuple):
    """A cumulative hazard, which is a step function of time, times each row's risk."""

    times: Floats
    logarithms: Floats
    scores: Floats | float = 0.0

    def at(self, time: Floats | float, side: Any = "right") -> Floats:
        """Return the hazard up to and at a time; with side="left", just before it."""
        passed = np.searchsorted(self.times, time, side)
        logarithm = self.scores + np.r_[-np.inf, self.logarithms][passed]
        return np.asarray(np.exp(np.minimum(logarithm, np.log(MOST_HAZARD))))


def kaplan_meier(time: Floats, event: Floats, weight: Floats) -> Hazard:
    """Return the hazard that these rows show by themselves, with no model."""
    times, which = np.unique(time, return_inverse=True)
    at_risk = np.bincount(which, weight)[::-1].cumsum()[::-1]
    survival = np.cumprod(1 - np.bincount(which, weight * event) / at_risk)
    with np.errstate(divide="ignore"):
        return Hazard(times, np.log(-np.log(survival.clip(0, 1))))


def period_losses(hazard: Hazard, time: Floats, ended: Bools, ends: Floats) -> Floats:
    """Return each row's log loss, with time cut into the periods that `ends` close.

    A row with an event is charged for the chance of an event in that period, and any
    other row for the chance of lasting as long as it was watched.
    """
    period = np.searchsorted(ends, time)
    before = hazard.at(np.r_[-np.inf, ends][period])
    after = hazard.at(ends[period])
    within = -np.expm1(-np.maximum(after - before, 1e-6))
    return np.where(ended, before - np.log(within), hazard.at(time))


def expected_events(hazard: Hazard, time: Floats, ended: Bools) -> Floats:
    """Return amounts whose sum matches the number of events, if the hazard is right."""
    before, after = hazard.at(time, "left"), hazard.at(time)
    return np.where(ended, before + 1 - 1 / exprel(after - before), after)


RISKS = {  # the bands' names, by their number
    1: ["all rows"],
    2: ["lower risk", "higher risk"],
    3: ["low risk", "middling risk", "high risk"],
}


def survival_chart(rows: Rows, hazard: Hazard, masks: list[Bools]) -> Chart:
    data = rows.data
    ax = new_chart("time", "still without the event", percent="y")
    for band, name in zip(masks, RISKS[len(masks)]):
        time = data.time[band]
        grid = np.linspace(0, np.sort(time)[-FEWEST_ROWS], 25)
        seen = kaplan_meier(time, data.y[band], data.weight[band])
        (line,) = ax.plot(grid, np.exp(-seen.at(grid)), label=name)
        predicted = [rows.mean(np.exp(-hazard.at(t)), band) for t in grid]
        ax.plot(grid, predicted, "--", color=line.get_color(), linewidth=1)
    ax.legend()
    caption = (
        "The rows are divided by their predicted risk. Solid lines show what happened "
        "(Kaplan and Meier's estimate), and dashed ones what the model predicts. They "
        "should agree, and the bands should lie far apart."
    )
    return finish_chart(ax, "Survival, predicted and actual", caption)


def event_table(
    rows: Rows, forecast: Forecast, masks: list[Bools], end: float
) -> Table:
    cells = []
    for band, name in zip(masks, RISKS[len(masks)]):
        rates = rows.mean(forecast.actual, band), rows.mean(forecast.expected, band)
        cells.append([name, f"{band.sum():,}", *map(number, rates)])
    caption = (
        f"The events in each band up to the time {number(end)}, and the number that "
        "the model expects, given how long each row was watched."
    )
    head = ["Band", "Rows", *forecast.names]
    return Table("Events by band of risk", head, cells, caption)


def assess_survival(rows: Rows) -> Assessment:
    model, data, score = rows.model, rows.data, rows.raw[0]
    check_outcomes(data.time, data.y)
    ends = np.unique(np.quantile(data.time[data.y > 0], np.linspace(0.18, 0.9, 5)))
    time = np.minimum(data.time, ends[-1])  # later rows are censored at the last end
    ended = (data.y > 0) & (data.time <= ends[-1])
    hazard = Hazard(model.event_times_, model.log_hazard_, score)
    constant = kaplan_meier(data.time, data.y, data.weight)
    losses = Losses(
        "the log loss of foretelling in which of five periods the event comes, if any",
        period_losses(hazard, time, ended, ends),
        period_losses(constant, time, ended, ends),
        data.weight,
    )
    expected = expected_events(hazard, time, ended)
    names = ("Events per 100 rows", "Expected per 100")
    forecast = Forecast(names, 100.0 * ended, 100 * expected, number)

    meaning = "Of two rows, how often the one with the higher risk has the event first."
    ordered = concordance(data.time, data.y, data.weight, score)
    measures = [Measure("Concordance", meaning, ordered, 0.5), mean_loss(losses)]
    masks = bands(score, most=3)
    blocks = [
        f"Of these rows, {percent(rows.mean(data.y))} had the event while they were "
        "watched. The others are censored.",
        measure_table(
            measures, "The constant gives every row the same survival curve."
        ),
        survival_chart(rows, hazard, masks),
        event_table(rows, forecast, masks, ends[-1]),
    ]
    return Assessment(measures[0].finding(), blocks, losses, forecast)
