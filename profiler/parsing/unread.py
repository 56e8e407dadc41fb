"""Reads the per-node lines that the fast path set aside, as far as a question needs them."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Literal

from msgspec.structs import replace

from profiler.model.facts.loop import Fact
from profiler.model.facts.scale_down import DeferredLines
from profiler.model.figures import Evidence
from profiler.parsing.logs.records import LogParser
from profiler.parsing.patterns import regex
from profiler.parsing.reader import FactReader
from profiler.parsing.runs import IN_A_RUN, facts_of_lines

LineTopic = Literal["under-used", "unneeded"]

# A line is on a topic if it has the first or the last of these words.
_TOPICS: dict[LineTopic | None, tuple[str, ...]] = {
    "under-used": ("requested is", "utilization 0"),
    "unneeded": ("is unneeded",),
    None: ("",),
}
_IN_USE = regex(
    r"Node (?:([^ ]++) (?:unremovable: |is not suitable for removal - )"
    r"|unremovable: .*?\bnode\\?\"?(?:=|:|:\{\\?\"name\\?\":)\\?\"([^\"\\]+)).*+"
)


def nodes_in_use(unread: Iterable[DeferredLines]) -> list[str]:
    """Returns the names of the nodes in use. This runs in each iteration, so it makes no facts."""
    # A search for one letter is many times as fast as one for a word, and rules out most runs.
    found = (_IN_USE.findall(each.text) for each in unread if "N" in each.text)
    return [printf or structured for printf, structured in chain.from_iterable(found)]


def facts_in(unread: Iterable[DeferredLines], topic: LineTopic | None = None) -> Iterator[Fact]:
    """Yields the facts of the lines on one topic, or of all the lines."""
    for each in unread:
        text, at = each.text, each.at
        words = [word for word in _TOPICS[topic] if word in text]
        lines = enumerate(text.splitlines() if words else (), (at.line or 0) + 1)
        wanted = {number: line for number, line in lines if words[0] in line or words[-1] in line}
        if all(plain := list(map(IN_A_RUN.match, wanted.values()))):
            parts = ((found[1], found[2]) for found in plain if found)
            yield from facts_of_lines(at, zip(wanted, parts, strict=True))
        else:
            yield from _facts_of_wrapped(at, wanted)


def _facts_of_wrapped(before: Evidence, lines: dict[int, str]) -> Iterator[Fact]:
    reader, parser = FactReader(), LogParser(now=before.time, file=before.file)
    for number, line in lines.items():
        for record in [*parser.feed([line]), *parser.flush()]:
            # The line before them was dated with the whole log in view.
            time = math.floor(before.time) + round(record.time % 1, 6)
            yield from reader.facts(replace(record, time=time, line=number))
