"""A link function in SQL (library)."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from gbdt.io.export.sql_dates import Term
from gbdt.io.export.sql_trees import chain, sql_case

Step = dict[str, str]  # the SQL for each column of a SELECT, by its name


def sql_exchange(i: int, j: int) -> str:
    """Of the scores in places i and j, give the one that belongs in place i."""
    return f"CASE WHEN s{i} {'<' if i < j else '>'} s{j} THEN s{i} ELSE s{j} END"


def sorting_steps(n: int) -> list[Step]:
    """Sort n scores. In each step, place i is paired with place ``i ^ mask``."""
    masks = []
    for k in range((n - 1).bit_length()):  # merge sorted runs of 2**k
        masks += [2 ** (k + 1) - 1, *(2**j for j in reversed(range(k)))]
    pairs = [[(i, i ^ mask) for i in range(n) if i ^ mask < n] for mask in masks]
    return [{f"s{i}": sql_exchange(i, j) for i, j in step} for step in pairs]


def unless_tiny(exponent: str, value: str) -> str:
    """Give 0 for what would be below 1e-304: to PostgreSQL, underflow is an error."""
    return f"CASE WHEN {exponent} <= -700 THEN 0 ELSE {value} END"  # NULL stays NULL


def sql_exp(x: str) -> str:
    return unless_tiny(x, f"EXP({x})")


def softmax_steps(scores: list[str]) -> list[Step]:
    """Find the largest score m0, ten at a time, and then the softmax's divisor z."""
    steps = []
    candidates = scores
    while len(candidates) > 1:
        groups = [candidates[i : i + 10] for i in range(0, len(candidates), 10)]
        steps.append({f"m{g}": sql_max(group) for g, group in enumerate(groups)})
        candidates = list(steps[-1])
    (largest,) = candidates
    divisor = chain([sql_exp(f"{score} - {largest}") for score in scores])
    return [*steps, {"m0": largest, "z": divisor}]


def sql_max(names: list[str]) -> str:
    """SQLite calls this MAX and the others GREATEST, but all know CASE."""
    branches = []
    for i, name in enumerate(names):
        is_largest = [f"{name} >= {later}" for later in names[i + 1 :]]
        branches.append((is_largest, name))
    return sql_case(branches)


Terms = NDArray[np.object_]  # a Term for each output; operators act on each


def as_terms(expressions: Iterable[str]) -> Terms:
    return np.array([Term(sql) for sql in expressions], dtype=object)


def score_names(outputs: int) -> list[str]:
    return [f"s{output}" for output in range(outputs)]


@dataclass
class SqlLinkEngine:
    """Writes a link's formula, and gathers the steps that must come before it."""

    steps: list[Step] = field(default_factory=list)

    def exp(self, raw: Terms) -> Terms:
        return as_terms(sql_exp(x.sql) for x in raw)

    def logistic(self, raw: Terms) -> Terms:
        return as_terms(
            unless_tiny(x.sql, f"1 / (1 + {sql_exp((-x).sql)})") for x in raw
        )

    def softmax(self, raw: Terms) -> Terms:
        scores = self.store(raw)
        self.steps += softmax_steps(scores)
        return as_terms(sql_exp(f"{score} - m0") + " / z" for score in scores)

    def sort(self, raw: Terms) -> Terms:
        scores = self.store(raw)
        self.steps += sorting_steps(len(scores))
        return as_terms(scores)

    def store(self, raw: Terms) -> list[str]:
        """Make these the scores s0, s1, ..., unless they are so already."""
        scores = score_names(len(raw))
        expressions = [x.sql for x in raw]
        if expressions != scores:
            self.steps.append(dict(zip(scores, expressions)))
        return scores
