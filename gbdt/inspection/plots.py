"""Pictures of Shapley values (library)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.text import Annotation

from gbdt.printing import visible
from gbdt.tree import Floats, Ints

AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}  # "$" is a dollar
UP, DOWN, NEUTRAL = "#d55e00", "#0072b2", "#8a8a8a"


def brief(text: str, width: int = 32) -> str:
    """Fit a name on one short line. Both ends stay, as either may tell it apart."""
    text = visible(text)
    half = width // 2
    return text if len(text) <= width else f"{text[:half]}…{text[1 - half :]}"


def cell_text(cell: Any) -> str:
    if not isinstance(cell, float):
        return brief(str(cell))
    if np.isnan(cell):
        return "missing"
    return f"{cell:z.15g}" if cell.is_integer() else f"{cell:.7g}"


def amount(x: float, scale: float, sign: str = "") -> str:
    """Write a number to the precision of three digits of `scale`."""
    decimals = 2 - int(np.floor(np.log10(scale or 1)))
    if -10 < decimals < 7:
        return f"{x:{sign}z,.{max(decimals, 0)}f}"
    return f"{x:{sign}z.3g}"


def largest(sizes: Floats, count: int) -> Ints:
    """Return the positions of the `count` largest sizes, the largest first."""
    if not isinstance(count, int | np.integer) or count < 1:
        raise ValueError(f"max_display must be 1, 2, 3, ..., not {count!r}.")
    return np.argsort(-sizes, kind="stable")[:count]


def name_lines(ax: Axes, names: Sequence[str], xlabel: str) -> None:
    """Label the horizontal lines of a plot, with the first at the top."""
    ax.set_yticks(range(len(names)), names, **AS_TEXT)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.set_xlabel(xlabel, **AS_TEXT)
    ax.tick_params(axis="y", length=0)
    ax.locator_params(axis="x", nbins=6)


def make_room(ax: Axes, notes: Sequence[Annotation], low: float) -> None:
    """Choose the x axis so that each note, right of its point, ends in the frame."""
    for note in notes:
        note.set_in_layout(False)
    ax.figure.figure.draw_without_rendering()  # a subfigure cannot draw itself
    frame = ax.get_window_extent().width  # `widths`, `gap` and `room` are parts of it
    widths = np.array([note.get_window_extent().width for note in notes]) / frame
    shrink = min(1.0, 0.6 / widths.max())  # in a narrow frame, leave room for bars
    for note in notes:
        note.set_fontsize(shrink * float(note.get_fontsize()))
    gap = 14 / 72 * ax.figure.dpi / frame  # 14 points
    reaches = np.array([note.xy[0] for note in notes]) - low
    room = np.maximum(0.96 - gap - shrink * widths, 0.05)
    span = float(np.max(reaches / room)) or abs(low) or 1.0
    ax.set_xlim(low - 0.04 * span, low + 0.96 * span)


def waterfall(
    ax: Axes,
    base: float,
    steps: Floats,
    names: Sequence[str],
    xlabel: str,
    remarks: Sequence[str] = (),
) -> None:
    """Draw each step from where the last one ended, from the base to the score.

    There may be a remark for the base, for each step and for the score.
    """
    totals = base + np.concatenate([[0], np.cumsum(steps)])
    lines = np.arange(1, len(steps) + 1)
    ax.barh(lines, steps, 0.65, totals[:-1], color=np.where(steps > 0, UP, DOWN))
    joints = np.arange(len(totals))
    ax.vlines(totals, joints, joints + 1, NEUTRAL, lw=0.8)
    ax.plot(totals[[0, -1]], [0, len(totals)], "o", color=NEUTRAL)
    ends = [totals[0], *np.maximum(totals[:-1], totals[1:]), totals[-1]]
    scale = float(np.abs(steps).max())
    notes = [amount(step, scale, "+") for step in steps]
    notes = [amount(base, scale), *notes, amount(totals[-1], scale)]
    for line, remark in enumerate(remarks):
        if remark:
            notes[line] += f" ({remark})"
    beside: dict[str, Any] = {"textcoords": "offset points", "va": "center"}
    written = [
        ax.annotate(note, (end, line), (6, 0), **beside, **AS_TEXT)
        for line, (end, note) in enumerate(zip(ends, notes))
    ]
    written[-1].set_fontweight("bold")
    name_lines(ax, ["base value", *names, "this row"], xlabel)
    make_room(ax, written, totals.min())


def spread(x: Floats, low: float, high: float) -> Floats:
    """Return heights within ±0.4 that fan out the points wherever they crowd."""
    slot = np.round(100 * (x - low) / (high - low or 1))
    order = np.argsort(slot, kind="stable")
    place = np.empty(len(x))
    place[order] = np.arange(len(x)) - np.searchsorted(slot[order], slot[order])
    heights = np.ceil(place / 2) * (-1) ** place  # 0, -1, 1, -2, 2, ...
    return np.asarray(0.4 * heights / max(np.abs(heights).max(), 4))


def rank_colours(x: Floats) -> Floats:
    """Place each number between 0 and 1 by its rank, so that no outlier matters."""
    known = np.sort(x[~np.isnan(x)])
    rank = (np.searchsorted(known, x, "left") + np.searchsorted(known, x, "right")) / 2
    return np.where(np.isnan(x), np.nan, rank / max(len(known), 1))


def swarms(
    ax: Axes, values: Floats, numbers: Floats, names: Sequence[str], xlabel: str
) -> None:
    """Draw a line of dots for each column of `values`, coloured by `numbers`."""
    shades = LinearSegmentedColormap.from_list("", [DOWN, "#e3d5e8", UP])
    style: dict[str, Any] = {"s": 9, "linewidths": 0, "rasterized": True}
    style |= {"cmap": shades.with_extremes(bad=NEUTRAL), "vmin": 0, "vmax": 1}
    low, high = values.min(), values.max()
    for line, (x, number) in enumerate(zip(values.T, numbers.T)):
        y = line + spread(x, low, high)
        dots = ax.scatter(x, y, c=rank_colours(number), plotnonfinite=True, **style)
    ax.axvline(0, color=NEUTRAL, lw=0.8, zorder=0)
    bar = ax.figure.colorbar(dots, ax=ax, aspect=40)
    bar.set_ticks([0, 1], labels=["low", "high"])
    bar.set_label("feature's value (grey: a category, or missing)")
    name_lines(ax, names, xlabel)
