"""How good a model of numbers or of quantiles is (library)."""

from typing import Any

import numpy as np
from sklearn import metrics

from gbdt.inspection.report.assessment import (
    Assessment,
    Forecast,
    Measure,
    against_constant,
    mean_loss,
    measure_table,
)
from gbdt.inspection.report.parts import (
    BLUE,
    GREY,
    Chart,
    Finding,
    Table,
    finish_chart,
    new_chart,
)
from gbdt.inspection.report.rows import FEWEST_ROWS, Rows, bands
from gbdt.inspection.report.wording import number
from gbdt.inspection.units import percent
from gbdt.losses.regression import weighted_quantile
from gbdt.tree import Floats


def actual_chart(rows: Rows, predicted: Floats, level: float | None = None) -> Chart:
    """Compare bands of predictions with their targets' mean, or with a quantile."""
    y, weight = rows.data.y, rows.data.weight
    points = []
    for band in bands(predicted):
        low, high = (weighted_quantile(y[band], weight[band], q) for q in (0.25, 0.75))
        centre = rows.mean(y, band)
        if level is not None:
            centre = weighted_quantile(y[band], weight[band], level)
        points.append((rows.mean(predicted, band), centre, low, high))
    x, centres, lows, highs = np.transpose(points)
    ax = new_chart("predicted", "actual")
    ax.plot(x[[0, -1]], x[[0, -1]], "--", color=GREY, linewidth=1)
    ax.vlines(x, lows, highs, BLUE, alpha=0.3, linewidth=5)
    ax.plot(x, centres, "o", markersize=4)
    if level is None:
        what = "mean"
    elif level == 0.5:
        what = "median"
    else:
        what = f"{level:g} quantile"
    caption = (
        f"Each dot is a band of rows with similar predictions, at the {what} of their "
        "actual values. It should lie on the dashed line. The bar holds the middle "
        "half of the band's rows."
    )
    return finish_chart(ax, "Predicted against actual", caption)


def error_chart(rows: Rows, predicted: Floats, constant: Floats) -> Chart:
    """Plot the distribution of the errors, but not the largest few of them."""
    shares = np.linspace(0.05, min(0.95, 1 - FEWEST_ROWS / 2 / len(rows)), 19)
    ax = new_chart("size of the error", "rows with no larger error", percent="y")
    for guess, line, colour in [(predicted, "-", BLUE), (constant, "--", GREY)]:
        errors = np.abs(rows.data.y - guess)
        sizes = np.quantile(
            errors, shares, weights=rows.data.weight, method="inverted_cdf"
        )
        ax.plot([0, *sizes], [0, *shares], line, color=colour)
    ax.set(xlim=0, ylim=(0, 1))
    ax.legend(["model", "constant"], loc="lower right")
    caption = (
        "Choose an error that you could accept, and read off the share of the rows "
        "that are predicted at least so well. The steeper the curve, the better."
    )
    return finish_chart(ax, "How large the errors are", caption)


def share_below(rows: Rows, predicted: Floats, level: float) -> Forecast:
    below = (rows.data.y <= predicted).astype(np.float64)
    names = ("At or below the prediction", "Should be")
    return Forecast(names, below, np.full(len(rows), level), percent)


def assess_numbers(rows: Rows) -> Assessment:
    outputs, constants, losses = against_constant(rows)
    loss = mean_loss(losses)
    if len(outputs) > 1:  # of a user's own loss, so we cannot know what they mean
        return Assessment(loss.finding(), [measure_table([loss])], losses)
    y, predicted, constant = rows.data.y, outputs[0], constants[0]

    def measure(name: str, meaning: str, metric: Any) -> Measure:
        of_model = metric(y, predicted, sample_weight=rows.data.weight)
        of_constant = metric(y, constant, sample_weight=rows.data.weight)
        return Measure(name, meaning, of_model, of_constant)

    absolute = f"How far a prediction is from {rows.target}, on average."
    squared = "The root of the mean squared error, in which large errors count more."
    explained = "The share of the variance that is explained. 1 is perfect."
    r2 = measure("R²", explained, metrics.r2_score)._replace(write="{:z.3f}".format)
    mae = measure("Mean absolute error", absolute, metrics.mean_absolute_error)
    rmse = measure("RMSE", squared, metrics.root_mean_squared_error)
    median = rows.model.loss_.piecewise_linear
    blocks = [
        f"In these rows {rows.target} has a mean of {number(rows.mean(y))}, and the "
        f"predictions have a mean of {number(rows.mean(predicted))}.",
        measure_table([mae, rmse, r2, loss]),
        actual_chart(rows, predicted, 0.5 if median else None),
        error_chart(rows, predicted, constant),
    ]
    # The absolute error is fair to a model of the median, and RMSE to one of the mean.
    if median:
        forecast = share_below(rows, predicted, 0.5)
        return Assessment(mae.finding(), blocks, losses, forecast)
    forecast = Forecast(("Actual mean", "Predicted mean"), y, predicted, number)
    return Assessment(rmse.finding(), blocks, losses, forecast)


def coverage_table(rows: Rows, levels: Floats, predicted: Floats) -> Table:
    y = rows.data.y
    cells = []
    for level, quantile in zip(levels, predicted):
        pinball = metrics.mean_pinball_loss(
            y, quantile, alpha=level, sample_weight=rows.data.weight
        )
        share = percent(rows.mean(y <= quantile))
        cells.append([f"{level:g}", percent(level), share, number(pinball)])
    caption = (
        "A quantile's coverage is the share of the rows whose actual value is at or "
        "below it. It should match the quantile's level."
    )
    head = ["Quantile", "Should cover", "Covers", "Pinball loss"]
    return Table("Coverage", head, cells, caption)


def coverage_chart(rows: Rows, levels: Floats, predicted: Floats) -> Chart:
    middle = predicted.mean(axis=0)
    masks = bands(middle, most=5)
    places = [rows.mean(middle, band) for band in masks]
    ax = new_chart("mean prediction of the band", "coverage", percent="y")
    for level, quantile in zip(levels, predicted):
        covered = [rows.mean(rows.data.y <= quantile, band) for band in masks]
        (line,) = ax.plot(places, covered, "o-", markersize=4)
        ax.axhline(level, color=line.get_color(), linestyle="--", linewidth=1)
    ax.set_ylim(-0.03, 1.03)
    caption = (
        "Each solid line is one quantile's coverage, from the rows with the lowest "
        "predictions to those with the highest. It should keep to its dashed line."
    )
    return finish_chart(ax, "Coverage from low to high predictions", caption)


def assess_quantiles(rows: Rows) -> Assessment:
    predicted, constant, losses = against_constant(rows)
    y = rows.data.y
    levels = np.array(rows.model.loss_.quantile_levels)
    measures = [mean_loss(losses)]
    forecast = share_below(rows, predicted[0], levels[0])
    covers = f"The {levels[0]:g} quantile"
    if len(levels) > 1:
        covers = f"The interval from the {levels[0]:g} to the {levels[-1]:g} quantile"
        widths = [rows.mean(each[-1] - each[0]) for each in (predicted, constant)]
        meaning = "From the lowest quantile to the highest. Narrower is more useful."
        measures.append(Measure("Mean width", meaning, widths[0], widths[1]))
        inside = ((predicted[0] <= y) & (y <= predicted[-1])).astype(np.float64)
        promised = np.full(len(rows), levels[-1] - levels[0])
        names = ("Inside the interval", "Should be")
        forecast = Forecast(names, inside, promised, percent)
    covered, wanted = percent(rows.mean(forecast.actual)), percent(forecast.expected[0])
    headline = Finding(
        f"{covers} covers {covered} of the rows, and should cover {wanted}.",
        note=measures[0].finding().text,
    )
    central = np.abs(levels - 0.5).argmin()
    blocks = [
        measure_table(measures),
        coverage_table(rows, levels, predicted),
        coverage_chart(rows, levels, predicted),
        actual_chart(rows, predicted[central], levels[central]),
    ]
    return Assessment(headline, blocks, losses, forecast)
