"""Follows the facts from one process to the next, and returns each period when it is over."""

import math

from msgspec.structs import replace

from profiler.loop import process as processes
from profiler.loop.builder import build_period
from profiler.loop.calls import gather_calls
from profiler.loop.liveness import Liveness
from profiler.loop.period import Period, Silence
from profiler.loop.phases import startup_of
from profiler.loop.process import ProcessView
from profiler.loop.splitter import MOST_FACTS, IterationSplitter, Slice
from profiler.model.facts import process as lifecycle
from profiler.model.facts import scale_down
from profiler.model.facts.api import Failed, Responded, Tapped, Waited
from profiler.model.facts.cluster import (
    BudgetSeen,
    DependencySeen,
    NodeSeen,
    PodSeen,
    SliceSeen,
    StatusWritten,
)
from profiler.model.facts.groups import SimilarMisfit
from profiler.model.facts.loop import (
    CloudCalled,
    Fact,
    Harmless,
    LinesMissing,
    LoopStarted,
    LoopTriggered,
    OtherLine,
    PhaseBegan,
    Progress,
    Sampled,
    Stage,
    Warned,
)
from profiler.model.facts.scaling import GroupSkipped, NonePending, Pending, PodsChecked, SomeFit
from profiler.model.settings import Settings
from profiler.model.timeline import Call, Iteration, Startup, Traffic

Finished = Period | Startup | Traffic

# Most facts are of these kinds, which matter only to the iteration that they fall in.
_ABOUT_THE_ITERATION = frozenset(
    {Progress, PhaseBegan, OtherLine, Harmless, Warned, Waited, Responded, Tapped}
    | {scale_down.Utilization, scale_down.Unneeded, scale_down.DeferredLines}
    | {scale_down.CooldownChecked, scale_down.PodUnplaced}
)
# So do these, once the process has been seen to live.
_ABOUT_ITS_DECISIONS = frozenset(
    {NonePending, Pending, SomeFit, GroupSkipped, SimilarMisfit, PodsChecked, scale_down.NodeKept}
)
_ABOUT_THE_PROCESS = frozenset(
    {Sampled, Failed, lifecycle.Booted, lifecycle.FlagSet, lifecycle.Configured}
    | {lifecycle.Campaigning, lifecycle.LeaseHeld, lifecycle.LeaseWon, lifecycle.CacheSyncing}
    | {lifecycle.Stopping, lifecycle.HandedOver, lifecycle.Exited}
)
# These describe the cluster or our sources, and most of them belong to no period.
_ABOUT_THE_SURROUNDINGS = frozenset(
    {NodeSeen, PodSeen, BudgetSeen, SliceSeen, DependencySeen, StatusWritten, lifecycle.Exited}
    | {lifecycle.Following, lifecycle.Managed, lifecycle.SignalChanged, lifecycle.ReplicaSeen}
)
_CLOCK_STEP = 2.0  # Starts are logged in order, so one that is this much earlier is a clock step.


class Timeline:
    """Turns facts into periods and start-ups. Only `feed`, `advance` and `finish` change it."""

    def __init__(self, settings: Settings) -> None:
        self.process = ProcessView()
        self.clock_stepped_back: float | None = None  # when it last did
        self.dropped_facts = 0  # So many did not fit into their periods.
        self._settings = settings
        self._splitter = IterationSplitter([])
        self._liveness = Liveness(settings.stall_seconds)
        self._startup_is_due = True
        self._last_exit = self._last_start_line = 0.0
        self._last_end: float | None = None  # of an iteration whose sleep is not yet known

    def feed(self, fact: Fact) -> list[Finished]:
        """Takes the next fact, and returns whatever it finishes."""
        kind, process, splitter = type(fact), self.process, self._splitter
        if process.ending is None and (
            kind in _ABOUT_THE_ITERATION or (kind in _ABOUT_ITS_DECISIONS and process.first_life)
        ):
            self._liveness.note_life(fact.at)
            splitter.feed(fact)
            return self._drop_excess() if len(splitter.facts) > MOST_FACTS else []
        at = fact.at
        if kind in _ABOUT_THE_SURROUNDINGS and not self._note_surroundings(fact):
            return []
        if kind is LoopStarted:
            if at.time < self._last_start_line - _CLOCK_STEP:
                self.clock_stepped_back = at.time
            self._last_start_line = at.time
        about_process = kind in _ABOUT_THE_PROCESS or (
            type(fact) is LoopTriggered and not process.sleeps_as(fact)
        )
        steady = process.first_life and not process.ending
        finished = [] if steady and not about_process else self._follow_process(fact)
        if at.source != "objects" and kind is not LinesMissing:
            self._liveness.note_life(at)
        if self.process.ending:
            self._splitter.facts.append(fact)  # It comes too late to begin an iteration.
            return finished
        # A panic is only the process's end. It says nothing of the API server or of the cloud.
        if not (type(fact) is Failed and fact.step == "panic"):
            self._splitter.feed(fact)
        if about_process and processes.is_ended_by(self.process, fact):
            return finished + self._end_process(fact)
        return finished + self._seal(at.time)

    def advance(self, now: float, *, live: bool) -> list[Finished]:
        """Returns whatever the passing of time finishes. With `live`, no earlier fact follows."""
        finished = self._seal(now)
        self._liveness.advance(now, self.process, self._splitter, live=live)
        return finished + self._drop_excess() if self._splitter.has_many_facts else finished

    def finish(self, now: float) -> list[Finished]:
        """Returns all that is still open, as it stands, because the input has ended."""
        return self._seal(now) + self._commit(self._splitter.remaining("open"), now)

    def open_periods(self, now: float) -> list[Period]:
        """Returns the periods that are not over, as they now stand."""
        return self._periods(self._splitter.remaining("open"), now)

    def is_silent(self, now: float) -> bool:
        """Returns whether the loop has trouble starting, or `advance` has found it silent."""
        process, splitter = self.process, self._splitter
        if not process.looped:
            is_young = now - process.started_by.get("log", 0.0) < processes.LEASE_WAIT_SECONDS
            return not is_young or Failed in map(type, splitter.facts)
        return self._liveness.has_silences()

    def is_working(self) -> bool:
        """Returns whether the open iteration is known not to have ended."""
        return self._splitter.is_working

    def is_unfinished(self, iteration: Iteration) -> bool:
        """Returns whether the iteration may still be running.

        A log does not mark the end, so a quick one that has come to scale-down counts as over.
        """
        running = self._splitter.unfinished
        if not running or iteration.start < running.start:
            return False
        is_quick = iteration.duration.seconds < self._settings.slow_seconds
        seems_over = is_quick and running.stage >= Stage.UNNEEDED and not self.is_working()
        return iteration.duration.basis == "lower-bound" and not seems_over

    def is_about_to_seal(self, now: float) -> bool:
        """Returns whether an iteration has only just begun, and a scrape will show its end."""
        iterations = self._splitter.iterations
        young = bool(iterations) and now - iterations[0].start < self._settings.slow_seconds
        return young and self._splitter.scrapes.is_alive(now)

    def running_since(self) -> float | None:
        """Returns the start of the iteration that may still be running."""
        running = self._splitter.unfinished
        return running.start if running and running.start_observed else None

    def _note_surroundings(self, fact: Fact) -> bool:
        """Records a fact about the cluster or a source. Returns whether a period needs it too."""
        match fact:
            case NodeSeen() | PodSeen() | BudgetSeen() | SliceSeen() | DependencySeen():
                return False
            case StatusWritten():
                if not fact.fresh:  # A list found it, and it shows when the loop last ran.
                    self._liveness.count_from(min(fact.written, fact.at.time))
                return True
            case lifecycle.Exited(finished=finished):
                is_new, self._last_exit = finished != self._last_exit, finished
                return is_new  # Every update of its Pod repeats the last exit.
        self.process = processes.with_fact(self.process, fact)
        self._liveness.note(fact)
        return False

    def _follow_process(self, fact: Fact) -> list[Finished]:
        """Applies a fact to its process. If that is a new one, returns the old one's periods."""
        finished, started = [], processes.start_time(fact)
        if processes.is_from_later_process(self.process, fact):
            finished = [] if self.process.ending else self._end_process(fact)
            self.process = processes.successor(self.process)
            self._splitter = IterationSplitter(self._splitter.facts)
            self._liveness.count_from(started or fact.at.time)
            self._startup_is_due, self._last_end = True, None
        before, self.process = self.process, processes.with_fact(self.process, fact)
        if self.process.started != before.started:
            self._liveness.count_from(self.process.started or fact.at.time)
        # A first scrape shows that it leads, but not that it has only just been elected.
        if self.process.won != before.won and (fact.at.source == "log" or before.campaigning):
            self._liveness.count_from(fact.at.time)
        # A start that we read of long afterwards does not make the next iteration the first.
        fresh = fact.at.source == "log" or (type(fact) is Sampled and "main" not in fact.functions)
        if started is not None and fresh and not self._splitter.last_start:
            self._splitter.saw_boot = True
        return finished

    def _end_process(self, ending: Fact) -> list[Finished]:
        """Returns the last periods of a process that has ended."""
        time, splitter = ending.at.time, self._splitter
        if isinstance(ending, lifecycle.Exited):
            time = min(time, ending.finished + 1)  # The kubelet rounds it down to a second.
            self._liveness.lived = min(self._liveness.lived, time)  # Later signs are the next's.
        silences = self._liveness.silences(time, self.process, splitter)
        self.process = replace(self.process, ending=ending)
        finished = self._commit(splitter.remaining("exit"), time, silences)
        splitter.clear()
        self._liveness.count_from(time)
        return finished

    def _seal(self, now: float) -> list[Finished]:
        """Returns the periods to which no signal can add anything."""
        splitter = self._splitter
        if not splitter.iterations:
            return []
        if not self.process.looped:
            self.process = replace(self.process, looped=True)
        if self._last_end is not None and (following := splitter.iterations[0]).start_observed:
            latest_start = following.start + (0 if following.start_exact else 1)
            self.process = self.process.with_sleep(latest_start - self._last_end)
            self._last_end = None
        return self._commit(slices, now) if (slices := splitter.take_sealed(now)) else []

    def _commit(
        self, slices: list[Slice], now: float, silences: tuple[Silence, ...] | None = None
    ) -> list[Finished]:
        """Returns the slices' periods, and keeps what they show of the process."""
        finished: list[Finished] = []
        for period in self._periods(slices, now, silences):
            self.process = period.process
            if self._startup_is_due or period.idle_calls or not period.trace_id:
                finished += self._outside_iterations(period)
            if CloudCalled in period.facts:
                finished += _cloud_traffic(period)
            finished.append(period)
            if period.trace_id and period.close == "over" and not self._splitter.iterations:
                self._last_end = period.end
        self._liveness.clear_silences()
        return finished

    def _periods(
        self, slices: list[Slice], now: float, silences: tuple[Silence, ...] | None = None
    ) -> list[Period]:
        """Builds a period from each slice. It changes nothing."""
        process, liveness, periods = self.process, self._liveness, []
        if silences is None:
            silences = liveness.silences(now, process, self._splitter)
        for piece in slices:
            until = (liveness.watched_until if piece.close == "open" else liveness.lived) or now
            own = _silences_in(piece, slices, silences) if silences else ()
            period = build_period(piece, process, until, own, self._settings.slow_seconds)
            if own:
                period = replace(period, silences=liveness.confirmed_silences(period))
            periods.append(period)
            process = period.process
        return periods

    def _outside_iterations(self, period: Period) -> list[Finished]:
        """Returns the start-up before a process's first period, and the calls in no trace."""
        calls = list(period.idle_calls)
        finished: list[Finished] = []
        if period.iteration and not period.trace_id:
            calls += period.iteration.calls
        if self._startup_is_due:
            self._startup_is_due, started = False, period.process.started
            end = period.start if period.iteration else period.end
            # A start that lies before all that we saw of the process has nothing to show.
            if started is not None and started < end and self._splitter.saw_boot:
                own = [call for call in calls if call.start < end]
                calls = [call for call in calls if call.start >= end]
                finished.append(startup_of(period, started, end, own))
        return finished + _traffic(calls)

    def _drop_excess(self) -> list[Finished]:
        """Drops facts from a period that has too many, and returns the calls among them."""
        held = len(self._splitter.facts)
        excess = self._splitter.take_excess()
        if held > MOST_FACTS:  # Otherwise they only repeat what an idle process has said.
            self.dropped_facts += held - len(self._splitter.facts)
        return _traffic(gather_calls(excess, None, self.process)) if excess else []


def _traffic(calls: list[Call]) -> list[Finished]:
    return [Traffic(calls[-1].start, tuple(calls))] if calls else []


def _cloud_traffic(period: Period) -> list[Finished]:
    """Returns the period's cloud calls that are in no trace."""
    called = [e for e in period.facts.of(CloudCalled) if not (e.in_iteration and period.trace_id)]
    return [Traffic(called[-1].at.time, (), tuple(e.total for e in called))] if called else []


def _silences_in(
    piece: Slice, slices: list[Slice], silences: tuple[Silence, ...]
) -> tuple[Silence, ...]:
    """Returns a slice's silences. A hang belongs to its iteration, and any other to the last."""
    own = []
    for silence in silences:
        since = silence.start if silence.over and silence.stage else -math.inf
        begun = [each for each in slices if each.iteration and each.iteration.start <= since]
        if (begun or slices)[-1] is piece and (silence.over or piece.close != "over"):
            own.append(silence)
    return tuple(own)
