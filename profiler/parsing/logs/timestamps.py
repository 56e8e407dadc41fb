"""Reads timestamps as log shippers, viewers and spreadsheets write them."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone
from functools import lru_cache

from profiler.parsing.patterns import regex

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"
_DATE = (
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? |)"
    r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?"
    r"|\d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d)"
    rf"|{_MONTH} {{1,2}}\d\d?,? \d{{4}}"
    rf"|\d\d?[-/ ]{_MONTH}[-/ ](?:\d{{4}}|\d\d))(?!\d)"
)
_THEN = r"(?:t|:|,? {1,2}(?:@ |at )?)"
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d{1,9})?)?(?:\s?[ap]m\b)?"
_ZONE = r"(?:z\b| ?(?:utc|gmt)?[+-]\d\d:?\d\d\b(?: utc)?| (?:utc|gmt)\b)"
_EPOCH = r"[12]\d{9}(?:\d{3}){0,3}(?:\.\d{1,9})?(?![\w-])"

STAMP = regex(
    rf"(?<![a-z\d.-])(?:({_DATE})(?:{_THEN}({_CLOCK})({_ZONE})?)?|({_EPOCH}))",
    re.IGNORECASE | re.ASCII,
)
# This matches wherever `STAMP.match` does, but reads no further than the date.
STAMP_START = regex(rf"{_DATE}|{_EPOCH}", re.IGNORECASE | re.ASCII)
# This also matches syslog's timestamp, which has no year and so cannot date a line.
ANY_STAMP = regex(rf"{STAMP.pattern}|{_MONTH} {{1,2}}\d\d? {_CLOCK}", re.IGNORECASE | re.ASCII)
_ONLY_EPOCH = regex(_EPOCH, re.ASCII)
_WORD = regex(r"\d+|[a-z]+")


@lru_cache(maxsize=64)
def readings(text: str) -> tuple[datetime, ...]:
    """Returns what the text's first timestamp can mean. 3/4/2024 has two, the likelier first.

    A reading is naive unless the timestamp has a zone.
    """
    found = STAMP.search(text)
    if not found:
        return ()
    date, clock, zone, epoch = (part.lower() for part in found.groups(""))
    if epoch:
        return (datetime.fromtimestamp(_seconds(epoch), UTC),)
    meanings = []
    for year, month, day in _days(date):
        with suppress(ValueError):
            if 1990 < year < 2200:
                midnight = datetime(year, month, day, tzinfo=_zone(zone))
                meanings.append(midnight + _since_midnight(clock))
    return tuple(meanings)


def as_epoch(text: str) -> float | None:
    """Returns the time if the text is only a count of seconds, or a smaller unit, since 1970."""
    if not _ONLY_EPOCH.fullmatch(text):
        return None
    whole, fraction = divmod(_seconds(text), 1)
    return (whole * 1e6 + round(fraction * 1e6)) / 1e6  # `round(x, 6)` goes through decimal digits.


def _seconds(epoch: str) -> float:
    return float(epoch) / 10.0 ** (len(epoch.partition(".")[0]) - 10)


def _days(date: str) -> list[tuple[int, int, int]]:
    words = _WORD.findall(date)
    numbers = [int(word) for word in words if word.isdigit()]
    if len(words[0]) == 4 and words[0].isdigit():
        return [(numbers[0], numbers[1], numbers[2])]
    first, year = numbers[0], numbers[-1] + (2000 if numbers[-1] < 100 else 0)
    if named := [word[:3] for word in words if word[:3] in _MONTHS]:
        return [(year, _MONTHS.index(named[0]) + 1, first)]
    second = numbers[1]
    if "." in date or first == second:
        return [(year, second, first)]
    return [(year, first, second), (year, second, first)]


def _since_midnight(clock: str) -> timedelta:
    parts = clock.rstrip("apm \t\r\n\f\v").replace(",", ".").split(":")
    hours, minutes, seconds = [*(float(part or 0) for part in parts), 0.0, 0.0][:3]
    if clock.endswith("m"):
        hours = hours % 12 + (12 if clock.endswith("pm") else 0)
    return timedelta(hours=hours, minutes=minutes, seconds=seconds)


def _zone(zone: str) -> timezone | None:
    if offset := re.search(r"([+-])(\d\d):?(\d\d)", zone):
        sign, hours, minutes = offset.groups()
        return timezone(timedelta(hours=int(sign + hours), minutes=int(sign + minutes)))
    return UTC if zone else None
