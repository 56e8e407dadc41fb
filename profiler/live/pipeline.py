"""Passes what the sources see through the core, and what the core seals to the sinks.

Nothing that goes wrong in here reaches a source: it is logged and counted, and `run` goes on.
"""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

from msgspec.structs import replace

from profiler.core import Core
from profiler.diagnosis.past import with_past
from profiler.live.options import RunOutputs
from profiler.live.remembering import Historian
from profiler.live.run_logger import RunLogger
from profiler.live.storing import Archive, Watermark
from profiler.model.errors import Failure
from profiler.model.observations import Observation, Signal, SignalState, Target, Tick
from profiler.model.report import Input, Report, Sealed, Status
from profiler.model.settings import Settings
from profiler.model.timeline import NodeAdd
from profiler.model.trace import Trace
from profiler.sinks import otlp
from profiler.sinks.html import Waterfalls
from profiler.sinks.outbox import Outbox
from profiler.sinks.prometheus import Metrics
from profiler.sinks.recorder import Recorder
from profiler.sources.feed import Lines

KEEP_ITERATIONS = 10_000
_SETTINGS = Settings(ordered=False, keep_iterations=KEEP_ITERATIONS)
_LOOK_SECONDS = 1.0
# Of a core at most, since an iteration of many thousand calls or pods takes long to read.
_LOOK_SHARE = 0.01


log = logging.getLogger(__name__)


class Pipeline:
    def __init__(self, outputs: RunOutputs, started: float) -> None:
        self.core = Core(_SETTINGS, started=started)
        self._next_look = self._listed_until = 0.0
        self._listed: Status | None = None
        self.metrics = Metrics()
        self.waterfalls = Waterfalls(keep_iterations=KEEP_ITERATIONS)
        self._input = Input()
        self._logger = RunLogger()
        self.signal_states: dict[Signal, SignalState] = {}

        self._exports = self._export_queue() if otlp.endpoint_is_set() else None
        self._recorder = None
        if outputs.record:
            dropped = partial(self.drop, "recorded-lines")
            self._recorder = Recorder(outputs.record, outputs.record_bytes, dropped)
        self._archive = Archive(outputs.store, outputs.retention) if outputs.store else None
        self._writes = self._archive and Outbox(
            self._archive.add, sent=lambda _: None, dropped=partial(self.drop, "stored-traces")
        )
        self._watermark = Watermark(started, self._archive)
        self._historian = self._archive and Historian(self._archive)

    def take(self, item: Observation | Tick) -> None:
        if isinstance(item, Target | SignalState):
            self._logger.news(item)
            if isinstance(item, SignalState):
                self.signal_states[item.signal] = item
        if self._recorder and not isinstance(item, Tick):
            with self.guard("recording"):
                self._recorder.write(item)
        try:  # Not `guard`, which would cost more than most log records do.
            sealed = self.core.feed(item)
        except Exception as error:
            self.fault("diagnosing", error)
        else:
            self._publish(sealed)
        if isinstance(item, Tick) and time.monotonic() >= self._next_look:
            self._look()

    def take_lines(self, read: Lines) -> None:
        lines = self._input.lines + len(read.lines)
        self._input = Input(lines, self._input.unparsed_lines + read.unparsed, read.form)
        self._logger.reading(self._input)
        if self._recorder:
            with self.guard("recording"):
                self._recorder.write_lines(read.lines, read.until, read.writer)

    def begin_after(self, time: float) -> None:
        self._watermark.started = time

    def start_over(self, time: float) -> None:
        """A core's time never goes back, and all that this one knows is the signals' states."""
        self.core = Core(_SETTINGS, started=time)
        for state in self.signal_states.values():
            self.core.feed(replace(state, time=time))

    def drop(self, what: str, count: int = 1) -> None:
        self.metrics.drop(what, count)

    def fault(self, place: str, error: Exception) -> None:
        self.drop("faults")
        self._logger.fault(place, error)

    @contextmanager
    def guard(self, place: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.fault(place, error)

    def is_overdue(self) -> bool:
        return self.core.overdue

    def status(self) -> Status:
        """In a large cluster, listing its workloads and nodes is too dear to do for each caller."""
        began = time.monotonic()
        if began < self._listed_until:
            status = self.core.status(self._listed)
        else:
            status = self._listed = self.core.status()
            self._listed_until = began + (time.monotonic() - began) / _LOOK_SHARE
        if status.now:
            self._logger.now(status.now)
        return status

    def report(self) -> Report:
        report = self.core.report(self._input)
        if self._historian:
            report = with_past(report, self._historian.past)
        self._logger.now(report.now)
        return report

    def refresh_gauges(self) -> None:
        with self.guard("reading the status"):
            self.metrics.update(self.status())

    def close(self, deadline: float) -> None:
        """Seals what is open and sends what is queued, until that monotonic time."""
        with self.guard("diagnosing"):
            # The next run finds a node add again and sees it end, under the same id.
            self._publish([each for each in self.core.finish() if not _is_under_way(each)])
        if self._historian:
            with self.guard("storing the history"):
                self._historian.close(self.core, deadline)
        if self._exports and (left := self._exports.flush(deadline)):
            log.warning("%d traces were not exported", left)
        if self._writes and (left := self._writes.flush(deadline)):
            log.warning("%d traces were not stored", left)
        elif self._archive:
            with suppress(Failure):
                self._archive.close()

    def _look(self) -> None:
        """Keeps the log up with now when nobody asks. Whoever does ask updates the log too."""
        began = time.monotonic()
        with self.guard("diagnosing"):
            self._logger.now(self.core.now())
        ended = time.monotonic()
        self._next_look = ended + max(_LOOK_SECONDS, (ended - began) / _LOOK_SHARE)
        if self._historian:
            with self.guard("storing the history"):
                self._historian.keep_up(self.core)

    def _export_queue(self) -> Outbox:
        return Outbox(
            otlp.OtlpExporter().export,
            sent=partial(self.metrics.count_traces, "exported"),
            dropped=partial(self.drop, "traces"),
            hopeless=(otlp.Rejected,),
        )

    def _publish(self, batch: Sequence[Sealed]) -> None:
        for sealed in batch:
            is_new, trace = False, None
            with self.guard("counting"):
                if is_new := self._watermark.is_new(sealed):
                    self.metrics.observe(sealed)
                else:
                    self._logger.history(sealed)
            with self.guard("building a trace"):
                trace = self.core.trace(sealed)
            if trace:
                for sink in self._sinks(is_new):
                    with self.guard("passing on a trace"):
                        sink(trace)

    def _sinks(self, is_new: bool) -> Iterator[Callable[[Trace], None]]:
        yield self.waterfalls.offer
        if is_new and self._writes:
            yield self._writes.put
        if is_new and self._exports:
            self.metrics.count_traces("received", 1)
            yield self._exports.put


def _is_under_way(sealed: Sealed) -> bool:
    return isinstance(sealed, NodeAdd) and sealed.outcome == "in-progress"
