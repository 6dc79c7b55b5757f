"""The parts of a date: weekday, day of the year and of the month, hour (library).

The formulas use nothing but operators, so they can write SQL and ONNX too.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from gbdt.data.dataset import Dataset, Partitions
from gbdt.data.schema import Column
from gbdt.data.zones import Zone
from gbdt.features.base import DerivedFeature, Engine, Training
from gbdt.features.statistics import explained_share

HOUR = 3_600e6  # a date is a number of microseconds since 1970
DAY = 24 * HOUR
WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]


def days_into_year(days: Any) -> Any:
    """Remove whole years from a count of days. Every fourth year has a leap day."""
    days = days % 146_097  # 400 years
    centuries = days // 36_524
    days = (days - (centuries - centuries // 4) * 36_524) % 1_461  # four years
    years = days // 365
    return days - (years - years // 4) * 365  # a fifth year would be the leap day


def day_of_month(date: Any) -> Any:
    """From March on, every five months have 153 days, and February comes last."""
    since_march = days_into_year(date // DAY + 719_468)  # from 1 March of the year 0
    return (since_march * 5 + 2) % 153 // 5 + 1


CALENDAR: dict[str, Callable[..., Any]] = {
    "weekday": lambda date: (date // DAY + 3) % 7,  # 1970 began on a Thursday
    "day of year": lambda date: days_into_year(date // DAY + 719_162) + 1,
    "day of month": day_of_month,
    "hour": lambda date: date // HOUR % 24,
}
PERIODS = dict(zip(CALENDAR, [7 * DAY, 365 * DAY, 30 * DAY, DAY]))


@dataclass(frozen=True, eq=False)
class CalendarPart(DerivedFeature):
    """A part of a date, as the clock of its column's time zone shows it."""

    zone: Zone | None = None

    kind = "calendar"
    operations = tuple(CALENDAR)
    source_kind = "date"
    automatic = True

    @classmethod
    def propose(cls, training: Training, sources: tuple[int, ...]) -> list[list[Self]]:
        """Propose the parts that are not the same in all rows."""
        date = training.schema.columns[sources[0]]
        parts = [cls(f"{p} of {date.name}", p, sources, date.zone) for p in CALENDAR]
        return [[part] for part in parts if part.varies(training.rows)]

    def varies(self, rows: Partitions[Dataset]) -> bool:
        seen = rows.gather(lambda data: np.unique(self.compute(data.X)))
        return bool(np.isfinite(np.unique(np.concatenate(seen))).sum() > 1)

    def is_needed(self, training: Training) -> bool:
        """Say whether the seasonal effect outweighs the trend within one period.

        Trees would fit some of a steep trend by the day of the year, and their
        forecast would then drop on the first of January.
        """
        assert training.sample
        targets, weights = training.sample_targets
        part = self.compute(training.sample.X)
        rows = ~np.isnan(part) & (weights > 0)
        date = training.sample.X[rows, self.sources[0]] / PERIODS[self.operation]
        targets = targets[:, rows]
        weights = weights[rows]
        if len(np.unique(date)) < 2 or not targets.any():
            return True
        targets = targets / np.abs(targets).max()  # so that no square overflows
        date = date - np.average(date, weights=weights)
        targets = targets - np.average(targets, axis=1, weights=weights)[:, None]
        rise = (targets * weights * date).sum(axis=1) / np.sum(weights * date**2)
        detrended = targets - rise[:, None] * date
        variance = np.average(detrended**2, axis=1, weights=weights).sum()
        phase = part[rows]
        if self.operation == "day of year":  # single days have too few rows
            phase = phase // 14
        seasonal = explained_share(phase, detrended, weights)
        # The forecast would drop by about half of the rise. Accept that squared error
        # up to the variance that the part explains, plus a quarter of the remainder.
        cost = np.sum((rise / 2) ** 2)
        return bool(cost <= variance * (seasonal + (1 - seasonal) / 4))

    def formula(self, engine: Engine, *sources: Any) -> Any:
        (date,) = sources
        if self.zone and any(self.zone.offsets):
            date = engine.local_time(date, self.zone)
        return CALENDAR[self.operation](date)

    def column(self, columns: list[Column]) -> Column:
        """The weekday is a category, so that one question can pick any set of days."""
        column = super().column(columns)
        if self.operation == "weekday":
            return replace(column, kind="category", levels=list(WEEKDAYS))
        return column

    @classmethod
    def from_record(cls, record: Mapping[str, Any], columns: list[Column]) -> Self:
        part = super().from_record(record, columns)
        return replace(part, zone=columns[part.sources[0]].zone)
