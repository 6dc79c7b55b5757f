"""The mean prediction as one column moves (library)."""

from dataclasses import dataclass, field
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from gbdt.data.names import resolve_feature
from gbdt.data.schema import Column
from gbdt.data.table import dense, read_table
from gbdt.data.targets import check_alignment, compare_index, read_weights
from gbdt.inspection.dependence_plots import (
    MOST_LEVELS,
    MOST_OUTPUTS,
    add_legend,
    draw_curves,
    draw_levels,
)
from gbdt.inspection.grids import (
    additive_cuts,
    decode_values,
    encode_values,
    level_grid,
    number_grid,
    step_grid,
)
from gbdt.inspection.plots import AS_TEXT, brief
from gbdt.inspection.probing import Probe, prediction_names, with_column
from gbdt.printing import check_fitted
from gbdt.tree import Floats


@dataclass(eq=False, repr=False)
class PartialDependence:
    """What `partial_dependence` returns: a mean prediction for each value of a column.

    Attributes
    ----------
    values : ndarray
        The column's values: numbers, levels, dates or durations. A missing value
        comes last, as NaN, NaT or None.
    average : ndarray of shape (values,) or (values, outputs)
        The mean prediction at each. For two classes it is the probability of the
        second. Three or more classes, or several quantiles, have a column each.
    effect : ndarray or None
        If the model is additive in this column, what each value adds to the raw
        score of any row, with a mean of 0 over the rows. Otherwise None.

    Examples
    --------
    >>> import gbdt
    >>> X, y = [[20], [30], [40], [50]], [0, 0, 8, 8]
    >>> model = gbdt.GBDTRegressor(n_estimators=1, learning_rate=1).fit(X, y)
    >>> gbdt.partial_dependence(model, X, 0).effect
    array([-4.,  4.])
    """

    average: Floats
    _column: Column
    _grid: Floats  # the values, as the trees read them
    _seen: Floats  # the column itself, likewise
    _names: tuple[str, list[str]]  # of the prediction, and of its outputs
    effect: Floats | None = None
    _cuts: Floats = field(default_factory=lambda: np.empty(0))  # between the steps

    @property
    def values(self) -> NDArray[Any]:
        return decode_values(self._column, self._grid)

    def __repr__(self) -> str:
        return (
            f"<PartialDependence on {self._column.name!r} at {len(self._grid)} values>"
        )

    def to_frame(self) -> Any:
        """Return a data frame of pandas, with a row for each value.

        If the model is additive in the column, the frame also has the ``effect``. For
        a number or a time it then gives the interval in which that effect holds, from
        ``above`` (excluded) to ``up_to`` (included).
        """
        import pandas as pd  # only this method needs it

        table: dict[str, Any] = {}
        if len(self._cuts):
            bounds = np.r_[-np.inf, self._cuts, np.inf]
            for name, ends in [("above", bounds[:-1]), ("up_to", bounds[1:])]:
                ends = np.append(ends, np.nan)[: len(self._grid)]  # NaN for "missing"
                table[name] = decode_values(self._column, ends)
        for name, numbers in [("average", self.average), ("effect", self.effect)]:
            if numbers is None:
                continue
            if numbers.ndim == 1:
                table[name] = numbers
            else:
                outputs = self._names[1] or range(numbers.shape[1])
                table |= {f"{name} {each}": x for each, x in zip(outputs, numbers.T)}
        return pd.DataFrame(table, pd.Index(self.values, name=self._column.name))

    def plot(self, ax: Axes | None = None) -> Axes:
        """Plot a curve, or a dot for each of a category's twelve commonest levels.

        Of many classes or quantiles, the five that move most are shown.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw; by default, in a new figure.
        """
        ax = ax or plt.subplots(layout="constrained")[1]
        column = self._column
        quantity, outputs = self._names
        averages = self.average.reshape(len(self._grid), -1)
        moving = np.argsort(-np.ptp(averages, axis=0), kind="stable")
        shown = np.sort(moving[:MOST_OUTPUTS])
        averages = averages[:, shown]
        label = f"mean {brief(quantity, 36)}"
        if column.kind == "category":
            same = [np.isclose(self._seen, x, 0, equal_nan=True) for x in self._grid]
            rows = np.argsort(-np.sum(same, axis=1), kind="stable")[:MOST_LEVELS]
            if column.ordered:
                rows = np.sort(rows)
            else:
                rows = rows[np.argsort(-averages[rows, 0])]
            lines = draw_levels(ax, column.name, [*self.values[rows]], averages[rows])
            ax.set_xlabel(label, **AS_TEXT)
        else:
            lines = draw_curves(ax, column, self._grid, averages, self._cuts)
            ax.set_ylabel(label, **AS_TEXT)
        if outputs:
            add_legend(ax, lines, [outputs[output] for output in shown])
        return ax


GRID_SIZE = 50


def choose_grid(column: Column, seen: Floats, cuts: Floats | None) -> Floats:
    """Choose the values to try.

    `cuts` is None unless the model is additive in the column. If it is additive, the
    values must cover every case: each step, or each level and then any other level.
    """
    if column.kind == "category":
        grid = level_grid(column, seen)
        if cuts is not None and column.other:
            grid = np.append(grid, len(column.levels))
    elif cuts is not None and len(cuts):
        grid = step_grid(seen, cuts)
    else:
        grid = number_grid(seen, GRID_SIZE)
    if column.kind in ("date", "duration"):
        grid = np.floor(grid)  # `values` has nothing finer than a microsecond
    missing = column.gaps or np.isnan(seen).any() or not len(grid)
    return np.append(grid, np.nan) if missing else grid


def additive_effect(
    probe: Probe, rows: Floats, weight: Floats, position: int, grid: Floats
) -> Floats:
    """Return what each value adds to the raw score, with a mean of 0 over the rows."""
    # The differences between values are the same in every row, so one row shows them.
    copies = rows[np.zeros(len(grid), np.int64)]
    at_grid = probe.raw(with_column(copies, position, grid))
    first = with_column(rows, position, grid[0])
    above_first = np.average(probe.raw(rows) - probe.raw(first), axis=0, weights=weight)
    return np.asarray(at_grid - at_grid[0] - above_first)


def partial_dependence(
    model: Any,
    X: Any,
    column: str | int,
    *,
    values: Any = None,
    sample_weight: Any = None,
) -> PartialDependence:
    """Give every row the same value of one column, and average the predictions.

    Derived features are computed anew from each value, and each row keeps its offset.
    Every row of X is predicted once for each value, so for speed pass a sample.

    Parameters
    ----------
    model : a fitted estimator
        Its `n_jobs` sets the threads.
    X : array, sparse matrix, list of rows or data frame
        The rows to average over, in any form that `predict` takes.
    column : str or int
        The name or the position of one of the model's columns.
    values : list, optional
        The values to try. The default is up to 50 of the column's own values, or for a
        category its levels (at most the 255 commonest in X). A missing value is added
        if X or the training rows had one. If the trees that ask about the column ask
        about nothing else, there is a value for each step of its exact shape.
    sample_weight : array or series, optional
        The weight of each row in the mean.

    Returns
    -------
    PartialDependence
        The `values` and the `average` at each, with methods for a plot and a table.

    Examples
    --------
    >>> import gbdt
    >>> X, y = [["Oslo", 1], ["Lima", 1], ["Oslo", 2], ["Lima", 2]], [14, 24, 16, 26]
    >>> found = gbdt.partial_dependence(gbdt.GBDTRegressor().fit(X, y), X, 0)
    >>> found.values.tolist(), found.average.round(2)
    (['Lima', 'Oslo'], array([25., 15.]))
    """
    check_fitted(model)
    schema = model.schema_.source
    table = read_table(X)
    position = resolve_feature(schema.names, column, "The argument `column`")
    check_alignment(compare_index(X, sample_weight=sample_weight))
    weight = read_weights(sample_weight, "sample_weight", len(table.data))
    if not weight.all():
        table.keep = weight > 0
    rows = schema.encode(table)
    weight = weight[weight > 0] if len(weight) else np.ones(len(rows))
    chosen = schema.columns[position]
    probe = Probe(model)
    seen = dense(rows[:, [position]])[:, 0].astype(np.float64)

    cuts = additive_cuts(model, position)
    if values is None:
        grid = choose_grid(chosen, seen, cuts)
    else:
        grid = encode_values(chosen, values)
    average = probe.averages(rows, weight, position, grid)
    found = PartialDependence(average, chosen, grid, seen, prediction_names(model))
    if cuts is not None:
        found.effect = additive_effect(probe, rows, weight, position, grid)
        found._cuts = cuts if values is None else np.empty(0)
    return found
