"""A time zone, as a step function from instants to offsets from UTC (library)."""

import datetime as dt
from bisect import bisect_left
from dataclasses import dataclass

import numpy as np

from gbdt.tree import Floats


@dataclass(frozen=True)
class Zone:
    """All that a model keeps of a time zone. Times are in microseconds."""

    name: str
    changes: tuple[int, ...] = ()  # the instants at which the clocks were changed
    offsets: tuple[int, ...] = (0,)  # before the first change, and from each one on

    def local_time(self, instants: Floats) -> Floats:
        """Return what the zone's clock shows at these instants."""
        passed = np.searchsorted(self.changes, instants, side="right")
        return np.asarray(instants + np.take(self.offsets, passed))


NAIVE = Zone("")  # of dates that have no zone
UTC = Zone("UTC")
SEVERAL = Zone("several offsets from UTC")


EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
FIRST_SECOND = -2_208_988_800  # the start of 1900
LAST_SECOND = 5_680_281_600  # the start of 2150
STEP = 5 * 86_400  # clocks have not been changed twice within five days


def tabulate(info: dt.tzinfo) -> Zone:
    """Ask a zone for its offset every few days, and find each change by bisection."""

    def offset(second: int) -> int:
        local = (EPOCH + dt.timedelta(seconds=second)).astimezone(info)
        return (local.utcoffset() or dt.timedelta()) // dt.timedelta(microseconds=1)

    changes = []
    offsets = [offset(FIRST_SECOND)]
    if isinstance(info, dt.timezone):  # a fixed offset
        return Zone(str(info), (), tuple(offsets)) if offsets[0] else UTC
    for end in range(FIRST_SECOND, LAST_SECOND, STEP):
        if offset(end) != offsets[-1]:
            seconds = range(end - STEP, end + 1)
            first = bisect_left(seconds, True, key=lambda s: offset(s) != offsets[-1])
            changes.append(seconds[first] * 1_000_000)
            offsets.append(offset(end))
    return Zone(str(info), tuple(changes), tuple(offsets)) if any(offsets) else UTC


TABULATED: dict[tuple[str, dt.timedelta | None], Zone] = {}


def zone_of(cell: object) -> Zone:
    """Return the zone of a date of any type."""
    info = getattr(cell, "tzinfo", None)
    if info is None:
        return NAIVE
    fixed_offset = info.utcoffset(None)
    key = str(info), fixed_offset  # not every library's zones can be hashed
    if key not in TABULATED:
        TABULATED[key] = tabulate(info)
    return TABULATED[key]


def check_zones(name: str, fitted: Zone, given: frozenset[Zone]) -> str | None:
    """Refuse a zone that has appeared or disappeared. For UTC, return a warning.

    Dates that have a zone on both sides are instants, and may be in any zone.
    """
    if fitted == NAIVE and (zones := sorted(z.name for z in given - {NAIVE, UTC})):
        raise ValueError(
            f"Column {name!r} had no time zone in training, but now has {zones[0]}. "
            "Remove it with dt.tz_localize(None), after dt.tz_convert to the zone of "
            "the training rows' clock if that is another."
        )
    if fitted not in (NAIVE, UTC) and NAIVE in given:
        raise ValueError(
            f"Column {name!r} had a time zone in training, {fitted.name}, but now has "
            "none. Say which clock its times were read from, with dt.tz_localize."
        )
    if (fitted == NAIVE and UTC in given) or (fitted == UTC and NAIVE in given):
        return (
            f"Column {name!r} has the time zone UTC in only one of fit and predict, so "
            "its times without a zone are taken to be in UTC. To say so, or to name "
            "another zone, use dt.tz_localize on both sides."
        )
    return None
