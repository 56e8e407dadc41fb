"""Splits a text into the things that kubectl printed, which may follow each other in one paste.

Each is recognised by its content, so a paste may start or stop in the middle of one.
"""

import re
from bisect import bisect_left
from collections.abc import Callable
from itertools import accumulate
from textwrap import dedent

from msgspec import Struct

from profiler.parsing.kubectl import describe, documents
from profiler.parsing.kubectl.event_rows import AgedEvent, read_event_row
from profiler.parsing.kubectl.event_tables import name_the_pod, with_refusals_dated
from profiler.parsing.logs.headerless import is_rest_of
from profiler.parsing.logs.prefixes import without_colours
from profiler.parsing.objects.shapes import Object
from profiler.parsing.patterns import regex

_LOG_LINE = regex(r"[IWEF]\d{4} \d\d:|\{\"ts\":")
_JSON = regex(r'\s*(?:\[\s*)?\{\s*"')
# Whichever comes first says whether JSON holds objects, GKE's decisions, or the lines of a log.
_JSON_CONTENT = regex(
    r'"(?:(?P<wanted>(?:apiVersion|resourceVersion|involvedObject|regarding|noDecisionStatus'
    r'|resultInfo|decideTime|measureTime|NodeList)":|kind": ?"(?:Pod|Node|Event|\w*List)")'
    r'|(?:msg|caller|log|textPayload)":)'
)
_YAML = regex(
    r"(?:- )?(?:apiVersion|kind): \S+ *(?:#.*)?\n"
    r"|(?:metadata|items|data|spec|status):\n(?:  |- )\w+:"
    r"|(?:aggregationRule|rules|roleRef|subjects):\n *(?:- )?(?:api|kind|clusterRole)\w*:"
    r"|(?:insertId: .*\n)?jsonPayload:\n  (?:noDecisionStatus|decision|resultInfo|status):"
)
_YAML_KEY = regex(r"([a-z]\w*):(?: |$)")
_DESCRIPTION = regex(
    r"Name: +\S+ *\n(?:Namespace|Roles|Labels|Priority):|(?:Events|Containers): *\n"
)
_DESCRIBED = regex(r"$|\s|[A-Z][\w -]*:(?: |$)|[a-z]\w*:(?: |$)|- |[=-]{4}|(Binary)?Data$")
_STATUS_KEY = regex(
    r"(?:Cluster-wide|[Nn]odeGroups|time|autoscalerStatus|clusterWide|Health|ScaleUp|ScaleDown):"
    r"|Name: +\S+\n *Health: "
)
_STATUS_GROUP = r" *(?:Name: +\S+\n *Health: |- (?:name: \S+\n *)?health:\n)"
_STATUS = regex(
    r" *(?:Cluster-autoscaler status at |Cluster-wide:|autoscalerStatus: |clusterWide:"
    rf"|time: .*\n *autoscalerStatus: |(?:[Nn]odeGroups:\n)?{_STATUS_GROUP})"
)
_SAMPLE = regex(r" *(?:# (?:HELP|TYPE) \w+ |[a-z]+_\w+(?:\{.*\})? [-+\d][-+\d.eE]*(?: \d+)?\n)")
_HEADING = regex(r"(?:NAMESPACE +)?LAST SEEN +TYPE +REASON ")
# A printout must start within this much of a file, so that a long log is never read whole.
_FIRST_LINES, _FIRST_CHARACTERS = 200, 2**17


class Printout(Struct):
    """The content of one file."""

    objects: list[Object] = []
    aged_events: list[AgedEvent] = []
    visibility: list[Object] = []  # These are GKE's log entries.
    metrics: list[str] = []  # These are the lines of a /metrics page.
    forms: dict[str, None] = {}
    other_lines: list[str] = []  # A line that was read is blank here.


def begins_with_printout(start: str) -> bool:
    """Returns whether something that kubectl printed starts in the first lines of this text."""
    lines = _plain(start[:_FIRST_CHARACTERS]).split("\n", _FIRST_LINES)
    splitter = _Splitter(lines[:_FIRST_LINES], rest="".join(lines[_FIRST_LINES:]))
    return any(map(splitter.part_at, range(min(len(lines), _FIRST_LINES))))


def read_printout(text: str) -> Printout:
    return _Splitter(_plain(text).split("\n")).read()


def _plain(text: str) -> str:
    """Returns the text without the colours of `jq` and the no-break spaces of a browser's copy."""
    return without_colours(text).replace("\xa0", " ")


class _Splitter:
    """Each reading method takes the line at which a part starts, and returns the line after it."""

    def __init__(self, lines: list[str], rest: str = "") -> None:
        # A terminal pads the lines that are copied from it, which changes YAML's folded strings.
        self._lines = [line.rstrip() for line in lines]
        self._text = "\n".join([*self._lines, rest])
        self._offsets = list(accumulate((len(line) + 1 for line in self._lines), initial=0))
        self._json_content: tuple[int, bool] = (-1, False)
        self._found = Printout()
        self._loose_rows: list[AgedEvent] = []  # These Events are in no description.

    def read(self) -> Printout:
        at, found = 0, self._found
        while at < len(self._lines):
            if part := self.part_at(at):
                form, read = part
                entries, end = len(found.visibility), read(at)
                found.forms["GKE's visibility log" if found.visibility[entries:] else form] = None
                found.other_lines += [""] * (end - at)
                at = end
            else:
                found.other_lines.append(self._lines[at])
                at += 1
        name_the_pod(self._loose_rows)
        found.aged_events += self._loose_rows
        return found

    def part_at(self, at: int) -> tuple[str, Callable[[int], int]] | None:
        """Returns the name of the form that starts at this line, and the method that reads it."""
        if not self._lines[at] or _LOG_LINE.match(self._lines[at]):
            return None
        if self._opens(_JSON, at) and self._holds_objects(self._offsets[at]):
            return "kubectl's JSON", self._json
        # An item that follows an indented line is in a list whose first items are missing.
        is_cut = self._lines[at][0] == "-" and at > 0 and self._lines[at - 1].startswith(" ")
        for opening, form, read in (
            (_YAML, "kubectl's YAML", self._yaml),
            (_DESCRIPTION, "kubectl describe", self._description),
            (_STATUS, "the status", self._status),
            (_SAMPLE, "a /metrics page", self._sample),
        ):
            if self._opens(opening, at) and not (is_cut and opening is _YAML):
                return form, read
        if self._opens(_HEADING, at) or read_event_row(self._lines[at]):
            return "a table of Events", self._event_row
        return None

    def _opens(self, opening: re.Pattern[str], at: int) -> bool:
        return bool(opening.match(self._text, self._offsets[at]))

    def _holds_objects(self, offset: int) -> bool:
        if offset > self._json_content[0]:  # The last search is reused, which keeps this linear.
            key = _JSON_CONTENT.search(self._text, offset)
            self._json_content = (key.start(), bool(key[1])) if key else (len(self._text), False)
        return self._json_content[1]

    def _end(self, start: int, goes_on: Callable[[int], object]) -> int:
        after = range(start + 1, len(self._lines))
        return next((at for at in after if not goes_on(at)), len(self._lines))

    def _json(self, start: int) -> int:
        line = self._lines[start]
        offset = self._offsets[start] + len(line) - len(line.lstrip())
        value, end = documents.decode_json(self._text, offset)
        self._add(value)
        return bisect_left(self._offsets, end + 1)

    def _yaml(self, start: int) -> int:
        """Reads up to a repeated key, because kubectl puts no `---` between two outputs."""
        keys, is_list = {self._lines[start].partition(":")[0]}, self._lines[start][0] == "-"

        def goes_on(at: int) -> bool:
            line = self._lines[at]
            if not line or line.startswith((" ", "\t", "- ", "#")):
                return True
            key = _YAML_KEY.match(line)
            if is_list or not key or key[1] in keys or self._opens(_STATUS, at):
                return False
            keys.add(key[1])
            return True

        end = self._end(start, goes_on)
        self._add(documents.decode_yaml("\n".join(self._lines[start:end]), start + 1))
        return end

    def _add(self, document: object) -> None:
        for item in documents.items_of(document):
            if item["kind"]:
                self._found.objects.append(item)
            elif "metadata" not in item:
                self._found.visibility.append(item)

    def _description(self, start: int) -> int:
        has_events = False

        def goes_on(at: int) -> bool:
            nonlocal has_events
            line, has_events = self._lines[at], has_events or self._lines[at - 1] == "Events:"
            is_another = line.startswith("Name:") or (has_events and line == "Events:")
            if is_another or self._opens(_YAML, at):
                return False
            return bool(_DESCRIBED.match(line) or _STATUS.match(line) or read_event_row(line))

        end = self._end(start, goes_on)
        item, events = describe.read_description(self._lines[start:end])
        self._found.objects += [item] if item else []
        events = with_refusals_dated(events)
        name_the_pod(events)
        self._found.aged_events += events
        return end

    def _status(self, start: int) -> int:
        indent = len(self._lines[start]) - len(self._lines[start].lstrip())

        def goes_on(at: int) -> bool:
            margin, line = self._lines[at][:indent], self._lines[at][indent:]
            key = _STATUS_KEY.match(self._text, self._offsets[at] + indent)
            return bool(not line or line.startswith((" ", "- ")) or key) and not margin.strip()

        end = self._end(start, goes_on)
        self._add({"data": {"status": dedent("\n".join(self._lines[start:end]))}})
        return end

    def _sample(self, at: int) -> int:
        self._found.metrics.append(self._lines[at].lstrip())
        return at + 1

    def _event_row(self, at: int) -> int:
        def goes_on(following: int) -> bool:
            is_wrapped = is_rest_of(self._lines[following - 1], self._lines[following])
            return is_wrapped and not self.part_at(following)

        end = self._end(at, goes_on)
        self._loose_rows += filter(None, [read_event_row("".join(self._lines[at:end]))])
        return end
