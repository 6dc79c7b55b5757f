"""Ask a model about rows in which one column has been changed (library)."""

from copy import copy
from typing import Any

import numpy as np
from scipy.sparse import csr_array, hstack, issparse

from gbdt.data.schema import Column, Schema
from gbdt.tree import Floats


def with_column(rows: Floats, position: int, values: Floats | float) -> Any:
    """Return a copy of the rows, dense or sparse, with other values in one column."""
    if issparse(rows):
        column = csr_array(np.broadcast_to(values, rows.shape[0])[:, None])
        table = csr_array(rows)  # hstack may walk row by row through what has a length
        return hstack([table[:, :position], column, table[:, position + 1 :]], "csr")
    changed = rows.astype(np.float64, order="F")
    changed[:, position] = values
    return changed


class Probe:
    """A model's answers for rows that its ``schema_.source`` has already encoded."""

    def __init__(self, model: Any) -> None:
        self.schema = model.schema_
        numbers = [
            Column(feature.name, "number", gaps=True, offset=feature.offset)
            for feature in self.schema.features
        ]
        self.twin = copy(model)  # with the same trees, but reading plain numbers
        self.twin.schema_ = Schema(numbers, named=False)

    def raw(self, rows: Floats) -> Floats:
        return np.asarray(self.twin.predict_raw(self.schema.expand(rows)))

    def predict(self, rows: Floats) -> Floats:
        """Return predictions or probabilities; of two classes, only the second's."""
        matrix = self.schema.expand(rows)
        if not hasattr(self.twin, "classes_"):
            return np.asarray(self.twin.predict(matrix))
        chances: Floats = self.twin.predict_proba(matrix)
        return chances[:, 1] if chances.shape[1] == 2 else chances

    def averages(
        self, rows: Floats, weight: Floats, position: int, grid: Floats
    ) -> Floats:
        """Return the mean prediction with the column set to each value of the grid."""
        answers = (self.predict(with_column(rows, position, value)) for value in grid)
        return np.array([np.average(each, axis=0, weights=weight) for each in answers])


def prediction_names(model: Any) -> tuple[str, list[str]]:
    """Say what `Probe.predict` returns, and name its columns if it has several."""
    if hasattr(model, "classes_"):
        if len(model.classes_) == 2:
            return f"probability of “{model.classes_[1]}”", []
        return "probability", [f"“{label}”" for label in model.classes_]
    if shape := model.loss_.output_shape:
        if levels := model.loss_.quantile_levels:
            return "prediction", [f"quantile {level:g}" for level in levels]
        return "prediction", [f"output {output}" for output in range(shape[0])]
    scores = {"ranking": "score", "survival": "log relative risk"}
    return scores.get(model.loss_.task, "prediction"), []
