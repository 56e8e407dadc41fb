"""Feeds observations through the layers, and answers for the past and for the present."""

import math
from bisect import bisect_right
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple

from msgspec.structs import replace

from profiler.cluster.model import Cluster
from profiler.cluster.tracker import TRACKED, ClusterTracker
from profiler.core.finding_traces import FindingTraces
from profiler.core.reorder import ReorderBuffer
from profiler.core.repeats import RepeatedIterations
from profiler.loop.period import Period
from profiler.loop.timeline import Finished, Timeline
from profiler.model import observations as seen_as
from profiler.model.cpu import Profiled
from profiler.model.episodes import EpisodeLog
from profiler.model.facts.loop import Fact
from profiler.model.kept_nodes import NodeRemoval
from profiler.model.observations import Observation, Signal, SignalState, Target, Tick
from profiler.model.report import DiagnosedIteration, Input, Now, Outage, Report, Sealed, Status
from profiler.model.settings import Settings
from profiler.model.timeline import NodeAdd, Startup
from profiler.model.trace import Trace
from profiler.model.workloads import Wait
from profiler.parsing.reader import FactReader, is_autoscalers
from profiler.privacy.secrets import cleaned
from profiler.report.build import Snapshot, with_doubt
from profiler.report.diagnoser import Diagnosis
from profiler.report.now import Present, verdict_of
from profiler.report.records import PeriodRecord, RecordLog, record_of
from profiler.report.waits import record_waits
from profiler.traces.roots import trace_of

_SIGNALS: dict[type, Signal] = {
    seen_as.LogRecord: "log",
    seen_as.VisibilityEntry: "log",
    seen_as.Scrape: "metrics",
    seen_as.ObjectEvent: "objects",
    seen_as.StackDump: "stacks",
    seen_as.CpuProfile: "stacks",
    seen_as.TappedCall: "calls",
}
_TICK_SECONDS = 1.0  # A saved input has no ticks, so one is made this often in its own time.
# While the loop is silent, we check for problems that need a trace. The pause between two checks
# is a fraction of the silence, within these bounds in seconds.
_SHORTEST_PAUSE, _LONGEST_PAUSE, _CHECKS_PER_SILENCE = 2.0, 30.0, 20
_MOST_REPLICAS = 1000
_MOST_OUTAGES = 200


class _Preview(NamedTuple):
    """The result of diagnosing the open periods as they now stand."""

    diagnosis: Diagnosis
    last_period: Period
    records: list[PeriodRecord]
    iterations: list[DiagnosedIteration]


class _TraceSource(NamedTuple):
    """The container and the version to which traces belong from a certain time on."""

    since: float
    target: Target
    version: str | None


_UNNAMED = _TraceSource(0.0, Target(0.0), None)


class Core:
    """The whole pipeline for one autoscaler. Only `feed` and `finish` change it.

    `started` dates a report that is asked for before the first observation. `no_autoscaler` says
    that the caller searched the cluster, and found no sign of an autoscaler. `reader` makes the
    facts, and must be a new one.
    """

    def __init__(
        self,
        settings: Settings = Settings(),
        *,
        started: float = 0.0,
        no_autoscaler: bool = False,
        reader: FactReader | None = None,
    ) -> None:
        self.understood = False  # Some observation was recognisably an autoscaler's.
        self.began: float | None = None  # This is the time of the first observation.
        self._settings, self._started, self._no_autoscaler = settings, started, no_autoscaler
        self._buffer = ReorderBuffer()
        self._reader = reader or FactReader()
        self._timeline = Timeline(settings)
        self._tracker = ClusterTracker(settings.pod)
        self._diagnosis = Diagnosis()
        self._repeats = RepeatedIterations()
        self._records = RecordLog(settings.keep_iterations)
        self._node_adds: deque[NodeAdd] = deque(maxlen=settings.keep_iterations)
        self._waits, self._outages = EpisodeLog[Wait](), EpisodeLog[Outage]()
        self._finding_traces = FindingTraces()
        self._sources = deque[_TraceSource](maxlen=_MOST_REPLICAS)
        self._signals_seen: dict[Signal, None] = {}
        self._signal_states: dict[Signal, SignalState] = {}
        self._latest: Fact | None = None
        self._now = self._released = self._next_tick = self._next_check = self._last_sealed = 0.0
        self._final_period: Period | None = None  # This is set when the input has ended.
        self._cached_preview: _Preview | None = None

    def feed(self, item: Observation | Tick) -> list[Sealed]:
        """Takes in an observation or a tick, and returns all that has become final."""
        if type(item) is Tick:
            self._cached_preview = None
            sealed = self._release(item.time)
            self._now = self._released = max(self._now, item.time)
            return sealed + self._on_tick(live=True)
        if self._settings.ordered:
            return [*self.feed_in_order([item])]
        self._buffer.hold(item)
        return self._release(self._released)

    def feed_in_order(self, observations: Iterable[Observation]) -> Iterator[Sealed]:
        """Takes in observations that are in time order, and yields all that becomes final."""
        timeline, kind = self._timeline, None
        for seen in observations:
            self._cached_preview = None
            if (time := seen.time) > self._now:
                self._now = time
            if type(seen) is not kind:
                kind = type(seen)
                facts_of, signal = self._reader.reader_of(kind), self._note_kind(kind)
            if signal is None and isinstance(seen, SignalState):
                self._note_signal(cleaned(seen))
            for fact in facts_of(seen):
                if not self.understood:
                    self.understood = is_autoscalers(fact)
                if signal is not None:
                    self._latest = fact
                if type(fact) in TRACKED:
                    self._tracker.apply(fact, timeline.process)
                if finished := timeline.feed(fact):
                    yield from self._seal(finished)
                if type(fact) is Profiled:
                    yield fact
            if time > self._next_tick:
                yield from self._on_tick(live=False)

    def finish(self) -> list[Sealed]:
        """Ends the input, and returns all that was still open as it stands."""
        self._cached_preview, sealed = None, self._release(math.inf)
        if self._final_period is None:
            finished = self._timeline.finish(self._now)
            self._final_period = [each for each in finished if isinstance(each, Period)][-1]
            sealed += self._seal(finished) + self._seal(self._tracker.drain(self._now))
        return sealed

    def is_unfinished(self, sealed: Sealed) -> bool:
        """Returns whether something that `finish` gave out was cut short by the input's end."""
        match sealed:
            case DiagnosedIteration():
                return self._timeline.is_unfinished(sealed.iteration)
            case NodeAdd() | NodeRemoval():
                return sealed.outcome == "in-progress"
            case Startup():
                return not sealed.reached_loop
        return False

    @property
    def overdue(self) -> bool:
        """Whether an iteration has run for long enough to be slow."""
        since = self._timeline.running_since()
        return since is not None and self._now - since > self._settings.slow_seconds

    @property
    def dropped_lines(self) -> int:
        """How many lines were left out of iterations that had too many to hold."""
        return self._timeline.dropped_facts

    @property
    def working(self) -> bool:
        """Whether the latest iteration is known to be still running."""
        return self._timeline.is_working()

    @property
    def about_to_seal(self) -> bool:
        """Whether the verdict on the latest iteration will be replaced in a second or two."""
        return self._timeline.is_about_to_seal(self._now)

    def unsealed(self) -> list[DiagnosedIteration | NodeAdd]:
        """Returns the iterations and node adds that are not final yet, as they now stand."""
        return [*self._open_node_adds(), *self._preview().iterations]

    def trace(self, sealed: Sealed, *, local_ids: bool = False) -> Trace | None:
        """Returns its trace, under the name of the replica that ran at the time."""
        time = sealed.iteration.start if isinstance(sealed, DiagnosedIteration) else sealed.end
        sources = self._sources or [_UNNAMED]
        source = sources[max(bisect_right(sources, time, key=attrgetter("since")) - 1, 0)]
        return trace_of(sealed, source.target, source.version, local_ids=local_ids)

    def now(self) -> Now:
        """Returns the verdict alone. A status or a report also lists the open problems."""
        preview = self._preview()
        present = self._present(preview.diagnosis, preview.last_period)
        return with_doubt(verdict_of(present), present, self._reader.unread)

    def cluster(self) -> Cluster:
        """Returns the cluster as it is now."""
        preview = self._preview()
        return self._present(preview.diagnosis, preview.last_period).cluster

    def status(self) -> Status:
        return self.snapshot().status()

    def report(self, read: Input = Input()) -> Report:
        return self.snapshot().report(read)

    def snapshot(self) -> Snapshot:
        preview = self._preview()
        return Snapshot(
            present=self._present(preview.diagnosis, preview.last_period),
            settings=self._settings,
            records=(*self._records.kept, *preview.records),
            kept_from=self._records.kept_from,
            node_adds=(*self._node_adds, *self._open_node_adds()),
            replacements=tuple(self._tracker.node_adds.replacements(self._now)),
            waits=self._waits.copy(),
            outages=tuple(replace(e, end=self._now) if e.ongoing else e for e in self._outages),
            signals_seen=tuple(self._signals_seen),
            signal_states=dict(self._signal_states),
            latest=self._latest.at if self._latest else None,
            clock_stepped_back=self._timeline.clock_stepped_back,
            unknown_messages=self._reader.unread,
            dropped_lines=self.dropped_lines,
        )

    def _open_node_adds(self) -> list[NodeAdd]:
        return self._tracker.node_adds.as_they_stand(self._now, self._preview().diagnosis.cluster)

    def _release(self, until: float) -> list[Sealed]:
        return [*self.feed_in_order(self._buffer.release(until))]

    def _note_kind(self, kind: type) -> Signal | None:
        """Records that a signal was seen, if this kind of observation comes from one."""
        if signal := _SIGNALS.get(kind):
            self._signals_seen[signal] = None
        return signal

    def _note_signal(self, state: SignalState) -> None:
        """Opens or closes an outage. A signal that was never up has none: it is a blind spot."""
        signal, time = state.signal, state.time
        before, self._signal_states[signal] = self._signal_states.get(signal), state
        if (before and before.up and not state.up) or signal in self._outages.recent:
            lost = Outage(signal=signal, problem=state.problem, start=time, end=time, ongoing=True)
            self._outages.add(lost)
            if state.up:
                self._outages.retire(signal)
                del self._outages.past[:-_MOST_OUTAGES]

    def _on_tick(self, *, live: bool) -> list[Sealed]:
        """Returns what becomes final only because time has passed."""
        now = self._now
        self.began = self.began or now
        self._next_tick, self._last_sealed = now + _TICK_SECONDS, self._last_sealed or now
        finished = self._timeline.advance(now, live=live)
        sealed = self._seal(finished) if finished else []
        if self._tracker.is_busy:
            sealed += self._seal(self._tracker.finished(now))
        if now >= self._next_check and self._timeline.is_silent(now):
            pause = (now - self._last_sealed) / _CHECKS_PER_SILENCE
            self._next_check = now + min(max(_SHORTEST_PAUSE, pause), _LONGEST_PAUSE)
            diagnosis, period, *_ = self._diagnose_open_periods()
            self._note_source(period)
            sealed += self._finding_traces.due(self._present(diagnosis, period))
        return sealed

    def _seal(self, finished: Sequence[Finished | NodeAdd | NodeRemoval]) -> list[Sealed]:
        sealed: list[Sealed] = []
        for item in finished:
            if isinstance(item, Period):
                sealed += self._seal_period(item)
                continue
            sealed.append(item)
            if isinstance(item, NodeAdd):
                self._node_adds.append(item)
        return sealed

    def _seal_period(self, period: Period) -> list[Sealed]:
        self._last_sealed = self._now
        # Other signals can change the cluster without leaving a fact in the period.
        only_a_log = len(self._signals_seen) == 1
        if only_a_log and (iteration := self._repeats.verdict_on(period)):
            self._records.add(record_of(period, iteration))
            self._next_check = self._now + _TICK_SECONDS  # The loop is not silent.
            return [iteration]
        self._catch_up(self._diagnosis)
        cluster = self._tracker.after(self._diagnosis.cluster, period, self._now)
        self._tracker.commit(period, cluster)
        iteration = self._diagnosis.apply(period, cluster)
        self._records.add(record_of(period, iteration, cluster.cpu.of_period))
        record_waits(self._waits, period, cluster)
        self._note_source(period)
        is_quiet = not (self._waits.recent or self._tracker.is_busy)
        self._repeats.learn(period, iteration if is_quiet else None, self._diagnosis)
        sealed: list[Sealed] = [iteration] if iteration else []
        if not iteration or period.close == "exit":  # The next period may close these problems.
            sealed += self._finding_traces.due(self._present(self._diagnosis, period))
        return sealed

    def _catch_up(self, diagnosis: Diagnosis) -> None:
        """Counts the repeats that were skipped, and runs the rules on the last of them."""
        if skipped := self._repeats.skipped:
            before, last = self._repeats.latest
            if skipped > 1:
                cluster = self._tracker.after(diagnosis.cluster, before, self._now)
                diagnosis.extend(skipped - 1, before, cluster)
            diagnosis.apply(last, self._tracker.after(diagnosis.cluster, last, self._now))

    def _preview(self) -> _Preview:
        self._cached_preview = self._cached_preview or self._diagnose_open_periods()
        return self._cached_preview

    def _diagnose_open_periods(self) -> _Preview:
        """Applies the open periods to a copy of the diagnosis, so that nothing changes."""
        diagnosis, records, iterations = self._diagnosis.copy(), [], []
        if self._final_period:
            return _Preview(diagnosis, self._final_period, [], [])
        self._catch_up(diagnosis)
        periods = self._timeline.open_periods(self._now or self._started)
        for period in periods:
            cluster = self._tracker.after(diagnosis.cluster, period, self._now)
            iteration = diagnosis.apply(period, cluster)
            records.append(record_of(period, iteration, cluster.cpu.of_period))
            iterations += [iteration] if iteration else []
        return _Preview(diagnosis, periods[-1], records, iterations)

    def _present(self, diagnosis: Diagnosis, period: Period) -> Present:
        some_signal_is_up = any(state.up for state in self._signal_states.values())
        lost = [each.start for each in self._outages.recent.values()]
        return Present(
            time=self._now or self._started,
            diagnosis=diagnosis,
            process=period.process,
            objects=self._tracker.objects.view(self._now),
            silence=period.silence,
            finding_traces=self._finding_traces.ids,
            blind_since=None if some_signal_is_up else max(lost, default=None),
            no_autoscaler=self._no_autoscaler,
        )

    def _note_source(self, period: Period) -> None:
        last, process = self._sources[-1] if self._sources else _UNNAMED, period.process
        if last.target != process.target or last.version != process.version:
            since = max(period.start, last.since)
            self._sources.append(_TraceSource(since, process.target, process.version))
