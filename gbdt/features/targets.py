"""What a target statistic averages, for each kind of task (library)."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gbdt.data.dataset import Dataset, Partitions, Task
from gbdt.losses.base import Loss
from gbdt.losses.cox import Cox
from gbdt.tree import Floats

MAX_CLASSES = 8  # only this many of the commonest classes get a statistic
NO_CLASS = -1  # the label of a mean of the target itself


def name_means(task: Task, rows: Partitions[Dataset]) -> dict[int, str]:
    """Name the mean of the target, or the shares of the commonest classes, by label."""
    if task.schema.offset is not None:
        return {NO_CLASS: "mean residual of"}
    if task.loss.task == "survival":
        return {NO_CLASS: "mean excess events of"}
    if task.classes is None:
        return {NO_CLASS: f"mean {task.target} of"}
    labels = [1]
    size = len(task.classes)
    if size > 2:
        counts = rows.gather(lambda d: np.bincount(d.y.astype(int), minlength=size))
        commonest = np.argsort(-np.sum(counts, axis=0), kind="stable")[:MAX_CLASSES]
        labels = sorted(commonest.tolist())
    return {label: f"share of class {task.classes[label]} in" for label in labels}


def residuals(loss: Loss, starts: list[float], data: Dataset) -> tuple[Floats, Floats]:
    """Return what the offset and the start leave unexplained, with a weight for it.

    With a Hessian, the weighted mean of these residuals is Newton's step.
    """
    raw = data.plus_offset(np.array(starts)[:, None])
    if not loss.has_hessian and loss.link_function.in_target_units:
        return data.y - raw.mean(axis=0), data.all_weights
    loss = loss.bind(data)
    gradient = loss.gradient(data.y, raw)[0]
    if not loss.has_hessian:
        return -gradient, data.all_weights
    hessian = np.broadcast_to(loss.hessian(data.y, raw), raw.shape)[0]
    curved = hessian > 0
    step = np.divide(-gradient, hessian, out=np.zeros(len(hessian)), where=curved)
    return step, data.all_weights * hessian * curved


@dataclass(frozen=True)
class Targets:
    """Gives each row the values that the statistics average, and their weight."""

    loss: Loss
    names: dict[int, str]  # from `name_means`
    starts: list[float]  # the best constant scores if there is an offset, else empty
    bounds: tuple[float, float] = (-np.inf, np.inf)  # to which values are clipped

    @property
    def operation(self) -> str:
        return "residual" if self.starts else "mean"

    def __call__(self, data: Dataset) -> tuple[Floats, Floats]:
        """Return the values, shaped (means, rows), and the weight of each row."""
        y = data.y
        weights = data.all_weights
        if self.starts:
            y, weights = residuals(self.loss, self.starts, data)
        elif len(data.time):  # an event, less the events expected in so much time
            y = -Cox().bind(data).gradient(y, np.zeros(len(y)))
        values = [y.clip(*self.bounds) if c == NO_CLASS else y == c for c in self.names]
        return np.array(values, float), weights

    def as_in(self, means: list[tuple[str, int]]) -> Self:
        """Return the targets of these (operation, label) pairs, for a warm start."""
        names = {label: self.names.get(label, "") for _, label in means}
        starts = self.starts if means[0][0] == "residual" else []
        return replace(self, names=names, starts=starts)

    def without_outliers(self, sample: Dataset) -> Self:
        """Clip the targets if the loss is a robust one, which has no Hessian."""
        if self.loss.has_hessian or NO_CLASS not in self.names:
            return self
        low, high = np.quantile(self(sample)[0], [0.01, 0.99])
        return replace(self, bounds=(low, high)) if low < high else self
