"""The learning curve (library)."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from sklearn.utils.validation import check_is_fitted


def plot_learning_curve(model: Any, ax: Axes | None = None) -> Axes:
    """Plot the mean loss after each round, and mark the last round that was kept.

    Parameters
    ----------
    model : GBDTRegressor, GBDTClassifier, GBDTRanker or GBDTSurvival
        A fitted model. If it had validation rows, their loss is shown too. If it has
        a ``scoring``, that is shown on a second axis.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default, in a new figure.

    Examples
    --------
    >>> import gbdt
    >>> model = gbdt.GBDTRegressor().fit([[1], [2], [3]], [1, 4, 9])
    >>> gbdt.plot_learning_curve(model).get_xlabel()
    'round'
    """
    check_is_fitted(model)
    if not hasattr(model, "train_score_"):
        raise TypeError(
            f"A {type(model).__name__} has no single learning curve. Pass a "
            "GBDTRegressor or a GBDTClassifier."
        )
    if np.isnan(model.train_score_).all():
        raise ValueError("A converted model has no learning curve. Ask its library.")
    ax = ax or plt.subplots()[1]
    curves = {"training": model.train_score_, "validation": model.validation_score_}
    for (name, scores), style in zip(curves.items(), ["--", "-"]):
        if len(scores):
            ax.plot(range(1, len(scores) + 1), scores, style, label=f"{name} rows")
    if (kept := model.n_estimators_) < len(model.train_score_):
        ax.axvline(kept, color="grey", ls=":", label=f"kept: {kept} rounds")
    ax.set(xlabel="round", ylabel="mean loss")
    lines = list(ax.lines)
    metric = getattr(model, "validation_metric_", [])
    if len(metric):
        name = model.scoring if isinstance(model.scoring, str) else "metric"
        right = ax.twinx()
        right.set_ylabel(name)
        right.spines.right.set_visible(True)
        rounds = range(1, len(metric) + 1)
        lines += right.plot(rounds, metric, "C2-.", label=f"validation {name}")
    ax.legend(handles=lines, loc="center right" if len(metric) else "best")
    return ax
