"""Takes the wrappers off each line: a prefix, quotes or JSON, nested in any order."""

import json
import re
from itertools import zip_longest
from operator import attrgetter
from typing import Any, cast

from msgspec.structs import replace

from profiler.model.observations import Level
from profiler.parsing.logs import json_values, klog, prefixes
from profiler.parsing.logs.json_values import LineFinder, WrappedText
from profiler.parsing.logs.klog import LogLine
from profiler.parsing.logs.limits import MAX_LINE
from profiler.parsing.logs.timestamps import STAMP
from profiler.parsing.patterns import regex

_JSON = regex(r'(?:\[\s*){0,64}\{\s*"|^\s*(?:\[\s*)++"')
_OBJECT = regex(r'\{\s*"')
_CRI = regex(r"(\S{20,40}+ std(?:out|err) )([PF])(?: |$)")
_QUOTED = regex(r'"((?:[^"]++|"")*+)"(?=$|[,;\t])')
_LOST_BREAK = regex(r"(\[running\]:|\+0x[\da-f]+) | (?=\[signal |goroutine \d+ \[|\t/)")
_MOST_WRAPPERS = 8
_IS_LOG_LINE = attrgetter("is_log_line")

_OPENING = regex(r'\s*+(?:[\[{]\s*+)++(?:"|$)')
_JSON_SYNTAX = regex(r"(?:[\s\[\]{},:\d.eE+-]++|true|false|null)*+")
_VERBATIM = regex(r'[A-Za-z\d :.,{}"_-]{4,60}')  # All encoders write these the same way.


class Unwrapper:
    """Unwraps the lines of one log, and notes which wrappers it has met."""

    def __init__(self) -> None:
        self.kinds: dict[str, None] = {}  # This is an ordered set of the wrappers met.
        self._fields = LineFinder()
        self._stamp_above = ""
        self._fragments: dict[int, tuple[int, WrappedText]] = {}  # The key is the wrapper's depth.

    @property
    def form(self) -> str:
        return " + ".join(["klog", *self.kinds])

    def line(self, number: int, text: str) -> list[LogLine]:
        if record := klog.bare_record(text):  # This is the fast path for a JSON log.
            self.kinds["JSON"] = None
            level, message, structured = klog.read_record(record)
            stamp = klog.stamp_of(record)
            return [LogLine(number, message, level, stamp=stamp, structured=structured)]
        text = prefixes.without_markup(text)
        # A time alone dates the next line, unless it is the prefix of an empty one.
        if len(text) < 60 and "prefix" not in self.kinds and STAMP.fullmatch(text.strip()):
            self._stamp_above = text
            return []
        stamp = self._stamp_above
        if text:
            self._stamp_above = ""
        return self._open(number, WrappedText(text, stamp), 0)

    def cells(self, value: Any) -> list[WrappedText]:
        """Returns the lines in a decoded document or in a table's row."""
        return self._fields.cells(value, WrappedText(""))

    def cell(self, number: int, cell: WrappedText, depth: int = 0) -> list[LogLine]:
        if cell.level:
            entry = LogLine(number, cell.text.strip(), cell.level, stamp=cell.stamp)
            return [replace(entry, replica=cell.replica, structured=cell.structured)]
        cell.text = prefixes.without_markup(cell.text)
        return self._open(number, cell, depth + 1)

    def flush(self) -> list[LogLine]:
        """Returns the fragments whose rest never came."""
        return [entry for depth in list(self._fragments) for entry in self._give_up(depth)]

    def _give_up(self, depth: int) -> list[LogLine]:
        return self._whole(*self._fragments.pop(depth), depth)

    def _open(self, number: int, cell: WrappedText, depth: int) -> list[LogLine]:
        """Unwraps a text, after joining the fragments that a container runtime made of it."""
        rest = cell.text
        if cri := _CRI.match(rest):
            rest = rest[cri.end() :]
            cell = replace(cell, text=f"{cri[1]}F {rest}", partial=cri[2] == "P")
        entries = []
        if depth in self._fragments and klog.HEADER.match(rest):
            entries = self._give_up(depth)
        elif depth in self._fragments:
            number, start = self._fragments.pop(depth)
            cell = replace(start, text=(start.text + rest)[:MAX_LINE], partial=cell.partial)
        if cell.partial:
            self._fragments[depth] = (number, cell)
            return entries
        return entries + self._whole(number, cell, depth)

    def _whole(self, number: int, cell: WrappedText, depth: int) -> list[LogLine]:
        text = cell.text.rstrip("\r\n")
        if _OBJECT.match(text) and (cells := self._in_json("", text, cell, depth)):
            return self._all(number, cells, depth)
        if "\n" not in text:
            return self._single(number, text, cell, depth)
        entries = [
            entry
            for part in text.split("\n")
            for entry in self._single(number, part.rstrip("\r"), cell, depth)
        ]
        for entry in entries[1:]:
            entry.same_cell = True
        return entries

    def _single(self, number: int, text: str, cell: WrappedText, depth: int) -> list[LogLine]:
        header = klog.header_in(text)
        start = header.start() if header else len(text)
        if start and (opening := _JSON.search(text, 0, min(start + 1, prefixes.LONGEST))):
            at = opening.end() - len(opening[0].lstrip())
            if cells := self._in_json(text[:at], text[at:], cell, depth):
                return self._all(number, cells, depth)
        quote = start - 1 if header else text.find('="panic: ') + 1 or -1
        if quote >= 0 and depth < _MOST_WRAPPERS and (inner := _unquoted(text[quote:])):
            self.kinds["quotes"] = None
            return self.cell(number, _within(text[:quote], inner, cell), depth)
        if header:
            return self._record_starts(number, text, header, cell)
        return [_without_header(number, text, cell)]

    def _in_json(self, prefix: str, text: str, outer: WrappedText, depth: int) -> list[WrappedText]:
        """Returns the lines in the value that the text starts with, and in any joined to it."""
        cells: list[WrappedText] = []
        if depth < _MOST_WRAPPERS:
            around = _within(prefix, "", outer)
            for value in json_values.values(text):
                cells += filter(_IS_LOG_LINE, self._fields.cells(value, around))
        if cells:
            self.kinds["JSON"] = None
        return cells

    def _all(self, number: int, cells: list[WrappedText], depth: int) -> list[LogLine]:
        return [entry for cell in cells for entry in self.cell(number, cell, depth)]

    def _record_starts(
        self, number: int, text: str, first: re.Match[str], cell: WrappedText
    ) -> list[LogLine]:
        """Returns the line that starts at this header, and any that a paste joined to it."""
        prefix = text[: first.start()]
        if prefix:
            self.kinds["prefix"] = None
        around = _within(prefix, "", cell)
        headers = [first]
        if text.find(".go:", first.end()) > 0:
            later = klog.HEADER.finditer(text, first.end())
            headers += [each for each in later if each[1] and text[each.start() - 1] not in "\"'"]
        entries = []
        for header, following in zip_longest(headers, headers[1:]):
            message = text[header.end() : following.start() if following else None]
            if following:
                message = prefixes.without_next(prefix, message)
            message = prefixes.without_closing(prefix, message)
            level = cast(Level, header[1]) or klog.likely_level(message)
            time = header[2], float(header[3] or 0)
            head = LogLine(number, message, level, *time, prefix, around.stamp, around.replica)
            entries += _with_stack_apart(head) if "goroutine " in message else [head]
        return entries


def _with_stack_apart(head: LogLine) -> list[LogLine]:
    """Separates a panic or a stack from the line before it, where a paste has joined them."""
    stack = klog.STACK.search(head.text)
    if not stack:
        return [head]
    panic = klog.PANIC.search(head.text, 1, stack.start())
    text = _LOST_BREAK.sub(r"\1\n", head.text[panic.start() if panic else 0 :])
    if not panic:
        return [replace(head, text=text)]
    return [
        replace(head, text=head.text[: panic.start()].rstrip()),
        replace(head, text=text, level="F", second=""),
    ]


def _without_header(number: int, text: str, cell: WrappedText) -> LogLine:
    """Reads a panic, a line whose header lost its start, or a line with no header at all."""
    level: Level
    if "]" in text and (end := klog.HEADER_END.search(text, 0, 200)):
        prefix, message = text[: end.start()], text[end.end() :]
        level = klog.likely_level(message)
    elif (panic := klog.panic_in(text, prefixes.LONGEST)) and prefixes.is_prefix(
        prefix := text[: panic.start()]
    ):
        level, message = "F", text[panic.start() :]
    else:
        return LogLine(number, text, stamp=cell.stamp, replica=cell.replica)
    around = _within(prefix, "", cell)
    message = prefixes.without_closing(prefix, message)
    return LogLine(number, message, level, "", 0.0, prefix, around.stamp, around.replica)


def _within(prefix: str, text: str, outer: WrappedText) -> WrappedText:
    """Returns the text with the time and pod of its prefix, or else those of the outer wrapper."""
    if not prefix:
        return WrappedText(text, outer.stamp, outer.replica)
    stamp = prefix[: prefixes.LONGEST] if not outer.stamp or STAMP.search(prefix) else outer.stamp
    return WrappedText(text, stamp, prefixes.replica_in(prefix) or outer.replica)


def _unquoted(text: str) -> str | None:
    """Returns the content of the JSON or CSV string that the text starts with."""
    if not text.startswith('"'):
        return None
    decoded = json_values.decode(text)
    if decoded and text[decoded[1] : decoded[1] + 1] in ("", ",", ";", " ", "\t", "}", "]"):
        return str(decoded[0])
    if quoted := _QUOTED.match(text):
        return quoted[1].replace('""', '"')
    return text[1:-1] if text.endswith('"') else None


class JsonDocuments:
    """Passes lines to the unwrapper, but first gathers those of JSON that spans lines."""

    def __init__(self, unwrapper: Unwrapper) -> None:
        self.damaged = False
        self._unwrapper = unwrapper
        self._lines: list[str] = []
        self._first = self._depth = self._gathered = 0
        self.is_line_by_line = False

    @property
    def is_open(self) -> bool:
        return bool(self._lines)

    @property
    def is_long(self) -> bool:
        """Returns whether the open document is a whole export, and not one record of many."""
        return self._gathered > MAX_LINE

    def line(self, number: int, text: str) -> list[LogLine]:
        # In a log that is read line by line, such JSON is a cloud's answer inside a message.
        if not self._lines and (self.is_line_by_line or not _OPENING.match(text)):
            return self._alone(number, text)
        outside = json_values.outside_strings(text)
        if not _JSON_SYNTAX.fullmatch(outside):
            if not self._lines:
                return self._alone(number, text)
            self._lines.append(text)
            return self.flush()
        self._depth = json_values.depth_after(outside, self._depth)
        if not self._lines:
            if self._depth <= 0:
                return self.flush() + self._alone(number, text)
            self._first = number
        self._lines.append(text)
        self._gathered += len(text) + 1
        return self.flush() if self._depth <= 0 else []

    def flush(self) -> list[LogLine]:
        lines, self._lines, self._depth, self._gathered = self._lines, [], 0, 0
        if not lines:
            return []
        text = "\n".join(lines)
        entries: list[LogLine] = []
        start = done = 0
        # A whole document is one value. From a damaged one, take the whole values and lines.
        for number, line in enumerate(lines, self._first):
            if start >= done:
                indent = len(line) - len(line.lstrip())
                if _OPENING.match(line) and (decoded := json_values.decode(text, start + indent)):
                    value, done = decoded
                    entries += self._within(value, text[start:done], number)
                else:
                    entries += self._salvaged(number, line)
            start += len(line) + 1
        self.damaged |= bool(entries) and done < len(text.rstrip(", \n"))
        return entries

    def _salvaged(self, number: int, line: str) -> list[LogLine]:
        entries = self._unwrapper.line(number, line)
        return [entry for entry in entries if entry.level or entry.same_cell]

    def _alone(self, number: int, text: str) -> list[LogLine]:
        entries = self._unwrapper.line(number, text)
        if entries and entries[0].level:
            self.is_line_by_line = True
        return entries

    def _within(self, value: object, text: str, number: int) -> list[LogLine]:
        """Returns a value's lines. The decoder keeps no positions, so each is searched for."""
        entries = []
        cursor = 0
        for cell in self._unwrapper.cells(value):
            if not cell.is_log_line:
                continue
            self._unwrapper.kinds["JSON"] = None
            start = _VERBATIM.search(cell.text)
            written = json.dumps(start[0])[1:-1] if start else ""
            if written and (at := text.find(written, cursor, cursor + 2**16)) >= 0:
                number += text.count("\n", cursor, at)
                cursor = at + len(written)
            entries += self._unwrapper.cell(number, cell)
        return entries
