"""Sums, differences, products and ratios of two numbers (library)."""

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from gbdt.data.schema import Column
from gbdt.features.base import DerivedFeature, Engine, Training, finite_numbers
from gbdt.printing import shortest
from gbdt.tree import Floats

ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
}


def spread_ratio(pair: Floats) -> float:
    """Return the first column's standard deviation over the second's, to two digits."""
    complete = pair[np.isfinite(pair).all(axis=1)].astype(np.float64)
    if not len(complete):
        return np.nan
    with np.errstate(all="ignore"):
        first, second = complete.std(axis=0)
        return float(f"{first / second:.2g}")


@dataclass(frozen=True, eq=False)
class Arithmetic(DerivedFeature):
    """One number combined with a multiple of another, as in a - 50 * b."""

    factor: float = 1.0

    kind = "arithmetic"
    operations = tuple(ARITHMETIC)
    source_kind = "number"
    source_count = 2
    columns_screened = 6
    proposals_kept = 8

    @classmethod
    def propose(cls, training: Training, sources: tuple[int, ...]) -> list[list[Self]]:
        """Propose the four operations, and + and - with both at the same spread."""
        assert training.sample
        a, b = (training.schema.names[j] for j in sources)
        features = [cls(f"{a} {sign} {b}", sign, sources) for sign in ARITHMETIC]
        factor = spread_ratio(training.sample.X[:, sources])
        if 0 < factor < 0.7 or 1.4 < factor < np.inf:
            for sign in "+-":
                name = f"{a} {sign} {shortest(factor)} * {b}"
                features.append(cls(name, sign, sources, factor))
        return [[feature] for feature in features]

    def formula(self, engine: Engine, *sources: Any) -> Any:
        a, b = sources
        return ARITHMETIC[self.operation](a, b * self.factor)

    def column(self, columns: list[Column]) -> Column:
        column = super().column(columns)
        return replace(column, gaps=column.gaps or self.operation == "/")

    def to_record(self) -> dict[str, Any]:
        return super().to_record() | {"factor": self.factor}

    @classmethod
    def from_record(cls, record: Mapping[str, Any], columns: list[Column]) -> Self:
        (factor,) = finite_numbers([record.get("factor")], "factor").tolist()
        return replace(super().from_record(record, columns), factor=factor)
