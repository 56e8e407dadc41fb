"""Saved logs, in any accepted form, as one stream of records in time order."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from itertools import chain
from pathlib import Path
from tempfile import SpooledTemporaryFile

from msgspec.structs import replace

from profiler.model.errors import BadInput
from profiler.model.observations import LogRecord
from profiler.model.report import Input
from profiler.parsing.logs import dating
from profiler.parsing.logs.clock import Clock
from profiler.parsing.logs.merging import merged
from profiler.parsing.logs.saved import EmptyLog, SavedLog
from profiler.sources.spool import Batch, Spool
from profiler.sources.text import STDIN, blaming, name_of, read_blocks, read_lines

__all__ = ["Tally", "read_lines", "read_logs"]

_SPOOL_IN_MEMORY = 32 * 2**20


@dataclass
class Tally:
    """What was read. It is complete by the time that the first record comes."""

    lines: int = 0
    unparsed_lines: int = 0
    form: str = ""
    notes: list[str] = field(default_factory=list)
    last_time: float | None = None  # of the logs

    def input(self) -> Input:
        return Input(self.lines, self.unparsed_lines, self.form)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def count(self, path: Path, log: SavedLog) -> None:
        self.lines += log.lines
        self.unparsed_lines += log.unparsed_lines
        if log.form not in self.form.split("; "):
            self.form = f"{self.form}; {log.form}".removeprefix("; ")
        for text in log.notes:
            self.note(f"In {name_of(path)}, {text}.")


def read_logs(
    paths: Sequence[Path],
    tally: Tally,
    *,
    now: float,
    zone: tzinfo = UTC,
    near: float | None = None,
    progress: Callable[[float], None] | None = None,
    begun: Mapping[Path, Iterator[str]] | None = None,
) -> Iterator[LogRecord]:
    """`-` is stdin. `near` is a time from another signal, which settles the year and the zone.

    `begun` has the blocks of any path that the caller has read from, and so cannot be opened again.
    """
    if not paths:
        return
    report = progress or (lambda _: None)
    sizes = {path: _size_of(path) for path in paths}
    done, total = 0, sum(sizes.values()) or 1

    def reached(offset: int) -> None:  # reading is half the work; the caller's is the other half
        report(min((done + offset) / total, 1) / 2)

    with SpooledTemporaryFile(_SPOOL_IN_MEMORY) as file:
        spool = Spool(file)
        parked: dict[Clock, list[Batch]] = {}
        firsts: list[LogRecord] = []
        for path, size in sizes.items():
            clock = Clock(now=now, zone=zone, near=near)
            log = SavedLog(str(path), clock, now=now, size=size)
            with blaming(path), suppress(EmptyLog):
                records = log.records((begun or {}).get(path) or read_blocks(path, reached))
                firsts.append(next(records))
                parked[clock] = spool.park(chain(firsts[-1:], records))
            if clock in parked:
                tally.count(path, log)
            else:
                tally.note(f"Skipped {name_of(path)}, which is empty.")
            done += size
        if not parked:
            if near is None:  # there is no other signal either
                raise BadInput(f"{name_of(paths[0])}: it is empty")
            return
        batches = _dated(parked, spool, tally, now, near)
        tally.last_time = max(batch.last for batch in batches)
        runs = spool.in_order(batches, lambda fraction: report((1 + fraction) / 2))
        yield from merged(chain.from_iterable(runs), firsts)


def _dated(
    parked: dict[Clock, list[Batch]], spool: Spool, tally: Tally, now: float, near: float | None
) -> list[Batch]:
    logs = [
        dating.Reach(clock, min(each.first for each in own), max(each.last for each in own))
        for clock, own in parked.items()
    ]
    batches = []
    for log, fix in zip(logs, dating.corrections(logs, now, near), strict=True):
        for text in dating.assumptions(fix, log.first, near):
            tally.note(text)
        own = parked[log.clock]
        if fix.is_needed:
            records = chain.from_iterable(map(spool.load, own))
            own = spool.park(replace(record, time=fix.apply(record.time)) for record in records)
        batches += own
    return batches


def _size_of(path: Path) -> int:
    with suppress(OSError):  # reading it will say what is wrong
        return 0 if path == STDIN else path.stat().st_size
    return 0
