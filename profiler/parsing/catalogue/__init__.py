"""Every wording that we know, from autoscaler 1.13 on. Rows match on text, never on file."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from typing import Any

from msgspec.structs import replace

from profiler.model.facts.loop import Fact, Stage
from profiler.model.figures import Evidence
from profiler.parsing.catalogue.errors import ERRORS
from profiler.parsing.catalogue.events import EVENTS
from profiler.parsing.catalogue.process import PROCESS, REQUESTS
from profiler.parsing.catalogue.removals import REMOVALS
from profiler.parsing.catalogue.scale_down import PER_NODE, SCALE_DOWN
from profiler.parsing.catalogue.scale_up import SCALE_UP
from profiler.parsing.catalogue.twin import filled, keys_of
from profiler.parsing.catalogue.twins import ROUTINE, TWINS
from profiler.parsing.catalogue.wording import Wording
from profiler.parsing.structured import Structured, read_structured

# Where two rows match, the earlier wins.
CATALOGUE = [*REQUESTS, *PROCESS, *REMOVALS, *EVENTS, *ERRORS, *SCALE_UP, *SCALE_DOWN]

_TEMPLATES: dict[str, list[str]] = defaultdict(list)
for _message, _template in TWINS:
    _TEMPLATES[_message].append(_template)


def _any_of(formats: Iterable[str]) -> str:
    """A pattern for formats that name one node. Those that open alike share that much of it."""
    endings: dict[str, list[str]] = defaultdict(list)
    for opening, _, ending in (text.partition("%_") for text in formats):
        endings[opening].append(re.escape(ending))
    # One that opens with the name is the dearest to try, so it comes last.
    return "|".join(
        rf"{re.escape(opening)}[^ \n]++(?:{'|'.join(endings[opening])})"
        for opening in sorted(endings, reverse=True)
    )


_PER_NODE = _any_of(row.format for row in PER_NODE)
_PER_NODE_TWINS = dict.fromkeys(
    re.escape(message)
    for message, template in TWINS
    if re.match(_PER_NODE, template.format_map(dict.fromkeys(keys_of(template), "1")))
)
# Matches the messages of which only the first and the last in a run need be read. It has no groups.
CHATTER = rf'\\?"(?:{"|".join(_PER_NODE_TWINS)})\\?"|{_PER_NODE}'

_KEY = 3  # rows are filed under their first letters, and compiled when a line needs them
_OPENINGS: dict[str, list[Wording]] = defaultdict(list)
for _wording in CATALOGUE:
    _OPENINGS[_wording.literals[0][:_KEY]].append(_wording)


# A row's longest literal, which `in` finds missing sooner than a regex can, its `match`, the places
# of its integers, and its fact. A plain tuple, since Python unpacks a named one far more slowly.
_Row = tuple[
    str, Callable[[str], re.Match[str] | None], list[int], Callable[..., Fact], Stage | None
]


@lru_cache(maxsize=1024)
def _rows_for(opening: str) -> list[_Row]:
    """Those filed under these letters, then those that open with a field and can match any line."""
    return [*_compiled(opening), *_compiled("")] if opening in _OPENINGS else _compiled("")


@cache
def _compiled(opening: str) -> list[_Row]:
    return [
        (
            max(row.literals, key=len),
            re.compile(row.pattern, re.DOTALL).match,
            row.integers,
            row.make,
            row.stage,
        )
        for row in _OPENINGS[opening]
    ]


def look_up(at: Evidence) -> Fact | None:
    """The fact that a message states, in either form."""
    record = read_structured(at.text)
    return look_up_structured(at, record) if record else look_up_printf(at, at.text)


def look_up_structured(at: Evidence, record: Structured) -> Fact | None:
    """The fact that its printf twin states, with the line as it was logged for evidence."""
    words = as_printf(record)
    if words is None:  # it was cut short, or its keys have changed
        return None
    if fact := look_up_printf(Evidence(at.source, at.time, words), words):
        return replace(fact, at=at)
    return None


def as_printf(record: Structured) -> str | None:
    """None if the record lacks a key that its twin needs."""
    if templates := _TEMPLATES.get(record.message):
        return next(filter(None, (filled(each, record.fields) for each in templates)), None)
    error = record.fields.get("err")
    return f"{record.message}: {error}" if error else record.message


def is_routine(record: Structured) -> bool:
    """Whether a record that states no fact is one that we know."""
    if record.message in _TEMPLATES:
        return as_printf(record) is not None
    return record.message.startswith(ROUTINE)


def look_up_printf(at: Evidence, message: str) -> Fact | None:
    for needle, match, integers, make, stage in _rows_for(message[:_KEY]):
        if needle in message and (found := match(message)):
            fields: Any = found.groups()
            if not fields:
                return make(at, stage=stage)
            if integers:
                fields = list(fields)
                for place in integers:
                    fields[place] = int(fields[place])
            try:
                return make(at, *fields, stage=stage)
            except ValueError:  # a damaged duration or status: the line is not what it seemed
                return None
    return None
