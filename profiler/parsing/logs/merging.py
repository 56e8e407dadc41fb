"""What shows only once several files are in one order: overlaps, and gaps between them."""

from collections import Counter
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from profiler.model.observations import LogRecord
from profiler.parsing.patterns import regex

_GAP = 60.0
# Between `logs --previous` and `logs` nothing is missing: the process was down.
_FIRST_WORDS = regex(r"FLAG: |Cluster Autoscaler \S+$")


def merged(records: Iterable[LogRecord], firsts: Iterable[LogRecord]) -> Iterator[LogRecord]:
    """From records in time order, drops repeats. A gap before a file's first record is a cut."""
    starts = {(first.file, first.line) for first in firsts if not _FIRST_WORDS.match(first.message)}
    records = iter(records)
    previous = next(records, None)
    if previous is None:
        return
    yield previous
    instant: _Instant | None = None
    for record in records:
        if gap := record.time - previous.time:
            instant = None
            if gap > _GAP and (record.file, record.line) in starts:
                record = replace(record, after_cut=True)
        elif (instant := instant or _Instant(previous)).repeats(record):
            continue
        yield record
        previous = record


class _Instant:
    """The records of one time."""

    def __init__(self, first: LogRecord) -> None:
        # In one microsecond nothing is logged twice, but in one second or millisecond it can be.
        self._is_exact = round(first.time % 1 * 1e6) % 1000 != 0
        self._in_file: Counter[tuple[str | None, str]] = Counter()
        self._kept: Counter[str] = Counter()
        self.repeats(first)

    def repeats(self, record: LogRecord) -> bool:
        self._in_file[record.file, record.message] += 1
        due = 1 if self._is_exact else self._in_file[record.file, record.message]
        if self._kept[record.message] >= due:
            return True
        self._kept[record.message] += 1
        return False
