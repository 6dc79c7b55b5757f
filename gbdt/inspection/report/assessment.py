"""What every task says of a model's quality, and the constant beside it (library)."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gbdt.data.dataset import Task
from gbdt.estimators.starts import sample_starts
from gbdt.inspection.report.parts import Cell, Finding, Table
from gbdt.inspection.report.rows import Rows
from gbdt.inspection.report.wording import number
from gbdt.tree import Floats


class Losses(NamedTuple):
    """Each row's loss under the model and under the constant."""

    name: str
    model: Floats
    constant: Floats
    weight: Floats


class Forecast(NamedTuple):
    """Two amounts for each row, whose means agree wherever the model is unbiased."""

    names: tuple[str, str]
    actual: Floats
    expected: Floats
    write: Callable[[float], str]


@dataclass
class Assessment:
    """How good a model is. The search for weak segments needs the last two fields."""

    headline: Finding
    blocks: list[Any]
    losses: Losses
    forecast: Forecast | None = None


def loss_name(loss: Any) -> str:
    """Put spaces into the name of the loss's class, as in "Squared Error"."""
    return re.sub("(?<=[a-z])(?=[A-Z])", " ", type(loss).__name__)


def against_constant(rows: Rows) -> tuple[Floats, Floats, Losses]:
    """Return the predictions of the model and of the best constant, and their losses.

    The predictions are shaped (outputs, rows). The constant keeps each row's offset.
    """
    model, data = rows.model, rows.data
    model.loss_.check_targets(data.y.min(), data.y.max())
    task = Task(model.schema_, model.loss_, getattr(model, "classes_", None))
    starts = np.array(sample_starts(task, data))[:, None]
    constant = data.plus_offset(np.repeat(starts, len(rows), axis=1))
    loss = model.loss_.bind(data).at(data.y, constant, data.weight)

    def row_losses(raw: Floats) -> Floats:
        return np.asarray(np.atleast_2d(loss.value(data.y, raw)).sum(axis=0))

    name = f"the model's own loss ({loss_name(loss)})"
    losses = Losses(name, row_losses(rows.raw), row_losses(constant), data.weight)
    return loss.mean(rows.raw.copy()), loss.mean(constant), losses


class Measure(NamedTuple):
    """One measure of quality, for the model and for the constant."""

    name: str
    meaning: str
    model: float
    constant: float
    write: Callable[[float], str] = number

    def finding(self) -> Finding:
        model, constant = self.write(self.model), self.write(self.constant)
        text = f"{self.name} is {model}, against {constant} for a constant guess."
        return Finding(text, note=self.meaning)


def mean_loss(losses: Losses) -> Measure:
    means = np.average([losses.model, losses.constant], axis=1, weights=losses.weight)
    return Measure("Mean loss", f"By {losses.name}. Lower is better.", *means)


def measure_table(measures: list[Measure], caption: str = "") -> Table:
    cells: list[list[str | Cell]] = []
    for each in measures:
        name = Cell(each.name, note=each.meaning)
        cells.append([name, each.write(each.model), each.write(each.constant)])
    caption = caption or (
        "The constant gives every row the same score, the best one for these rows. A "
        "model is useful only so far as it does better."
    )
    return Table("Beside a constant", ["Measure", "Model", "Constant"], cells, caption)
