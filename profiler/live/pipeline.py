"""Passes what the sources see through the core, and what the core seals to the sinks.

Nothing that goes wrong in here reaches a source: it is logged and counted, and `run` goes on.
"""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from msgspec.structs import replace

from profiler.core import Core
from profiler.live.history_saver import HistorySaver
from profiler.live.options import RunOutputs
from profiler.live.run_logger import RunLogger
from profiler.live.tasks import CpuBudget, in_worker
from profiler.live.trace_outputs import TraceOutputs
from profiler.model.observations import Observation, Signal, SignalState, Target, Tick
from profiler.model.report import Input, Listing, Now, Report, Sealed, Status
from profiler.model.settings import Settings
from profiler.model.timeline import NodeAdd
from profiler.report.build import Past, Snapshot
from profiler.report.profile import TimeTrees
from profiler.sinks.html import Waterfalls
from profiler.sinks.prometheus import Metrics
from profiler.sinks.recorder import Recorder
from profiler.sources.feed import LogChunk

KEEP_ITERATIONS = 10_000
_KEPT_TREES = 100
_SETTINGS = Settings(ordered=False, keep_iterations=KEEP_ITERATIONS)
_NOTHING_LISTED = Listing((), ())
_GRACE_SECONDS = 10  # A very quick loop is always about to seal, so a job waits only this long.


class Pipeline:
    def __init__(self, outputs: RunOutputs, started: float) -> None:
        self.core = Core(_SETTINGS, started=started)
        # These jobs are slow when an iteration has thousands of calls or pods.
        # A scrape also checks the verdict, so a costly check of its own lets the scrape come first.
        self._verdict_budget = CpuBudget(0.001, least=1, most=10, patience=2)
        self._gauge_budget = CpuBudget(0.002, most=2)
        self._listing_budget = CpuBudget(0.01, most=30)
        self._cause = ""
        self._last_listing: Listing | None = None
        self._refreshing = asyncio.Lock()  # A second scrape waits for the gauges of the first.
        self.metrics = Metrics()
        self.waterfalls = Waterfalls(keep_iterations=KEEP_ITERATIONS)
        self.trees = TimeTrees(_KEPT_TREES, forgets=True)
        self.lag: Callable[[], float] = float  # It is 0 until the sources have started.
        self._input = Input()
        self._dropped_lines = self._dropped_by_core = 0
        self._logger = RunLogger()
        self.signal_states: dict[Signal, SignalState] = {}

        self.traces = TraceOutputs(outputs, self.metrics, started)
        self._recorder = None
        if outputs.record:
            dropped = partial(self.drop, "recorded-lines")
            self._recorder = Recorder(outputs.record, outputs.record_bytes, dropped)
        self._history = self.traces.store and HistorySaver(self.traces.store, self.fault)

    def take(self, item: Observation | Tick) -> None:
        if isinstance(item, Target | SignalState):
            self._logger.news(item)
            if isinstance(item, SignalState):
                self.signal_states[item.signal] = item
        if self._recorder and not isinstance(item, Tick):
            with self.guard("recording"):
                self._recorder.write(item)
        try:  # `guard` would cost more here than most log records do.
            sealed = self.core.feed(item)
        except Exception as error:
            self.fault("diagnosing", error)
        else:
            self._publish(sealed)
        if isinstance(item, Tick) and self._should_run(self._verdict_budget):
            self._check_verdict()

    def take_lines(self, read: LogChunk) -> None:
        lines = self._input.lines + len(read.lines)
        self._input = Input(lines, self._input.unparsed_lines + read.unparsed, read.form)
        self._logger.reading(self._input)
        if self._recorder:
            with self.guard("recording"):
                self._recorder.write_lines(read.lines, read.until, read.writer)

    def begin_after(self, time: float) -> None:
        self.traces.started = time

    def start_over(self, time: float) -> None:
        """Starts a new core at an earlier time, because a core's time cannot go back."""
        self.core = Core(_SETTINGS, started=time)
        for state in self.signal_states.values():
            self.core.feed(replace(state, time=time))

    def drop(self, what: str, count: int = 1) -> None:
        self.metrics.drop(what, count)
        if what in ("log-details", "log-backlog"):
            self._dropped_lines += count
            self._logger.behind(self.lag())

    def fault(self, place: str, error: Exception) -> None:
        self.drop("faults")
        self._logger.fault(place, error)

    @contextmanager
    def guard(self, place: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.fault(place, error)

    def failures(self) -> dict[str, str]:
        """Returns the error of each output that fails now, by what is not being done."""
        errors = dict(self.traces.failures())
        errors["Nothing is being recorded"] = self._recorder.trouble if self._recorder else ""
        return {what: error for what, error in errors.items() if error}

    def is_overdue(self) -> bool:
        return self.core.overdue

    def status(self, *, relist: bool = True) -> Status:
        """Returns the status. Without `relist`, it reuses the last list of workloads and nodes."""
        snapshot = self.core.snapshot()
        if relist or not self._last_listing:
            self._list(snapshot)
        status = snapshot.status(self._last_listing)
        self._log_verdict(status.now)
        return status

    def reporter(self) -> Callable[[], Report]:
        """Returns a function that builds the present report, and may run in any thread."""
        self._log_verdict(self.core.now())
        self._gauge_budget.expire()
        past = self._history.past if self._history else Past()
        read = replace(self._input, dropped_lines=self._dropped_lines, lag_seconds=self.lag())
        return partial(self.core.snapshot().report, read, past)

    async def keep_gauges_fresh(self) -> None:
        """Updates the gauges for a scrape, if something has changed or the CPU budget allows it."""
        self.metrics.lag_seconds = self.lag()
        if new := max(0, self.core.dropped_lines - self._dropped_by_core):
            self.metrics.drop("log-details", new)
        self._dropped_by_core = self.core.dropped_lines
        async with self._refreshing:
            if self._should_run(self._gauge_budget):
                with self.guard("reading the status"):
                    await self._refresh_gauges()

    def close(self, deadline: float) -> None:
        """Seals what is open and sends what is queued, until that monotonic time."""
        with self.guard("diagnosing"):
            for sealed in self.core.finish():
                unfinished = self.core.is_unfinished(sealed)
                if unfinished and isinstance(sealed, NodeAdd):
                    continue  # The next run finds it again, and may give it another id.
                if trace := self.core.trace(sealed):
                    self.traces.publish_at_shutdown(trace, unfinished=unfinished)
        if self._history:
            with self.guard("storing the history"):
                self._history.close(self.core, deadline)
        self.traces.close(deadline)

    def _should_run(self, job: CpuBudget) -> bool:
        """Returns whether the job is due. It waits if an iteration is about to be sealed."""
        return job.is_due() and (not self.core.about_to_seal or job.is_due(_GRACE_SECONDS))

    async def _refresh_gauges(self) -> None:
        """Takes one snapshot for the verdict, the gauges and the listing, since each is costly."""
        relist = not self._last_listing or self._listing_budget.is_due()
        try:
            with self._gauge_budget.turn(), self._verdict_budget.turn():
                snapshot = self.core.snapshot()
                status = snapshot.status(self._last_listing or _NOTHING_LISTED)
                self._log_verdict(status.now)
                if not relist:
                    self.metrics.update(status)
        finally:  # The verdict's turn is used up, so no tick would save the history instead.
            self._save_history()
        if relist:
            await in_worker(partial(self._list, snapshot))
            self.metrics.update(snapshot.status(self._last_listing))

    def _list(self, snapshot: Snapshot) -> None:
        # A call of `status` may have just done it.
        if not self._last_listing or self._listing_budget.is_due():
            with self._listing_budget.turn():
                self._last_listing = snapshot.listing()

    def _log_verdict(self, now: Now | None) -> None:
        if now is None:
            return
        self._logger.now(now)
        if now.cause != self._cause:
            self._cause = now.cause
            self._gauge_budget.expire()

    def _check_verdict(self) -> None:
        """Logs the current cause if it has changed, and saves the history if that is due."""
        with self._verdict_budget.turn(), self.guard("diagnosing"):
            self._log_verdict(self.core.now())
        self._save_history()

    def _save_history(self) -> None:
        """Saves the history if that is due. It follows a verdict, whose snapshot it can share."""
        if self._history:
            with self.guard("storing the history"):
                self._history.keep_up(self.core)

    def _publish(self, batch: Sequence[Sealed]) -> None:
        for sealed in batch:
            self._gauge_budget.expire()
            with self.guard("passing on a trace"):
                trace = self.core.trace(sealed)
                is_new = self.traces.publish(trace) if trace else sealed.end > self.traces.started
                if is_new:
                    self.metrics.observe(sealed)
                else:
                    self._logger.history(sealed)
                if trace:
                    self.waterfalls.offer(trace)
                self.trees.take(sealed)
