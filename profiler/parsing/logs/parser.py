"""Reads a log as it is written: whole lines, oldest first, in any line-by-line wrapper."""

from collections.abc import Iterable, Iterator
from datetime import UTC, tzinfo

from profiler.model.errors import BadInput
from profiler.model.observations import LogRecord
from profiler.parsing.logs.clock import Clock
from profiler.parsing.logs.entry import Entry
from profiler.parsing.logs.fast import read_bare
from profiler.parsing.logs.records import Assembler
from profiler.parsing.logs.unwrap import Unwrapper


class LogParser:
    """Never raises: a line that cannot be read is counted in `unparsed_lines`."""

    def __init__(self, *, now: float, file: str | None = None, zone: tzinfo = UTC) -> None:
        self.lines = 0
        self._unwrapper = Unwrapper()
        self._assembler = Assembler(Clock(now=now, zone=zone), file)

    @property
    def unparsed_lines(self) -> int:
        return self._assembler.unparsed

    @property
    def form(self) -> str:
        return self._unwrapper.form

    def feed(self, lines: Iterable[str], *, unwrapped: bool = False) -> Iterator[LogRecord]:
        """The records that these lines complete. The newest waits for its continuation lines.

        Lines that are `unwrapped` come straight from the container, and are quicker to read.
        """
        return self._assembler.feed(self._entries(lines, unwrapped))

    def _entries(self, lines: Iterable[str], unwrapped: bool) -> Iterator[Entry]:
        for line in lines:
            self.lines += 1
            if unwrapped and (entry := read_bare(self.lines, line)):
                yield entry
                continue
            try:
                yield from self._unwrapper.line(self.lines, line.rstrip("\r\n"))
            except BadInput:
                self._assembler.unparsed += 1

    def flush(self) -> Iterator[LogRecord]:
        """The record that was held back. More lines may be fed afterwards."""
        yield from self._assembler.flush()
