"""Reads saved logs, in any accepted form, as one stream of records in time order."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from datetime import UTC, tzinfo
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile

from msgspec import Struct
from msgspec.structs import replace

from profiler.model.errors import BadInput
from profiler.model.observations import AutoscalerLog, LogRecord
from profiler.model.report import Input
from profiler.parsing.logs.clock import STEP, Clock, LogSpan, assumptions, corrections
from profiler.parsing.logs.order import merged
from profiler.parsing.logs.saved import EmptyLog, SavedLog
from profiler.parsing.logs.writers import Writer, survey, writer_of
from profiler.sources.folders import pod_of
from profiler.sources.spool import Spool, SpooledBatch
from profiler.sources.text import STDIN, TruncatedArchive, name_of, naming_the_file, read_blocks
from profiler.text import listed

Choose = Callable[[Sequence[AutoscalerLog]], AutoscalerLog]


class Tally(Struct):
    """Counts what was read. It is complete by the time that the first record comes."""

    lines: int = 0
    unparsed_lines: int = 0
    form: str = ""
    notes: list[str] = []
    beginnings: list[str] = []  # These are the first lines of each log.
    is_guessed: bool = False  # A part of some line had to be guessed.
    last_time: float | None = None  # The logs end at this time.

    def input(self) -> Input:
        return Input(self.lines, self.unparsed_lines, self.form)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def count(self, path: Path, log: SavedLog) -> None:
        self.lines += log.lines
        self.beginnings.append(log.beginning)
        self.is_guessed |= log.is_guessed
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
    choose: Choose | None = None,
) -> Iterator[LogRecord]:
    """Yields the logs' records. `near` is a time from another signal, for the year and the zone.

    `begun` has the blocks of any path that the caller has read from, and so cannot be opened again.
    `choose` picks one of the autoscalers that wrote the logs. Without it, all lines are given.
    """
    if not paths:
        return
    report = progress or (lambda _: None)
    sizes = {path: _size_of(path) for path in paths}
    done, total = 0, sum(sizes.values()) or 1

    def reached(offset: int) -> None:  # Reading counts as half of the work.
        report(min((done + offset) / total, 1) / 2)

    with ExitStack() as stack:
        spool = Spool(lambda: stack.enter_context(TemporaryFile()))
        parked: dict[Clock, list[SpooledBatch]] = {}
        firsts: list[LogRecord] = []
        timeless: set[Clock] = set()
        for path, size in sizes.items():
            clock = Clock(now=now, zone=zone, near=near)
            log = SavedLog(str(path), clock, now=now, size=size, replica=pod_of(path))
            with naming_the_file(path), suppress(EmptyLog):
                blocks = (begun or {}).get(path) or read_blocks(path, reached)
                records = log.records(whole_part(blocks, path, tally))
                firsts.append(next(records))
                parked[clock] = spool.park(chain(firsts[-1:], records))
            if clock in parked:
                tally.count(path, log)
                timeless |= {clock} if log.is_timeless else set()
            else:
                tally.note(f"Skipped {name_of(path)}, which is empty.")
            done += size
        if not parked:
            if near is None:  # There is no other signal either.
                raise BadInput(f"{name_of(paths[0])}: it is empty")
            return
        timed = {clock: own for clock, own in parked.items() if clock not in timeless}
        parked |= _dated(timed, spool, tally, now, near) if timed else {}
        batches = _with_timeless_placed(parked, timeless, spool, near)
        tally.last_time = max(batch.last for batch in batches)
        if choose:
            batches = _chosen(batches, spool, firsts, tally, choose)
        runs = spool.in_order(batches, lambda fraction: report((1 + fraction) / 2), last_time=True)
        yield from merged(chain.from_iterable(runs), firsts)


def whole_part(texts: Iterator[str], path: Path, tally: Tally) -> Iterator[str]:
    """Yields a file's lines or blocks. If it is a truncated archive, it notes that and stops."""
    some = False
    try:
        for text in texts:
            some = True
            yield text
    except TruncatedArchive:
        if not some:
            raise
        tally.note(f"The archive {name_of(path)} is truncated, so its last lines are missing.")


def _chosen(
    batches: list[SpooledBatch], spool: Spool, firsts: list[LogRecord], tally: Tally, choose: Choose
) -> list[SpooledBatch]:
    """Returns batches that hold only the lines of the autoscaler that `choose` picks."""

    def records(own: list[SpooledBatch]) -> Iterator[LogRecord]:
        return chain.from_iterable(spool.in_order(own))

    def log_of(writers: list[Writer]) -> AutoscalerLog:
        names = tuple(each.name for each in writers)
        if len(names) < len(spool.writers):
            own[names] = spool.park(r for r in records(batches) if writer_of(r) in names)
        return AutoscalerLog(names, lambda: merged(records(own.get(names, batches)), firsts))

    own: dict[tuple[str, ...], list[SpooledBatch]] = {}
    if len(spool.writers) == 1:
        choose([AutoscalerLog(tuple(spool.writers), lambda: merged(records(batches), firsts))])
        return batches
    autoscalers, others = survey(records(batches))
    if others:
        names = listed([each.name for each in others], 5)
        tally.note(f"Left out {names}, where no line is an autoscaler's.")
    batches = own.get(choose([log_of(each) for each in autoscalers]).names, batches)
    tally.last_time = max(batch.last for batch in batches)
    return batches


def _with_timeless_placed(
    parked: dict[Clock, list[SpooledBatch]], timeless: set[Clock], spool: Spool, near: float | None
) -> list[SpooledBatch]:
    """Dates each file that has no times: after the files given before it, or else before all."""
    timed = [batch for clock, own in parked.items() if clock not in timeless for batch in own]
    start = min((batch.first for batch in timed), default=near)
    batches: list[SpooledBatch] = []
    for clock, own in parked.items():
        time = max(batch.last for batch in batches) if batches else start and start - 1
        if clock in timeless and time:
            shift = time + STEP - own[0].first
            records = chain.from_iterable(map(spool.load, own))
            batches += spool.park(replace(each, time=each.time + shift) for each in records)
        else:
            batches += own
    return batches


def _dated(
    parked: dict[Clock, list[SpooledBatch]],
    spool: Spool,
    tally: Tally,
    now: float,
    near: float | None,
) -> dict[Clock, list[SpooledBatch]]:
    logs = [
        LogSpan(clock, min(each.first for each in own), max(each.last for each in own))
        for clock, own in parked.items()
    ]
    dated = {}
    for log, fix in zip(logs, corrections(logs, now, near), strict=True):
        for text in assumptions(fix, log.first, near):
            tally.note(text)
        own = parked[log.clock]
        if fix.is_needed:
            records = chain.from_iterable(map(spool.load, own))
            own = spool.park(replace(record, time=fix.apply(record.time)) for record in records)
        dated[log.clock] = own
    return dated


def _size_of(path: Path) -> int:
    with suppress(OSError):  # Reading the file will report the error.
        return 0 if path == STDIN else path.stat().st_size
    return 0
