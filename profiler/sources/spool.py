"""Sorts records in bounded memory, by parking the later batches, compressed, in a temporary file.

No log shows that it is in time order before its last line, and stdin cannot be read twice. With
the earliest time of every batch known, only batches that overlap in time are in memory together.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from io import SEEK_END, BytesIO
from itertools import islice
from operator import attrgetter
from typing import IO, NamedTuple

from msgspec import msgpack

from profiler.model.errors import OutsideFailure
from profiler.model.observations import LogRecord
from profiler.parsing.logs.limits import check_whole
from profiler.sources.text import open_compressed

_BATCH = 2000
_BATCH_BYTES = 2**21  # A record can carry a long run of lines, so a batch may be full sooner.
_STEP = 50
_IN_MEMORY = 72 * 2**20  # Records that take fewer bytes need no temporary file.
_RECORD = 64  # In a file, a record takes about this many bytes besides its texts.
_OBJECTS = 136  # In memory, it takes about this many more.
_TIME = attrgetter("time")
_DECODER = msgpack.Decoder(list[LogRecord])


class SpooledBatch(NamedTuple):
    first: float
    last: float
    offset: int  # The batches that were parked before it take this many bytes.
    size: int  # This is before any compression.


class Spool:
    """Holds batches of records, each in time order. It opens a file once they outgrow memory."""

    def __init__(self, open_file: Callable[[], IO[bytes]]) -> None:
        self.writers: set[str] = set()
        self._open_file = open_file
        self._held: dict[int, list[LogRecord]] = {}  # The key is the batch's offset.
        self._written: dict[int, tuple[int, int]] = {}  # Each has its place and length in the file.
        self._file: IO[bytes] | None = None
        self._end = self._held_bytes = 0

    def park(self, records: Iterable[LogRecord]) -> list[SpooledBatch]:
        batches = []
        for batch, size in _in_batches(iter(records)):
            batch.sort(key=_TIME)
            self.writers |= {record.replica or record.file or "" for record in batch}
            if self._held_bytes < _IN_MEMORY:
                self._held[self._end] = batch
                self._held_bytes += size + _OBJECTS * len(batch)
            else:
                size = len(data := msgpack.encode(batch))
                self._written[self._end] = self._write(data)
            batches.append(SpooledBatch(batch[0].time, batch[-1].time, self._end, size))
            self._end += size
        return batches

    def load(self, batch: SpooledBatch) -> list[LogRecord]:
        if self._file is None or batch.offset in self._held:
            return list(self._held[batch.offset])
        place, length = self._written[batch.offset]
        self._file.seek(place)
        with open_compressed(BytesIO(self._file.read(length)), "rb") as packed:
            return _DECODER.decode(packed.read(batch.size))

    def _write(self, data: bytes) -> tuple[int, int]:
        """Adds the data to the file, and returns its place and its length there."""
        with open_compressed(buffer := BytesIO(), "wb") as packed:
            packed.write(data)
        try:
            self._file = self._file or self._open_file()
            written = self._file.seek(0, SEEK_END), self._file.write(buffer.getvalue())
            self._file.flush()  # A full disk must show here, and not when a batch is loaded.
        except OSError as error:
            if self._file:
                with suppress(OSError):  # Closing it tries again to write what is in its buffer.
                    self._file.close()
            raise OutsideFailure(
                f"cannot write a temporary file: {error}; set TMPDIR to a folder with room"
            ) from error
        return written

    def in_order(
        self,
        batches: list[SpooledBatch],
        progress: Callable[[float], None] = lambda _: None,
        *,
        last_time: bool = False,
    ) -> Iterator[list[LogRecord]]:
        """Yields lists of records in time order. Equal times keep their order, and share a list.

        If the batches are read for the `last_time`, the memory of each is given up as it is read.
        """
        batches = sorted(batches)
        waiting: dict[SpooledBatch, list[LogRecord]] = {}
        for done, batch in enumerate(batches, 1):
            waiting[batch] = self.load(batch)
            if last_time:
                self._held.pop(batch.offset, None)
            check_whole(sum(each.size for each in waiting), "a log in no order must be sorted")
            safe = batches[done].first if done < len(batches) else float("inf")
            run = []
            for each in sorted(waiting, key=attrgetter("offset")):
                records = waiting[each]
                count = bisect_left(records, safe, key=_TIME)
                run += records[:count]
                del records[:count]
                if not records:
                    del waiting[each]
            yield sorted(run, key=_TIME)
            progress(done / len(batches))


def _in_batches(records: Iterator[LogRecord]) -> Iterator[tuple[list[LogRecord], int]]:
    """Yields the records in batches, each with about the number of bytes that it takes."""
    batch, size = list[LogRecord](), 0
    while step := list(islice(records, min(_STEP, _BATCH))):
        batch += step
        size += sum([len(each.message) + len(each.unread) for each in step]) + _RECORD * len(step)
        if len(batch) >= _BATCH or size >= _BATCH_BYTES:
            yield batch, size
            batch, size = [], 0
    if batch:
        yield batch, size
