"""Every wording that we know, from autoscaler 1.13 to 1.36. Rows match on text, never on file."""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, NamedTuple

from profiler.model.facts.loop import Fact, Stage
from profiler.model.figures import Evidence
from profiler.parsing.catalogue.errors import ERRORS
from profiler.parsing.catalogue.events import EVENTS
from profiler.parsing.catalogue.process import PROCESS, REQUESTS
from profiler.parsing.catalogue.scale_down import PER_NODE, SCALE_DOWN
from profiler.parsing.catalogue.scale_up import SCALE_UP
from profiler.parsing.catalogue.wording import Wording

# Where two rows match, the earlier wins.
CATALOGUE = [*REQUESTS, *PROCESS, *EVENTS, *ERRORS, *SCALE_UP, *SCALE_DOWN]

# Matches the messages of which only the first and the last in a run need be read. It has no groups.
CHATTER = "|".join(re.escape(row.format).replace("%_", r"[^ \n]++") for row in PER_NODE)

_KEY = 3  # rows are filed under their first letters, and compiled when a line needs them
_OPENINGS: dict[str, list[Wording]] = defaultdict(list)
for _wording in CATALOGUE:
    _OPENINGS[_wording.literals[0][:_KEY]].append(_wording)


class _Row(NamedTuple):
    needle: str  # its longest literal: `in` rejects a line sooner than a regex can
    match: Callable[[str], re.Match[str] | None]
    integers: list[int]
    make: Callable[..., Fact]
    stage: Stage | None


@lru_cache(maxsize=1024)
def _rows_for(opening: str) -> list[_Row]:
    """Those filed under these letters, then those that open with a field and can match any line."""
    return [*_compiled(opening), *_compiled("")] if opening in _OPENINGS else _compiled("")


@cache
def _compiled(opening: str) -> list[_Row]:
    return [
        _Row(
            max(row.literals, key=len),
            re.compile(row.pattern, re.DOTALL).match,
            row.integers,
            *row[1:],
        )
        for row in _OPENINGS[opening]
    ]


def look_up(at: Evidence) -> Fact | None:
    """The fact that a message states. Structured logging puts the same words in quotes."""
    return _match(at, at.text) or (_match(at, at.text[1:]) if at.text[:1] == '"' else None)


def _match(at: Evidence, message: str) -> Fact | None:
    for needle, match, integers, make, stage in _rows_for(message[:_KEY]):
        if needle in message and (found := match(message)):
            fields: Any = found.groups()
            if integers:
                fields = list(fields)
                for place in integers:
                    fields[place] = int(fields[place])
            try:
                return make(at, *fields, stage=stage)
            except ValueError:  # a damaged duration or status: the line is not what it seemed
                return None
    return None
