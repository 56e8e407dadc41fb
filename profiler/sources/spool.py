"""Sorts records in little memory, by parking them in a temporary file in batches.

No log shows that it is in time order before its last line, and stdin cannot be read twice. With
the earliest time of every batch known, only batches that overlap in time are in memory together.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from operator import attrgetter
from typing import IO, NamedTuple

from msgspec import msgpack

from profiler.model.errors import OutsideFailure
from profiler.model.observations import LogRecord
from profiler.parsing.logs.limits import check_whole

_BATCH = 2000
_TIME = attrgetter("time")
_WRITER = attrgetter("replica", "file")
_DECODER = msgpack.Decoder(list[LogRecord])


class Batch(NamedTuple):
    first: float
    last: float
    offset: int
    size: int


class Spool:
    def __init__(self, file: IO[bytes]) -> None:
        self.writers: set[str] = set()  # of all that was parked
        self._file = file
        self._end = 0

    def park(self, records: Iterable[LogRecord]) -> list[Batch]:
        batches = []
        records = iter(records)
        while batch := sorted(islice(records, _BATCH), key=_TIME):
            self.writers |= {replica or file or "" for replica, file in set(map(_WRITER, batch))}
            data = msgpack.encode(batch)
            try:
                self._file.seek(self._end)
                self._file.write(data)
            except OSError as error:
                raise OutsideFailure(
                    f"cannot write a temporary file: {error}; set TMPDIR to a folder with room"
                ) from error
            batches.append(Batch(batch[0].time, batch[-1].time, self._end, len(data)))
            self._end += len(data)
        return batches

    def load(self, batch: Batch) -> list[LogRecord]:
        self._file.seek(batch.offset)
        return _DECODER.decode(self._file.read(batch.size))

    def in_order(
        self, batches: list[Batch], progress: Callable[[float], None] = lambda _: None
    ) -> Iterator[list[LogRecord]]:
        """Runs of records by time. Equal times stay in the order parked, and in one run."""
        batches = sorted(batches)
        waiting: dict[Batch, list[LogRecord]] = {}
        for done, batch in enumerate(batches, 1):
            waiting[batch] = self.load(batch)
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
