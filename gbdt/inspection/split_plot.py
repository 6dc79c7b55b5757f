"""The small plot of the rows that reach one question (library)."""

from typing import NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator

from gbdt.data.column_schema import Column
from gbdt.data.columns import DAY, format_threshold
from gbdt.inspection.canvas import INK, Box, Canvas, text_width
from gbdt.inspection.plots import DOWN, UP, brief
from gbdt.printing import shortest
from gbdt.tree import Bools, Floats

SECOND, MINUTE = 1_000_000, 60_000_000  # in microseconds


class Part(NamedTuple):
    """Rows that stand side by side in a plot, in order, and the room that they get."""

    yes: bool
    x: Floats
    residual: Floats
    weight: Floats
    start: float  # these two are fractions of the plot's width
    end: float

    def place(self, rank: Floats) -> Floats:
        """Turn ranks among these rows into fractions of the plot's width."""
        return self.start + (self.end - self.start) * rank / len(self.x)


def line_up(x: Floats, residual: Floats, weight: Floats, yes: Bools) -> list[Part]:
    """Put "yes" on the left and "no" on the right, with missing values at an end."""
    shuffled = np.random.default_rng(0).permutation(len(x))
    order = shuffled[np.argsort(x[shuffled], kind="stable")]
    missing = np.isnan(x)
    masks = [yes & missing, yes & ~missing, ~yes & ~missing, ~yes & missing]
    members = [order[mask[order]] for mask in masks if mask.any()]
    min_widths = [0.12 if missing[rows[0]] else 0.22 for rows in members]
    widths = np.maximum([len(rows) / len(x) for rows in members], min_widths)
    edges = np.r_[0, np.cumsum(widths)] / widths.sum()
    return [
        Part(bool(yes[rows[0]]), x[rows], residual[rows], weight[rows], start, end)
        for rows, start, end in zip(members, edges, edges[1:])
    ]


def rows_per_dot(rows: int) -> int:
    return max(1, int(rows**0.5 / 3), round(rows / 200))


def dots_of(part: Part, per_dot: int) -> tuple[Floats, Floats]:
    """Return the place and the mean residual of each run of about `per_dot` rows."""
    count = max(1, round(len(part.x) / per_dot))
    dot = np.arange(len(part.x)) * count // len(part.x)
    totals = np.bincount(dot, part.weight * part.residual)
    places = part.place((np.arange(count) + 0.5) * len(part.x) / count)
    return places, totals / np.bincount(dot, part.weight)


def value_text(column: Column, value: float, slack: float) -> str:
    """Write a feature's value in the terms of the user's table, to within `slack`."""
    if np.isnan(value):
        return "missing"
    if column.kind == "category":
        listed = value < len(column.levels)
        return brief(str(column.levels[int(value)]), 14) if listed else "(rare)"
    if column.kind == "number" or np.isinf(value):
        return shortest(value, slack if np.isfinite(value) else 0)
    if column.zone:
        value = float(column.zone.local_time(np.array(value)))
    for unit in (DAY, MINUTE, SECOND):
        if unit <= 10 * slack:
            return format_threshold(column.kind, value, unit)
    return format_threshold(column.kind, value, column.resolution)


def axis_labels(
    parts: list[Part], column: Column, threshold: float
) -> list[tuple[float, str]]:
    """Propose labels and their places, the most wanted first."""
    x = np.concatenate([part.x for part in parts])
    finite = x[np.isfinite(x)] if np.isfinite(x).any() else np.zeros(1)
    slack = float(np.ptp(np.quantile(finite, [0.1, 0.9]))) / 100
    labels = []
    for part in parts:
        values, firsts, counts = np.unique(
            part.x, return_index=True, return_counts=True
        )
        ranks = firsts + counts / 2
        priorities = (part.end - part.start) * counts / len(part.x)
        if column.kind != "category" and len(values) > 6:
            ticks = max(1, int(5 * (part.end - part.start)))
            ranks = (np.arange(ticks) + 0.5) * len(part.x) / ticks
            values = part.x[ranks.astype(int)]
            priorities = np.abs(part.place(ranks) - 0.5) / 10  # the outer ticks first
        places = part.place(ranks)
        for value, place, priority in zip(values.tolist(), places, priorities):
            # Rounding must not take a label to the other side of the cut.
            allowed = float(np.fmin(slack, abs(value - threshold) / 2))
            labels.append((priority, float(place), value_text(column, value, allowed)))
    return [(place, text) for _, place, text in sorted(labels, reverse=True)]


def write_labels(
    canvas: Canvas, box: Box, labels: list[tuple[float, str]], lines: int
) -> None:
    """Write each label under its tick, on the first line that has room for it."""
    taken: list[list[tuple[float, float]]] = [[] for _ in range(lines)]
    canvas.pen("#999999", 0.5)
    for place, text in labels:
        tick = box.left + place * (box.right - box.left)
        half = text_width(text, 8) / 2
        x = min(max(tick, box.left - 20 + half), box.right + 10 - half)
        for line, others in enumerate(taken):
            if all(abs(x - other) > half + reach + 3 for other, reach in others):
                others.append((x, half))
                canvas.line(tick, box.bottom, tick, box.bottom - 3)
                canvas.write(x, box.bottom - 8 - 9 * line, text)
                break


def plot_split(canvas: Canvas, box: Box, parts: list[Part], per_dot: int) -> None:
    """Draw the dots, the mean of each side, the cut and the scale of the residuals."""
    dots = [dots_of(part, per_dot) for part in parts]
    heights = np.concatenate([[0], *(means for _, means in dots)])
    span = float(np.ptp(heights)) or 1.0
    low, high = heights.min() - 0.08 * span, heights.max() + 0.08 * span

    def x_of(place: float) -> float:
        return box.left + place * (box.right - box.left)

    def y_of(residual: float) -> float:
        share = float((residual - low) / (high - low))
        return box.bottom + share * (box.top - box.bottom)

    for part in parts:
        canvas.pen("#e4e4e4" if np.isnan(part.x[0]) else "#f5f5f5", 0)
        canvas.fill(box._replace(left=x_of(part.start), right=x_of(part.end)))
    for tick in MaxNLocator(3, steps=[1, 2, 5, 10]).tick_values(low, high):
        if low <= tick <= high:
            canvas.pen("#999999" if tick == 0 else "#ffffff", 0.7)
            canvas.line(box.left, y_of(tick), box.right, y_of(tick))
            text = tick_text(float(tick))
            canvas.write(box.left - 3 - text_width(text, 8) / 2, y_of(tick), text)

    cut = max((part.end for part in parts if part.yes), default=0.0)
    for yes, start, end in [(True, 0.0, cut), (False, cut, 1.0)]:
        side = [k for k, part in enumerate(parts) if part.yes == yes]
        if not side:
            continue
        total = sum(parts[k].weight @ parts[k].residual for k in side)
        mean = float(total / sum(parts[k].weight.sum() for k in side))
        colour = UP if mean > 0 else DOWN
        canvas.pen(colour + "80", 0)  # half transparent
        for k in side:
            for place, height in zip(*dots[k]):
                canvas.dot(x_of(place), y_of(height), 1.7)
        canvas.pen(colour, 2)
        canvas.line(x_of(start), y_of(mean), x_of(end), y_of(mean))
        word, shift = ("yes", -11) if yes else ("no", 9)
        canvas.write(x_of(cut) + shift, box.top + 6, word, fontcolor=INK)
    canvas.pen(INK, 1, "dashed")
    canvas.line(x_of(cut), box.bottom, x_of(cut), box.top + 10)


def tick_text(tick: float) -> str:
    """Write a round number in a few characters: +20,000 as +20k."""
    if tick == 0:
        return "0"
    for unit, letter in [(1e6, "M"), (1e3, "k")]:
        if unit <= abs(tick) < 1000 * unit:
            return f"{tick / unit:+.3g}{letter}"
    return f"{tick:+.3g}"
