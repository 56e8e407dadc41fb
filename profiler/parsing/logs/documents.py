"""JSON that spans lines, and so can be decoded only when all of it has come."""

import json

from profiler.parsing.logs import nesting
from profiler.parsing.logs.entry import Entry
from profiler.parsing.logs.limits import MAX_LINE
from profiler.parsing.logs.unwrap import Unwrapper
from profiler.parsing.patterns import regex

_OPENING = regex(r'\s*+(?:[\[{]\s*+)++(?:"|$)')
_BONES = regex(r"(?:[\s\[\]{},:\d.eE+-]++|true|false|null)*+")
_VERBATIM = regex(r'[A-Za-z\d :.,{}"_-]{4,60}')  # encoders agree on how to write these


class Documents:
    """Passes lines to the unwrapper, but gathers those of a document first."""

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
        """Whether the open document is a whole export, and not one record of many."""
        return self._gathered > MAX_LINE

    def line(self, number: int, text: str) -> list[Entry]:
        # In a log that is read line by line, such JSON is a cloud's answer within a message.
        if not self._lines and (self.is_line_by_line or not _OPENING.match(text)):
            return self._alone(number, text)
        bones = nesting.skeleton(text)
        if not _BONES.fullmatch(bones):
            if not self._lines:
                return self._alone(number, text)
            self._lines.append(text)
            return self.flush()
        self._depth = nesting.depth_after(bones, self._depth)
        if not self._lines:
            if self._depth <= 0:
                return self.flush() + self._alone(number, text)
            self._first = number
        self._lines.append(text)
        self._gathered += len(text) + 1
        return self.flush() if self._depth <= 0 else []

    def flush(self) -> list[Entry]:
        lines, self._lines, self._depth, self._gathered = self._lines, [], 0, 0
        if not lines:
            return []
        text = "\n".join(lines)
        entries: list[Entry] = []
        start = done = 0
        # One value if the document is whole. If not, the values in it that are, and single lines.
        for number, line in enumerate(lines, self._first):
            if start >= done:
                indent = len(line) - len(line.lstrip())
                if _OPENING.match(line) and (decoded := nesting.decode(text, start + indent)):
                    value, done = decoded
                    entries += self._within(value, text[start:done], number)
                else:
                    entries += self._salvaged(number, line)
            start += len(line) + 1
        self.damaged |= bool(entries) and done < len(text.rstrip(", \n"))
        return entries

    def _salvaged(self, number: int, line: str) -> list[Entry]:
        entries = self._unwrapper.line(number, line)
        return [entry for entry in entries if entry.level or entry.glued]

    def _alone(self, number: int, text: str) -> list[Entry]:
        entries = self._unwrapper.line(number, text)
        if entries and entries[0].level:
            self.is_line_by_line = True
        return entries

    def _within(self, value: object, text: str, number: int) -> list[Entry]:
        """The decoder keeps no positions, so a value's line is found by searching for it."""
        entries = []
        cursor = 0
        for cell in self._unwrapper.cells(value):
            if not cell.sure:
                continue
            self._unwrapper.kinds["JSON"] = None
            start = _VERBATIM.search(cell.text)
            written = json.dumps(start[0])[1:-1] if start else ""
            if written and (at := text.find(written, cursor, cursor + 2**16)) >= 0:
                number += text.count("\n", cursor, at)
                cursor = at + len(written)
            entries += self._unwrapper.cell(number, cell)
        return entries
