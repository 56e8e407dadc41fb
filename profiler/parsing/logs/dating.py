"""Settles the year and the zone of logs that do not state them, once all have been read.

A clock must date a log's first line before it has seen the last, or any other file.
"""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from profiler.parsing.logs.clock import DAY, YEAR, Clock, zone_offset

STEP = 1e-6  # between lines that have no time, which keeps them in order and apart
_SLACK = 600  # another signal may begin a little before or after the log


class Reach(NamedTuple):
    """A log's earliest and latest times, as its clock first gave them."""

    clock: Clock
    first: float
    last: float


class Correction(NamedTuple):
    clock: Clock
    near: float | None = None  # move each time to the year that brings it closest to this
    ahead: int = 0  # seconds by which the log's zone is ahead of the one assumed

    @property
    def is_needed(self) -> bool:
        return self.near is not None or self.ahead != 0

    def apply(self, time: float) -> float:
        if self.near is not None:
            moment = datetime.fromtimestamp(time, self.clock.zone)
            if (moment.month, moment.day) != (2, 29):
                years = round((self.near - time) / YEAR)
                time = moment.replace(year=moment.year + years).timestamp()
        return time - self.ahead


def corrections(logs: Sequence[Reach], now: float, near: float | None) -> list[Correction]:
    anchor = near if near is not None else _anchor(logs, now)
    found = []
    for log in logs:
        fix = Correction(log.clock)
        # A log may be longer than half a year, so one end that is close enough will do.
        distances = abs(log.first - anchor), abs(log.last - anchor)
        if not log.clock.knows_year and (max if log.clock.leap_day else min)(distances) > YEAR / 2:
            fix = fix._replace(near=anchor)
        found.append(fix)
    if near is None:
        return found
    first = min(fix.apply(log.first) for fix, log in zip(found, logs, strict=True))
    last = max(fix.apply(log.last) for fix, log in zip(found, logs, strict=True))
    ahead = 0 if first - _SLACK <= near <= last + _SLACK else zone_offset(first - near) or 0
    return [
        fix if fix.clock.knows_zone or fix.clock.zone is not UTC else fix._replace(ahead=ahead)
        for fix in found
    ]


def assumptions(fix: Correction, first: float, near: float | None) -> Iterator[str]:
    """Notes for the report."""
    clock = fix.clock
    if fix.ahead:
        yield f"The log has no zone: assumed UTC{fix.ahead / 3600:+g}, to match the other signals."
    elif near is None and not clock.knows_year:
        year = datetime.fromtimestamp(fix.apply(first), clock.zone).year
        yield f"The log has no year or zone: assumed {clock.zone} and {year}."
    elif near is None and not clock.knows_zone:
        yield f"The log has no zone: assumed {clock.zone}."
    if clock.guessed_day_order:
        yield "The log's dates can be read month first or day first: assumed month first."


def _anchor(logs: Sequence[Reach], now: float) -> float:
    """A time in the right year."""
    for log in logs:
        if log.clock.knows_year:
            return log.first
    for log in logs:
        if log.clock.leap_day:
            return log.clock.leap_day
    anchor = logs[0].first
    ends = (log.last + round((anchor - log.first) / YEAR) * YEAR for log in logs)
    return anchor - YEAR if max(ends) > now + DAY else anchor
