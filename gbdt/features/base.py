"""What every kind of derived feature must be able to do (library)."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from gbdt.data.dataset import Dataset, Partitions
from gbdt.data.schema import Column, Schema
from gbdt.data.zones import Zone
from gbdt.features.folds import Folding
from gbdt.features.statistics import level_keys, look_up
from gbdt.features.targets import Targets
from gbdt.tree import Floats


class Engine(Protocol):
    """What a formula needs beyond Python's operators, in NumPy, SQL or ONNX."""

    def local_time(self, date: Any, zone: Zone) -> Any:
        """Return what the zone's clock shows at each instant."""

    def look_up(self, codes: Any, keys: Floats, values: Floats, default: float) -> Any:
        """Return the value for each row's level or pair of levels, or the default."""


class NumPyEngine:
    def local_time(self, date: Floats, zone: Zone) -> Floats:
        return zone.local_time(date)

    def look_up(
        self, codes: Any, keys: Floats, values: Floats, default: float
    ) -> Floats:
        found = look_up(keys, values, level_keys(*codes))
        return np.where(np.isnan(found), default, found)


@dataclass(frozen=True)
class Training:
    """The rows from which features are proposed and fitted. No level is pooled."""

    schema: Schema
    rows: Partitions[Dataset]
    # The next three are there only if some feature needs them.
    targets: Targets | None = None
    folding: Folding | None = None
    sample: Dataset | None = None  # a few of the rows, in this process
    resumed: bool = False  # in a warm start, the features are fitted already

    @cached_property
    def sample_targets(self) -> tuple[Floats, Floats]:
        """The values that `targets` gives the sample's rows, and their weights."""
        assert self.sample and self.targets
        return self.targets(self.sample)

    def with_features(self, features: Iterable[Any]) -> "Training":
        return replace(self, schema=replace(self.schema, derived=tuple(features)))


class Fitted(NamedTuple):
    """Fitted features for new rows, and functions that prepare the training rows."""

    features: list[Any]
    # Takes training rows and their folds, and returns a column for each feature.
    training_values: Callable[[Floats, NDArray[Any]], list[Floats]]
    # Takes them and their draws, and gives some rows the code of a new level, in place.
    hide_levels: Callable[[Floats, NDArray[Any]], None] | None = None
    # Takes them and their folds, and pools some levels, in place. It is called last.
    pool_levels: Callable[[Floats, NDArray[Any]], None] | None = None


@dataclass(frozen=True, eq=False)
class DerivedFeature(ABC):
    """A column that is computed from one or two of the user's."""

    name: str
    operation: str  # one of `operations`
    sources: tuple[int, ...]  # the positions of the user's columns

    kind: ClassVar[str]  # its word in the parameter `derived_features`
    operations: ClassVar[Collection[str]]
    source_kind: ClassVar[str]  # the kind of column that it reads
    source_count: ClassVar[int] = 1
    automatic: ClassVar[bool] = False  # is it part of derived_features="auto"?
    reads_targets: ClassVar[bool] = False
    # Pairs of columns are too many to use them all, so they are screened.
    columns_screened: ClassVar[int] = 0  # how many of the best columns are paired
    proposals_kept: ClassVar[int] = 0  # how many of their proposals are kept

    def __eq__(self, other: Any) -> bool:
        return type(other) is type(self) and self.to_record() == other.to_record()

    @classmethod
    def suits(cls, column: Column) -> bool:
        """Say whether a feature of this kind should be made from the column."""
        return column.kind == cls.source_kind and not column.offset

    def is_needed(self, training: Training) -> bool:
        """Say whether derived_features="auto" should keep this proposal."""
        return True

    @classmethod
    @abstractmethod
    def propose(cls, training: Training, sources: tuple[int, ...]) -> list[list[Self]]:
        """Return proposals: lists of features that are kept or dropped together."""

    @classmethod
    def fit(cls, features: list[Self], training: Training) -> Fitted:
        """Learn what the features of these sources need. Most need nothing."""
        return Fitted(features, lambda X, folds: [f.compute(X) for f in features])

    @abstractmethod
    def formula(self, engine: Engine, *sources: Any) -> Any:
        """Compute the feature with Python's operators, and with the engine."""

    def compute(self, X: Floats) -> Floats:
        """Return the feature for new rows. What is not finite is a missing value."""
        sources = [X[:, j].astype(np.float64) for j in self.sources]
        with np.errstate(all="ignore"):
            result = self.formula(NumPyEngine(), *sources)
        return np.where(np.isfinite(result), result, np.nan)

    def column(self, columns: list[Column]) -> Column:
        """Describe the feature as a column that trees can ask about."""
        gaps = any(columns[j].gaps for j in self.sources)
        return Column(self.name, "number", gaps)

    def to_record(self) -> dict[str, Any]:
        """Return the feature as plain values, for the model file."""
        sources = list(self.sources)
        return {"name": self.name, "operation": self.operation, "sources": sources}

    @classmethod
    def from_record(cls, record: Mapping[str, Any], columns: list[Column]) -> Self:
        """Undo `to_record`. The caller has checked the three fields that all share."""
        return cls(record["name"], record["operation"], tuple(record["sources"]))


def finite_numbers(values: Any, name: str) -> Floats:
    """Read a list of numbers from a record, which may come from a damaged file."""
    numbers = isinstance(values, list) and set(map(type, values)) <= {int, float}
    if numbers:
        array = np.array(values, float)
        if np.isfinite(array).all():
            return array
    raise ValueError(f"{name!r} must hold finite numbers")
