"""How good a classifier is (library)."""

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
    GREY,
    Cell,
    Chart,
    Table,
    finish_chart,
    new_chart,
)
from gbdt.inspection.report.rows import FEWEST_ROWS, Rows, bands
from gbdt.inspection.report.wording import quoted, second_class
from gbdt.inspection.units import percent
from gbdt.tree import Bools, Floats


def roc_chart(
    truth: Bools, chance: Floats, weight: Floats, labels: list[str], caption: str
) -> Chart:
    false, true, _ = metrics.roc_curve(truth, chance, sample_weight=weight)
    grid = np.linspace(0, 1, 101)  # the curve itself has a step for each row
    ax = new_chart(labels[0], labels[1], percent="xy")
    ax.plot([0, *grid], [0, *np.interp(grid, false, true)], label="model")
    ax.plot([0, 1], [0, 1], "--", color=GREY, linewidth=1, label="chance")
    ax.legend(loc="lower right")
    return finish_chart(ax, "ROC curve", caption)


def calibration_chart(rows: Rows, truth: Bools, chance: Floats, what: str) -> Chart:
    points = [(rows.mean(chance, b), rows.mean(truth, b)) for b in bands(chance)]
    ends = [np.min(points), np.max(points)]
    ax = new_chart("predicted probability", "how often it came true", "xy")
    ax.plot(ends, ends, "--", color=GREY, linewidth=1)
    ax.plot(*np.transpose(points), "o-", markersize=4)
    caption = (
        f"Each dot is a band of rows with a similar probability of {what}. On the "
        "dashed line, a probability can be taken at face value. Below it, the "
        "probability is too high."
    )
    if getattr(rows.model, "class_weight", None) is not None:
        caption += " This model has class weights, which shift its probabilities."
    return finish_chart(ax, "Calibration", caption)


THRESHOLDS = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, *np.arange(1, 10) / 10, 0.95, 0.99]


def threshold_table(rows: Rows, truth: Bools, chance: Floats, label: str) -> Table:
    """List round thresholds, but none that differs from another by only a few rows."""
    cells = []
    taken = [len(rows), 0]  # the numbers of flagged rows to keep away from
    for threshold in sorted(THRESHOLDS, key=lambda each: abs(each - 0.5)):
        flagged = chance >= threshold
        apart = np.abs(flagged.sum() - np.array(taken)).min()
        if apart >= max(FEWEST_ROWS, len(rows) / 200):
            taken.append(flagged.sum())
            precision = rows.mean(truth, among=flagged)
            recall = rows.mean(flagged, among=truth)
            false_alarms = rows.mean(flagged, among=~truth)
            shares = [rows.mean(flagged), precision, recall, false_alarms]
            cells.append((threshold, [f"{100 * threshold:g}%", *map(percent, shares)]))
    head = ["Threshold", "Flagged", "Precision", "Recall", "False alarms"]
    caption = (
        f"A row is flagged if its probability of being {label} is at least the "
        f"threshold. Precision is the share of the flagged rows that are {label}, and "
        f"recall the share of the {label} rows that are flagged. False alarms are the "
        "share of the other rows that are flagged."
    )
    in_order = [row for _, row in sorted(cells)]
    return Table("Choosing a threshold", head, in_order, caption)


def accuracy(rows: Rows, model: Floats, constant: Floats) -> Measure:
    meaning = "The share of rows whose likeliest class is the actual one."
    of_model = rows.mean(model.argmax(axis=0) == rows.data.y)
    of_constant = rows.mean(constant.argmax(axis=0) == rows.data.y)
    return Measure("Accuracy", meaning, of_model, of_constant, percent)


def assess_two_classes(rows: Rows) -> Assessment:
    outputs, constants, losses = against_constant(rows)
    chance = outputs[-1].clip(0, 1)  # of the second class
    constant = constants[-1].clip(0, 1)
    truth = rows.data.y == 1
    label = second_class(rows.model)

    def measure(name: str, meaning: str, metric: Any) -> Measure:
        of_model = metric(truth, chance, sample_weight=rows.data.weight)
        of_constant = metric(truth, constant, sample_weight=rows.data.weight)
        return Measure(name, meaning, of_model, of_constant, "{:.3f}".format)

    pairs = [np.array([1 - each, each]) for each in (chance, constant)]
    measures = [accuracy(rows, *pairs), mean_loss(losses)]
    blocks: list[Any] = [calibration_chart(rows, truth, chance, f"being {label}")]
    if truth.any() and not truth.all():
        auc = f"How often a {label} row gets a higher probability than another row."
        precision = "The mean precision over all levels of recall. Higher is better."
        measures = [
            measure("AUC", auc, metrics.roc_auc_score),
            measure("Average precision", precision, metrics.average_precision_score),
            *measures,
        ]
        caption = (
            f"As the threshold falls, the model finds more of the {label} rows, and "
            "flags more of the others too. The nearer the top left corner, the better."
        )
        axes = ["false alarms", "recall"]
        blocks.insert(0, roc_chart(truth, chance, rows.data.weight, axes, caption))
        blocks.append(threshold_table(rows, truth, chance, label))
    opening = f"Of these rows, {percent(rows.mean(truth))} are {label}."
    names = (f"Actually {label}", f"Predicted {label}")
    forecast = Forecast(names, truth.astype(np.float64), chance, percent)
    blocks = [opening, measure_table(measures), *blocks]
    return Assessment(measures[0].finding(), blocks, losses, forecast)


MOST_CLASSES = 40


def class_table(rows: Rows, guess: Any) -> Table:
    """Give the commonest classes a line each."""
    y, classes = rows.data.y.astype(np.int64), rows.model.classes_
    counts = np.bincount(y)
    cells = []
    for code in np.argsort(-counts, kind="stable")[:MOST_CLASSES]:
        if counts[code] < FEWEST_ROWS:
            break
        own, chosen = y == code, guess == code
        mistakes = np.bincount(guess[own & ~chosen], minlength=1)
        note = f"Most often mistaken for {quoted(classes[mistakes.argmax()])}"
        name = Cell(str(classes[code]), note if mistakes.max() >= FEWEST_ROWS else "")
        recall = percent(rows.mean(chosen, among=own))
        precision = "–"
        if chosen.sum() >= FEWEST_ROWS:
            precision = percent(rows.mean(own, among=chosen))
        cells.append((name, f"{counts[code]:,}", recall, precision))
    caption = (
        "Recall is the share of a class's rows that the model labels so. Precision is "
        "the share of the rows labelled so that belong to the class. The table has "
        f"{len(cells)} of the {len(classes):,} classes, the commonest first."
    )
    head = ["Class", "Rows", "Recall", "Precision"]
    return Table("Class by class", head, cells, caption)


def pooled_roc_chart(rows: Rows, chances: Floats) -> Chart:
    """Draw one ROC curve, in which every pair of a row and a class is a case."""
    sample = rows.sample(1 + 500_000 // len(chances))
    truth = np.arange(len(chances))[:, None] == rows.data.y[sample]
    weight = np.tile(rows.data.weight[sample], len(chances))
    caption = (
        "A threshold on the probabilities offers some classes for each row. The nearer "
        "the top left corner, the more often the true class is offered without wrong "
        f"ones. From {rows.about_sample(len(sample))}."
    )
    axes = ["wrong classes offered", "true classes offered"]
    return roc_chart(truth.ravel(), chances[:, sample].ravel(), weight, axes, caption)


def assess_many_classes(rows: Rows) -> Assessment:
    chances, constant, losses = against_constant(rows)
    guess, confidence = chances.argmax(axis=0), chances.max(axis=0)
    right = guess == rows.data.y
    measures = [accuracy(rows, chances, constant), mean_loss(losses)]
    blocks = [
        measure_table(measures),
        pooled_roc_chart(rows, chances),
        calibration_chart(rows, right, confidence, "their likeliest class"),
        class_table(rows, guess),
    ]
    names = ("Actual accuracy", "Accuracy it expects")
    forecast = Forecast(names, right.astype(np.float64), confidence, percent)
    return Assessment(measures[0].finding(), blocks, losses, forecast)
