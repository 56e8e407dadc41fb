"""Splits a followed log into lines, parses them, and passes them to the feed."""

import asyncio
import math
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from functools import partial

import webencodings
from msgspec.structs import replace

from profiler.model.observations import LogRecord, Target
from profiler.parsing.logs import LogParser
from profiler.parsing.logs.limits import MAX_LINE
from profiler.sources.feed import Feed, LogChunk

CHUNK = 2**16
QUIET_SECONDS = 0.2
CUT = "..."  # The parser reads this line as a mark that lines are missing.
_KEPT_OF_LONG_LINE = 2**16
_STAMP_BEFORE_HEADER = re.compile(r"\d[^ ]++ (?=[IWEF]\d{4} )")


class LineSplitter:
    """Holds a line back until its newline comes, and cuts one that passes the limit."""

    def __init__(self, on_cut: Callable[[], None]) -> None:
        self._on_cut = on_cut
        self._decoder = webencodings.IncrementalDecoder("utf-8")
        self._rest = ""
        self._length = 0  # The unfinished line is this long, although less of it may be kept.

    def split(self, chunk: bytes) -> list[str]:
        text: str = self._decoder.decode(chunk)
        *lines, rest = text.split("\n")
        if lines:
            self._extend(lines[0])
            lines[0] = self._rest
            if self._length > MAX_LINE:
                lines.insert(1, CUT)
                self._on_cut()
            self._rest, self._length = "", 0
        self._extend(rest)
        return lines

    def rest(self) -> list[str]:
        """Returns the last line, if the input has ended with no newline."""
        return [self._rest] if self._rest else []

    def _extend(self, text: str) -> None:
        self._length += len(text)
        self._rest += text
        if self._length > MAX_LINE:
            self._rest = self._rest[:_KEPT_OF_LONG_LINE]


class LogStream:
    """Parses one replica's log, or one file, across any number of reads."""

    def __init__(
        self, feed: Feed, *, file: str | None = None, writer: Target | None = None
    ) -> None:
        self.latest = -math.inf  # This is the time of the newest record.
        self._feed, self._writer = feed, writer
        self._parser = LogParser(now=feed.now(), file=file)

    def splitter(self) -> LineSplitter:
        return LineSplitter(on_cut=lambda: self._feed.consumer.drop("log-lines"))

    def write(self, lines: list[str]) -> None:
        unparsed_before = self._parser.unparsed_lines
        try:
            own = without_extra_timestamps(lines) if self._writer else lines
            self._emit(self._parser.feed_quickly(own))
        except Exception as error:  # Reading them again would only fail again.
            self._feed.consumer.fault("parsing the log", error)
            self._emit(self._parser.feed([CUT]))
        unparsed = self._parser.unparsed_lines - unparsed_before
        self._feed.consumer.take_lines(
            LogChunk(lines, self.latest, self._writer, unparsed, self._parser.form)
        )

    def flush(self) -> None:
        """Notes that the log has no more lines just now, so none continues the newest record."""
        self._emit(self._parser.flush())
        self._feed.backlog.caught_up()

    def _emit(self, parsed: Iterable[LogRecord]) -> None:
        if records := list(parsed):
            if self._writer:
                records = [replace(record, replica=self._writer.pod) for record in records]
            self.latest = records[-1].time
            if records := self._feed.backlog.to_read(records):
                self._feed.emit_log(records)


def without_extra_timestamps(lines: list[str]) -> list[str]:
    """Keeps one kubelet timestamp for klog's year and zone. The rest would slow the parser."""
    stamps = list(map(_STAMP_BEFORE_HEADER.match, lines))
    first = next(filter(None, stamps), None)
    return [
        line[stamp.end() :] if stamp and stamp is not first else line
        for line, stamp in zip(lines, stamps, strict=True)
    ]


async def chunks_of(
    read: Callable[[int], Awaitable[bytes]], on_quiet: Callable[[], None] | None
) -> AsyncIterator[bytes]:
    """Yields a stream's bytes as they come, and calls `on_quiet` each time that they pause."""
    loop = asyncio.get_running_loop()
    timers: list[asyncio.TimerHandle] = []

    def wait_half(then: Callable[[], None]) -> None:
        timers.append(loop.call_later(QUIET_SECONDS / 2, then))

    while True:
        if on_quiet:
            # If other work holds up the first wait, bytes that have come are read in the second.
            wait_half(partial(wait_half, on_quiet))
        try:
            chunk = await read(CHUNK)
        finally:
            while timers:
                timers.pop().cancel()
        if not chunk:
            return
        yield chunk
        await asyncio.sleep(0)  # Reading a full buffer never waits, so let other tasks run.
