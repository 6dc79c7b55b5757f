"""Fit a schema's derived features, and give the training rows their own (library)."""

from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gbdt.data.dataset import Dataset, Partitions
from gbdt.data.schema import Schema
from gbdt.features.base import Training


def expand_as_new(schema: Schema, rows: Partitions[Dataset]) -> Partitions[Dataset]:
    """Give these rows the features that `predict` would. This may change `rows`."""

    def expand(data: Dataset) -> Dataset:
        if schema.derived:
            return data._replace(X=schema.expand(data.X))
        schema.pool(data.X)  # in place: a matrix with levels is never the user's own
        return data

    return rows.transform(expand)


def cross_fit(training: Training) -> tuple[Schema, Partitions[Dataset]]:
    """Return the schema for new rows, and the training rows as the trees read them."""
    groups = groupby(training.schema.derived, lambda each: (type(each), each.sources))
    fits = [kind.fit(list(features), training) for (kind, _), features in groups]
    features = tuple(feature for fit in fits for feature in fit.features)
    schema = replace(training.schema, derived=features)
    if training.folding is None:
        return schema, expand_as_new(schema, training.rows)

    def expand(data: Dataset, folds: NDArray[Any], draws: NDArray[Any]) -> Dataset:
        X = np.empty((len(data.y), len(schema.features)), order="F")
        columns = X[:, : len(schema.columns)]  # a view, in which no level is pooled yet
        columns[:] = data.X
        for fit in fits:
            if fit.hide_levels:
                fit.hide_levels(columns, draws)
        made = (x for fit in fits for x in fit.training_values(columns, folds))
        for j, values in enumerate(made, len(schema.columns)):
            X[:, j] = values
        for fit in fits:
            if fit.pool_levels:
                fit.pool_levels(columns, folds)
        schema.pool(X)
        return data._replace(X=X)

    folds, draws, _ = training.folding
    return schema, training.rows.transform(expand, folds, draws)
