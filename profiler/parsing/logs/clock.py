"""Gives klog's times the year and the zone that they lack."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo

from profiler.parsing.logs.entry import Entry
from profiler.parsing.logs.stamps import as_epoch, readings

DAY = 86400.0
YEAR = 365.25 * DAY
_QUARTER_HOUR = 900
_WIDEST_ZONE = 14 * 3600
_LAG = 120  # an outer time may be cut to the minute, or be that of the line's arrival


class Clock:
    """Dates the lines of one log, each from its outer timestamp or else from the line before."""

    def __init__(self, *, now: float, zone: tzinfo = UTC, near: float | None = None) -> None:
        self.zone = zone
        self.knows_year = False
        self.knows_zone = False
        self.guessed_day_order = False
        self.leap_day: float | None = None
        self._now = now
        self._last = near
        self.is_unset = True  # no line has told it a time

    def of_header(self, second: str, stamp: str) -> float | None:
        """The time of klog's "mmdd hh:mm:ss", or None if there is no such time."""
        time = self._by_stamp(second, stamp) if stamp else None
        if time is None:
            time = self._by_neighbour(second)
        if time is not None:
            self._last, self.is_unset = time, False
            if second.startswith("0229"):
                self.leap_day = time
        return time

    def of_entry(self, entry: Entry) -> float | None:
        if not entry.second:
            return self.of_stamp(entry.stamp)
        second = self.of_header(entry.second, entry.stamp)
        return second and second + entry.fraction

    def of_stamp(self, stamp: str) -> float | None:
        """The time of a record that has only an outer timestamp."""
        if epoch := as_epoch(stamp):
            self._last, self.knows_year, self.knows_zone, self.is_unset = epoch, True, True, False
            return epoch
        meanings = readings(stamp)
        if not meanings:
            return None
        times = [each.replace(tzinfo=each.tzinfo or self.zone).timestamp() for each in meanings]
        self.knows_year, self.is_unset = True, False
        self.knows_zone |= meanings[0].tzinfo is not None
        self.guessed_day_order |= len(times) > 1 and self._last is None
        self._last = _nearest(times, times[0] if self._last is None else self._last)
        return self._last

    def _by_stamp(self, second: str, stamp: str) -> float | None:
        for outer in readings(stamp):
            wall = outer.replace(tzinfo=UTC)
            for inner in _in_years(second, (outer.year, outer.year - 1, outer.year + 1)):
                if abs(inner - wall) < timedelta(days=2):
                    self.knows_year = True
                    if outer.tzinfo:
                        self._learn_zone((inner - outer).total_seconds())
                    return inner.replace(tzinfo=self.zone).timestamp()
        return None

    def _learn_zone(self, ahead: float) -> None:
        offset = zone_offset(ahead)
        if offset is None:
            return
        # Once known, a zone moves only for summer time. Any other step is a shipper's delay.
        known = self.zone.utcoffset(None) if self.knows_zone else None
        if known is None or (known and abs(offset - known.total_seconds()) == 3600):
            self.zone, self.knows_zone = timezone(timedelta(seconds=offset)), True

    def _by_neighbour(self, second: str) -> float | None:
        # With no neighbour, the year that ends a day from now holds the latest date that has come.
        near = self._now + DAY - YEAR / 2 if self._last is None else self._last
        year = datetime.fromtimestamp(near, UTC).year
        years = (
            range(year - 3, year + 2) if second.startswith("0229") else (year, year + 1, year - 1)
        )
        times = []
        for inner in _in_years(second, years):
            times.append(inner.replace(tzinfo=self.zone).timestamp())
            if abs(times[-1] - near) < YEAR / 2:
                return times[-1]
        return _nearest([time for time in times if time < self._now + DAY] or times, near)


def zone_offset(ahead: float) -> int | None:
    """The zone, in seconds east, of a clock that is so far ahead of UTC, if that is a zone."""
    offset = round(ahead / _QUARTER_HOUR) * _QUARTER_HOUR
    return offset if abs(ahead - offset) <= _LAG and abs(offset) <= _WIDEST_ZONE else None


def _in_years(second: str, years: Iterable[int]) -> Iterable[datetime]:
    for year in years:
        with suppress(ValueError):
            yield datetime.fromisoformat(f"{year}-{second[:2]}-{second[2:]}Z")


def _nearest(times: list[float], near: float) -> float | None:
    return min(times, key=lambda time: abs(time - near), default=None)
