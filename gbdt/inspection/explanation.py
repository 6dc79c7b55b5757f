"""Each feature's part in each row's score (library)."""

from dataclasses import dataclass, replace
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from gbdt.data.columns import as_labels
from gbdt.data.schema import Schema, match_columns
from gbdt.data.table import Table, dense, read_table
from gbdt.inspection.plots import brief, cell_text, largest, swarms, waterfall
from gbdt.inspection.tree_shap import shapley_values
from gbdt.inspection.units import Units, factor_text, units_of
from gbdt.printing import check_fitted, check_index, score_name
from gbdt.tree import Floats, Ints


def new_axes(lines: int, names: list[str]) -> Axes:
    """Make a figure with room for so many lines, and for the longest name."""
    width = max(7.2, 4.6 + 0.08 * max(map(len, names)))
    height = max(3, 0.8 + 0.3 * lines)
    return plt.subplots(figsize=(width, height), layout="constrained")[1]


@dataclass(eq=False, repr=False)
class Explanation:
    """What `explain` returns: the Shapley values of some rows, and plots of them.

    ``explanation[rows]`` is the explanation of some of its rows, given as a position,
    a slice, a list of positions or a mask.

    Attributes
    ----------
    values : ndarray of shape (rows, features) or (rows, features, outputs)
        Each feature's part in the raw score. There is a last axis only for three or
        more classes, or for several quantiles.
    base_values : ndarray of shape (rows,) or (rows, outputs)
        The raw score when no feature is known. Only an offset makes it differ by row.
    data : ndarray of shape (rows, features)
        The rows, with levels by name, dates as text and NaN where missing. They are
        sparse if they were given so.
    feature_names, output_names : list of str
        What the second and the last axis of `values` stand for.

    Examples
    --------
    >>> import gbdt
    >>> X, y = [["Oslo"], ["Lima"], ["Oslo"], ["Lima"]], [0, 10, 0, 10]
    >>> why = gbdt.explain(gbdt.GBDTRegressor().fit(X, y), X)
    >>> [label.get_text() for label in why.plot_waterfall(1).get_yticklabels()]
    ['base value', 'x0 = Lima', 'this row']
    """

    values: Floats
    base_values: Floats
    data: NDArray[Any]
    feature_names: list[str]
    output_names: list[str]
    _numbers: Floats  # the rows again, for the colours; NaN in place of a level
    _units: Units = Units("score")
    _outcomes: Floats | None = None  # after the link, shaped (rows, outputs)
    _base_outcomes: Floats | None = None  # the same for the base, with no offset
    _offset: int | None = None  # the position of its column
    _index: Any = None  # the rows' labels, if they came from pandas

    def __repr__(self) -> str:
        return f"<Explanation with values of shape {self.values.shape}>"

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Any) -> "Explanation":
        try:
            kept = np.atleast_1d(np.arange(len(self))[rows])
        except IndexError as error:
            raise IndexError(
                f"Choose among the {len(self)} rows by position, or with a mask "
                f"({error}). For features or the frame's labels, use to_frame()."
            ) from None
        return replace(
            self,
            values=self.values[kept],
            base_values=self.base_values[kept],
            data=self.data[kept],
            _numbers=self._numbers[kept],
            _outcomes=None if self._outcomes is None else self._outcomes[kept],
            _index=kept if self._index is None else self._index[kept],
        )

    def to_frame(self, output: int | None = None) -> Any:
        """Return `values` as a pandas DataFrame, with a column for each feature.

        The rows keep the index of the frame that was explained, or their positions.

        Parameters
        ----------
        output : int, optional
            Which class or quantile, if each has a score of its own. By default all
            are given, and the columns have two levels: the output, then the feature.
        """
        import pandas as pd  # only this method needs it

        if output is None and len(self.output_names) > 1:
            frames = map(self.to_frame, range(len(self.output_names)))
            return pd.concat(frames, axis=1, keys=self.output_names)
        values = self._values_of(output or 0).copy()
        return pd.DataFrame(values, self._index, self.feature_names)

    def _values_of(self, output: int) -> Floats:
        check_index("output", output, len(self.output_names))
        return np.atleast_3d(self.values)[:, :, output]

    def _features(self) -> Ints:
        """Return the positions of all columns but the offset."""
        return np.flatnonzero(np.arange(len(self.feature_names)) != self._offset)

    def _remarks(self, row: int, output: int, base: float, steps: Floats) -> list[str]:
        """Put the base, each step and the row's score in the user's units."""
        if self._outcomes is None or self._base_outcomes is None:
            return []
        units = self._units
        outcome = float(self._outcomes[row, output])
        first = units.result(self._base_outcomes[output])
        last = units.result(outcome)
        scale = float(np.abs(steps).max())
        if not units.multiplied:  # say it only if the link changes the score
            if np.isclose(outcome, base + steps.sum(), rtol=1e-12, atol=1e-9 * scale):
                return []
            return ["", *[""] * len(steps), last]
        if len(self.output_names) > 1:  # a feature moves the other classes too
            return [first, *[""] * len(steps), last]
        effects = [units.effect(step, scale) for step in steps]
        if units.outcome == "rate" and self._offset is not None:
            # The features multiply the rate, and the offset makes a count of it.
            effects[-1] = f"exposure {factor_text(steps[-1], 1)}"
            rate = units.result(outcome / np.exp(steps[-1]))
            last = f"{rate}, {Units('prediction').result(outcome)}"
        return [first, *effects, last]

    def plot_waterfall(
        self,
        row: int = 0,
        output: int = 0,
        *,
        max_display: int = 10,
        ax: Axes | None = None,
    ) -> Axes:
        """Plot the way from the base value to one row's score, a feature at a time.

        If the score stands for a probability or a rate, the plot gives that too, and
        each bar says by what factor it multiplies the odds or the rate. With three or
        more classes there are no factors. An offset has the last bar.

        Parameters
        ----------
        row : int, default 0
            The row's position among those explained, counting from 0.
        output : int, default 0
            Which class or quantile, if each has a score of its own.
        max_display : int, default 10
            How many features to name. The others share one bar.
        ax : matplotlib.axes.Axes, optional
            Where to draw; by default, in a new figure.
        """
        if not isinstance(row, int | np.integer) or not 0 <= row < len(self.values):
            raise ValueError(
                f"There is no row {row!r} in this explanation. Give a position from 0 "
                f"to {len(self.values) - 1}, not a label of the frame's index."
            )
        values = self._values_of(output)[int(row)]
        (given,) = dense(self.data[[int(row)]])
        features = self._features()
        shown = features[largest(np.abs(values[features]), max_display)]
        names = [
            f"{brief(self.feature_names[j])} = {cell_text(given[j])}" for j in shown
        ]
        steps = values[shown]
        rest = values[np.setdiff1d(features, shown)]
        if len(rest):
            noun = "feature" if len(rest) == 1 else "features"
            names.append(f"{len(rest)} other {noun}")
            steps = np.append(steps, rest.sum())
        base = np.ravel(self.base_values[int(row)])[output]
        if self._offset is not None:
            offset = float(given[self._offset])
            names.append(f"{brief(self.feature_names[self._offset])} (offset)")
            base = base - offset
            steps = np.append(steps, offset)
        remarks = self._remarks(int(row), output, base, steps)
        ax = ax or new_axes(len(steps) + 2, names)
        waterfall(ax, base, steps, names, self.output_names[output], remarks)
        return ax

    def plot_summary(
        self, output: int = 0, *, max_display: int = 10, ax: Axes | None = None
    ) -> Axes:
        """Plot a dot for each row, for the features with the largest mean effect.

        Parameters
        ----------
        output : int, default 0
            Which class or quantile, if each has a score of its own.
        max_display : int, default 10
            How many features to show.
        ax : matplotlib.axes.Axes, optional
            Where to draw; by default, in a new figure.
        """
        values = self._values_of(output)
        features = self._features()
        shown = features[largest(np.abs(values).mean(axis=0)[features], max_display)]
        names = [brief(self.feature_names[j]) for j in shown]
        xlabel = f"effect on the {self.output_names[output]}"
        ax = ax or new_axes(len(shown), names)
        swarms(ax, values[:, shown], dense(self._numbers[:, shown]), names, xlabel)
        return ax

    def to_shap(self) -> Any:
        """Return a ``shap.Explanation``, for the plots of the package `shap`."""
        import shap  # only this method needs it: pip install shap

        data = dense(self.data).copy()
        for column in data.T:  # shap sorts a column, so text must not mix with NaN
            if any(isinstance(cell, str) for cell in column):
                # Only NaN differs from itself.
                column[:] = [str(x) if x == x else "(missing)" for x in column]
        outputs = self.output_names if self.values.ndim == 3 else None
        names = {"feature_names": self.feature_names, "output_names": outputs}
        return shap.Explanation(self.values, self.base_values, data, **names)


def as_given(schema: Schema, table: Table, matrix: Floats) -> NDArray[Any]:
    """Return the rows in the user's terms. Rare and unseen levels are read anew."""
    others = [j for j, column in enumerate(schema.columns) if column.kind != "number"]
    data = matrix.astype(object if others else np.float64)
    places = match_columns(schema, table)
    for j in others:
        levels, codes = schema.columns[j].levels, matrix[:, j]
        if not (levels and np.all(codes < len(levels))):
            labels = as_labels(table.column(places[j] if places else j))
            levels, codes = labels.distinct, labels.codes.astype(float)
        data[:, j] = np.array([*levels, np.nan], object)[codes.astype(int)]
    return data


def after_link(model: Any, raw: Floats) -> Floats:
    """Turn scores, shaped (rows, outputs), into what the model's `Units` name."""
    with np.errstate(over="ignore"):
        if model.loss_.task == "survival":
            return np.exp(raw)
        return np.asarray(model.loss_.mean(raw.T.copy())).T


def explain(model: Any, X: Any) -> Explanation:
    """Divide each row's raw score among its columns, by path-dependent TreeSHAP.

    For each row, ``base_values + values.sum(axis=1)`` is the raw score: a
    classifier's `decision_function`, the logarithm of the prediction under Poisson,
    gamma or Tweedie loss, and otherwise the prediction. For several quantiles it is
    the predictions before they are sorted. A row's offset is part of its base value.

    Without derived features, these are the exact Shapley values of the columns. With
    them, each feature's exact value is added to the column that it came from, or split
    equally between its two columns. The total is kept, but such a sum can differ from
    the Shapley value of the column taken as a whole.

    Parameters
    ----------
    model : a fitted estimator
        Its `n_jobs` sets the threads.
    X : array, sparse matrix, list of rows or data frame
        The rows to explain, in any form that `predict` takes.

    Returns
    -------
    Explanation
        The SHAP `values`, of shape (rows, features), and each row's `base_values`,
        with methods that plot them. Several outputs add a last axis to both.

    Examples
    --------
    >>> import gbdt
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [14, 16, 24, 26]
    >>> why = gbdt.explain(gbdt.GBDTRegressor().fit(X, y), [[1, 0]])
    >>> why.base_values.round(2), why.values.round(2)
    (array([20.]), array([[ 5., -1.]]))
    """
    check_fitted(model)
    schema, table = model.schema_, read_table(X)
    matrix = schema.encode(table)
    values, base = shapley_values(model.ensembles_, matrix, model.n_jobs)
    values = schema.credit_columns(values)
    matrix = matrix[:, : len(schema.columns)]  # without the derived features
    outputs = [score_name(model, output) for output in range(len(base))]
    bases = np.tile(base, (len(matrix), 1))
    if schema.offset is not None:
        bases += matrix[:, [schema.offset]]
    outcomes = after_link(model, bases + values.sum(axis=1))
    if len(outputs) == 1:
        values, bases = values[:, :, 0], bases[:, 0]
    has_levels = [column.size > 0 for column in schema.columns]
    numbers = np.where(has_levels, np.nan, matrix) if any(has_levels) else matrix.copy()
    data = as_given(schema, table, matrix)
    return Explanation(
        values,
        bases,
        data,
        schema.names,
        outputs,
        numbers,
        _units=units_of(model.loss_),
        _outcomes=outcomes,
        _base_outcomes=after_link(model, np.array([base]))[0],
        _offset=schema.offset,
        _index=X.index if hasattr(X, "iloc") else None,
    )
