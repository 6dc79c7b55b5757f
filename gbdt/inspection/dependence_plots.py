"""Draw a partial dependence, as curves or as a dot for each level (library)."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from numpy.typing import NDArray

from gbdt.data.columns import DAY
from gbdt.data.schema import Column
from gbdt.inspection.plots import AS_TEXT, brief
from gbdt.tree import Floats

MOST_OUTPUTS, MOST_LEVELS = 5, 12  # more would not be legible
DURATIONS = {"days": DAY, "hours": 3_600e6, "minutes": 60e6, "seconds": 1e6}


def lay_out_axis(ax: Axes, column: Column, places: Floats) -> NDArray[Any]:
    """Label the horizontal axis, and return the places in its units."""
    label = brief(column.name, 44)
    shown: NDArray[Any] = places
    ax.locator_params(axis="x", nbins=5)
    if column.kind == "date":
        clock = column.zone.local_time(places) if column.zone else places
        shown = clock.astype(np.int64).astype("M8[us]")
        locator = AutoDateLocator(minticks=3, maxticks=7)
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    elif column.kind == "duration":
        longest = np.abs(places).max(initial=0)
        fitting = [unit for unit, size in DURATIONS.items() if longest > 3 * size]
        unit = fitting[0] if fitting else "seconds"
        shown = places / DURATIONS[unit]
        label = f"{label} ({unit})"
    ax.set_xlabel(label, **AS_TEXT)
    return shown


def draw_curves(
    ax: Axes, column: Column, grid: Floats, averages: Floats, cuts: Floats
) -> list[Any]:
    """Draw a curve for each column of `averages`: as steps, if there are cuts."""
    order = np.argsort(grid)[: np.isfinite(grid).sum()]  # NaN sorts last
    places, heights = grid[order], averages[order]
    style: dict[str, Any] = {"marker": "o", "markersize": 3}
    if len(cuts):
        places = np.r_[places[0], cuts, places[-1]]
        heights = np.r_[heights, heights[-1:]]
        style = {"drawstyle": "steps-post"}
    lines = ax.plot(lay_out_axis(ax, column, places), heights, **style)
    if np.isnan(grid).any():
        when_missing = averages[np.isnan(grid)][0]
        for line, height in zip(lines, when_missing):
            ax.axhline(height, color=line.get_color(), linestyle=":", linewidth=1.2)
        ax.set_title("dotted: when it is missing", loc="right", fontsize="small")
    return list(lines)


def draw_levels(ax: Axes, name: str, levels: list[Any], averages: Floats) -> list[Any]:
    """Draw a line of dots for each level, with the first level at the top."""
    labels = ["(missing)" if x is None else brief(str(x), 22) for x in levels]
    dots = ax.plot(averages, range(len(levels)), "o")
    ax.set_yticks(range(len(levels)), labels, **AS_TEXT)
    ax.set_ylim(len(levels) - 0.5, -0.5)
    ax.set_ylabel(brief(name), **AS_TEXT)
    ax.grid(axis="y", color="0.9")
    ax.locator_params(axis="x", nbins=4)
    return list(dots)


def add_legend(ax: Axes, lines: list[Any], names: list[str]) -> None:
    legend = ax.legend(lines, [brief(name, 22) for name in names], fontsize="small")
    for text in legend.get_texts():
        text.set(**AS_TEXT)
