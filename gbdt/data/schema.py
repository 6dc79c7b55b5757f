"""The columns of the training table, by which every later table is read (library)."""

from dataclasses import dataclass, fields, replace
from difflib import get_close_matches
from functools import cached_property
from typing import Any

import numpy as np

from gbdt.data.column_schema import Column as Column  # stored pickles look for it here
from gbdt.data.describing import describe_split
from gbdt.data.diagnostics import normalise
from gbdt.data.drift import check_table
from gbdt.data.encoding import encode_column
from gbdt.data.input_rules import InputRules, apply_rules
from gbdt.data.names import abbreviate
from gbdt.data.table import Table, dense, read_table, require_dense
from gbdt.tree import Floats, Tree


@dataclass
class Schema:
    """The columns of the training table, by which every later table is read."""

    columns: list[Column]
    named: bool  # did the columns come with names?
    input_rules: InputRules | None = None  # those of a converted model's library
    derived: tuple[Any, ...] = ()  # features computed from the columns (chapter 19)

    def __getstate__(self) -> dict[str, Any]:
        """Leave out of a pickle whatever is only cached."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def features(self) -> list[Column]:
        """All that a tree can ask about: the columns, then the derived features."""
        return self.columns + [each.column(self.columns) for each in self.derived]

    @cached_property
    def pooling(self) -> list[int]:
        """The positions of the columns in which some known levels share a code."""
        return [j for j, column in enumerate(self.columns) if column.pooled]

    @property
    def source(self) -> "Schema":
        """The schema that derives nothing, and gives every known level its own code."""
        return self._unpooled if self.derived or self.pooling else self

    @cached_property
    def _unpooled(self) -> "Schema":
        columns = list(self.columns)
        for j in self.pooling:
            every = columns[j].levels + columns[j].pooled
            columns[j] = replace(columns[j], levels=every, pooled=[])
        return replace(self, columns=columns, derived=())

    def pool(self, X: Floats) -> None:
        """Give the rare levels in a matrix of `source` their shared code, in place."""
        for j in self.pooling:
            X[:, j] = np.minimum(X[:, j], len(self.columns[j].levels))

    def expand(self, X: Floats) -> Floats:
        """Turn a matrix of `source` into the one that the trees read."""
        if not (self.derived or self.pooling):
            return X
        X = dense(X)
        matrix = np.empty((len(X), len(self.features)), order="F")
        matrix[:, : len(self.columns)] = X
        self.pool(matrix)
        for j, feature in enumerate(self.derived, len(self.columns)):
            matrix[:, j] = feature.compute(X)
        return matrix

    def credit_columns(self, amounts: Floats) -> Floats:
        """Turn an amount for each feature, on axis 1, into one for each column."""
        if not self.derived:
            return amounts
        own = amounts[:, : len(self.columns)].copy()
        for k, feature in enumerate(self.derived, len(self.columns)):
            for j in feature.sources:
                own[:, j] += amounts[:, k] / len(feature.sources)
        return own

    @property
    def sizes(self) -> list[int]:
        return [column.size for column in self.features]

    @cached_property
    def kinds(self) -> set[str]:
        return {column.kind for column in self.columns}

    @cached_property
    def numeric(self) -> bool:
        """Whether a matrix of numbers can be read as it is."""
        ranges = any(column.missing_range for column in self.columns)
        return self.kinds <= {"number", "empty"} and not ranges

    @cached_property
    def offset(self) -> int | None:
        """The position of the column that is added to the score, if there is one."""
        return next((j for j, each in enumerate(self.columns) if each.offset), None)

    def describe(self, tree: Tree, node: int) -> str:
        """Return the node's question, to which "yes" goes left."""
        return describe_split(self.features[tree.feature[node]], tree, node)

    def encode(self, X: Any, check: bool = True) -> Floats:
        """Return the matrix that the trees read: a level's code, or NaN if missing."""
        table = X if isinstance(X, Table) else read_table(X)
        places = match_columns(self, table)
        if self.input_rules:
            found = places or list(range(len(self.columns)))
            table = apply_rules(self.input_rules, table, found)
        plain = places is None and self.numeric
        if not plain or (matrix := table.floats()) is None:
            rows = len(table.data) if table.keep is None else int(table.keep.sum())
            matrix = np.empty((rows, len(self.columns)), order="F")
            for j, column in enumerate(self.source.columns):
                cells = table.column(places[j] if places else j)
                matrix[:, j] = encode_column(column, cells)
        elif "empty" in self.kinds:
            empty = [column.kind == "empty" for column in self.columns]
            matrix = np.where(empty, np.nan, dense(matrix))
        if self.offset is not None:
            require_dense(matrix, "offset")
            check_offset(self.columns[self.offset], matrix[:, self.offset])
        if check:
            check_table(self, table, places, matrix)
        return self.expand(matrix)


def check_offset(column: Column, values: Floats) -> None:
    if lost := np.sum(~np.isfinite(values)):
        raise ValueError(
            f"The offset {column.name!r} is missing or infinite in {lost} of "
            f"{len(values)} rows. Fill it in, or drop those rows; an exposure of 0 "
            "has no logarithm."
        )


def match_columns(schema: Schema, table: Table) -> list[int] | None:
    """Find the schema's columns in a table. None means that they are in place."""
    if schema.named and table.named and table.names != schema.names:
        places = {name: j for j, name in enumerate(table.names)}
        if schema.input_rules and schema.input_rules.underscores:
            places = {name.replace(" ", "_"): j for name, j in places.items()} | places
        if absent := [name for name in schema.names if name not in places]:
            spare = {normalise(name): name for name in places.keys() - schema.names}
            near = get_close_matches(normalise(absent[0]), spare, 1)
            cure = f"Should {spare[near[0]]!r} be renamed?" if near else "Add them."
            raise ValueError(
                f"X lacks the columns {abbreviate(absent)}, which the model was fitted "
                f"with. {cure}"
            )
        return [places[name] for name in schema.names]
    if len(table.keys) != len(schema.columns):
        raise ValueError(
            f"X has {len(table.keys)} features, but gbdt is expecting "
            f"{len(schema.columns)} features as input."
        )
    return None
