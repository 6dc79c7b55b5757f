"""The rows that a report is about, read once for all its sections (library)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gbdt.data.dataset import Dataset, Task, encode_rows
from gbdt.data.table import dense
from gbdt.inspection.residuals import read_given_rows
from gbdt.tree import Bools, Floats, Ints

FEWEST_ROWS = 20  # a report shows no number, point or level that rests on fewer
SEARCHED_ROWS = 20_000  # its searches and its trees take a sample of this size


@dataclass
class Rows:
    """A model, with some rows and its raw scores for them."""

    model: Any
    data: Dataset  # with weights of mean 1, and X as ``schema_.source`` encodes it
    raw: Floats  # shaped (outputs, rows)
    target: str  # what to call y

    def __len__(self) -> int:
        return len(self.data.y)

    @cached_property
    def group(self) -> Ints:
        """Number the groups from 0. Without any, each row is a group of its own."""
        if not len(self.data.group):
            return np.arange(len(self))
        return np.unique(self.data.group, return_inverse=True)[1]

    @cached_property
    def first_half(self) -> Bools:
        """Mark a random half of the groups."""
        order = np.random.default_rng(0).permutation(self.group.max() + 1)
        return np.asarray(order[self.group] % 2 == 0)

    def sample(self, size: int = SEARCHED_ROWS) -> Ints:
        """Return the positions of `size` random rows, or of all if they are fewer."""
        return np.sort(np.random.default_rng(1).permutation(len(self))[:size])

    def about_sample(self, size: int = SEARCHED_ROWS) -> str:
        """Describe such a sample, for a caption."""
        if size >= len(self):
            return f"all {len(self):,} rows"
        return f"a random sample of {size:,} of the {len(self):,} rows"

    def column(self, position: int) -> Floats:
        return dense(self.data.X[:, [position]])[:, 0].astype(np.float64)

    @cached_property
    def gains(self) -> Floats:
        return np.asarray(self.model.feature_importances_)

    def leading_columns(self, count: int) -> list[int]:
        """Return the positions of the columns with most gain. An offset is not one."""
        order = np.argsort(-self.gains, kind="stable").tolist()
        return [j for j in order if j != self.model.schema_.offset][:count]

    def mean(self, values: Any, among: Any = slice(None)) -> float:
        """Return the weighted mean of some values, over all rows or those of a mask."""
        return float(np.average(values[among], weights=self.data.weight[among]))


def read_report_rows(model: Any, X: Any, y: Any, weights: Any, groups: Any) -> Rows:
    """Read the rows as `fit` would. Without y, every target is 0."""
    if model.loss_.task == "ranking" and y is not None and groups is None:
        raise ValueError(
            "A report on a ranker needs groups=..., the label of each row's group, "
            "beside y. Pass them, or leave out y."
        )
    given = read_given_rows(model, X, y, weights, groups)
    if len(given.y) < FEWEST_ROWS:
        raise ValueError(
            f"A report needs at least {FEWEST_ROWS} rows with a weight above 0, so "
            f"that it gives away none of them, but X has {len(given.y)}. For a few "
            "rows, use gbdt.explain."
        )
    raw = np.atleast_2d(model.predict_raw(given.table).T)
    classes = None if y is None else getattr(model, "classes_", None)
    data = encode_rows(given, Task(model.schema_, model.loss_, classes), "y")
    data = data._replace(weight=data.all_weights / data.all_weights.mean())
    name = getattr(y, "name", None)
    target = name if name and isinstance(name, str) else "the target"
    return Rows(model, data, raw, target)


def bands(score: Floats, most: int = 10) -> list[Bools]:
    """Divide rows by score into bands of about equal size. Ties stay together."""
    count = min(most, len(score) // FEWEST_ROWS)
    band = np.searchsorted(np.sort(score), score) * count // len(score)
    masks = [band == each for each in range(count)]
    return [mask for mask in masks if mask.sum() >= FEWEST_ROWS]
