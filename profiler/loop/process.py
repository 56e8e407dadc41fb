"""Keeps all that is known of one autoscaler process, and notices when another replaces it."""

import math
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from profiler.model.facts import process as lifecycle
from profiler.model.facts.api import Failed
from profiler.model.facts.loop import Fact, LoopTriggered, Sampled
from profiler.model.figures import Evidence, Figure
from profiler.model.observations import Signal, Target
from profiler.parsing import go

DEFAULT_SCAN_SECONDS = 10.0
LEASE_WAIT_SECONDS = 20.0  # After a restart, it waits this long for the lease that it held.
ENOUGH_COMPLETE_ITERATIONS = 2  # This many show that a log is neither filtered nor sampled.

_SHORTEST_SLEEP = 0.99  # Nobody sets a scan interval of under a second.
_JITTER = 0.03  # A sleep can seem this much shorter than it was.
_NEARLY_EXACT = 0.1  # A sleep so little over a whole number of seconds is taken for that number.
_ROUND_NUMBER = 5  # Any other interval is taken for a multiple of this many seconds.
_WELL_KNOWN = 3  # This many sleeps of the same length outweigh one shorter sleep.
_CLOCK_SLACK = 2.0  # The kubelet and /proc round a start time, each in its own way.
_SAME_SOURCE_SLACK = 0.5  # One source's figure for the start time varies by less than this.
_LONGEST_NUMBER = 5  # A part of a version has at most this many digits.
_ABOUT_THE_ELECTION = frozenset(
    {
        lifecycle.Campaigning,
        lifecycle.LeaseHeld,
        lifecycle.LeaseWon,
        lifecycle.CacheSyncing,
        Sampled,
    }
)


class Visibility(Struct, frozen=True):
    """What the signals have been found to show. It decides what a missing line means."""

    log: bool = False
    waits: bool = False  # The log has every wait over 50 ms.
    logged_calls: bool = False
    tapped_calls: bool = False
    routine: bool = False  # The log has lines that nobody would grep for.
    whole_iterations: int = 0  # seen from start to decision since lines were last missing
    filtered: bool = False  # The log lacks lines that must have been printed.

    @property
    def calls(self) -> bool:
        return self.logged_calls or self.tapped_calls


class ProcessView(Struct, frozen=True, kw_only=True):
    """A process at one moment: its version, its flags, its election and its end."""

    number: int = 0  # counts the processes in the input
    target: Target = Target(0.0)
    managed: lifecycle.Platform = ""  # This platform runs it, so its flags cannot be set.
    version: str | None = None
    provider: str = ""  # the cloud provider, as the log names it
    configured: lifecycle.Configured | None = None
    logged_flags: Mapping[str, str] = {}
    flags: Mapping[str, str] = {}  # its Pod's flags, overridden by the logged ones
    visible: Visibility = Visibility()

    frequent_loops: bool = False  # A pending pod can cut the sleep short.
    logged_interval: float | None = None  # the scan interval, as a trigger line states it
    inferred_interval: float | None = None  # the same, by the shortest sleep
    exact_sleeps: int = 0  # how many sleeps were nearly exactly the inferred interval

    started: float | None = None  # None if the input begins after the start
    started_by: Mapping[Signal, float] = {}  # the start time, as each signal gives it
    first_life: float | None = None  # when it first did more than start
    campaigning: Evidence | None = None
    held: lifecycle.LeaseHeld | None = None
    won: Evidence | None = None
    syncing: Evidence | None = None
    looped: bool = False
    ending: Fact | None = None  # what showed that it is over
    previous_said_why: bool = False  # The process before this one logged why it ended.

    @property
    def release(self) -> tuple[int, ...] | None:
        """Returns the version as numbers, such as (1, 31, 5)."""
        return _as_numbers(self.version) if self.version else None

    @property
    def scan_interval(self) -> Figure | None:
        """Returns the scan interval by the trigger lines, the flags or the sleeps."""
        if self.logged_interval is not None:
            return Figure(self.logged_interval, "measured")
        if "scan-interval" in self.flags:
            if by_flag := _interval_in(self.flags["scan-interval"]):
                return by_flag
        elif self.configured:
            return Figure(DEFAULT_SCAN_SECONDS, "measured")
        return Figure(self.inferred_interval, "inferred") if self.inferred_interval else None

    @property
    def scan_seconds(self) -> float:
        """Returns the scan interval in seconds, or the default if it is not known."""
        return interval.seconds if (interval := self.scan_interval) else DEFAULT_SCAN_SECONDS

    @property
    def startup_taints(self) -> tuple[str, ...]:
        return self.flag_values("startup-taint", "ignore-taint", "startup-taint-prefix")

    @property
    def passing_taints(self) -> tuple[str, ...]:
        """Returns the taints that the flags take out of templates. A prefix ends in an asterisk."""
        prefixes = (f"{each}*" for each in self.flag_values("startup-taint-prefix"))
        return (*self.flag_values("startup-taint", "ignore-taint", "status-taint"), *prefixes)

    def flag_values(self, *flags: str) -> tuple[str, ...]:
        """Returns the values of flags that take a list. The log prints them in brackets."""
        named = ",".join(self.flags.get(flag, "") for flag in flags)
        return tuple(filter(None, named.replace("[", "").replace("]", "").split(",")))

    @property
    def leads(self) -> bool | None:
        if self.ending is None and (self.won or self.looped):
            return True
        return False if self.ending or self.campaigning or self.held else None

    @property
    def said_why_it_ended(self) -> bool:
        return isinstance(self.ending, (Failed, lifecycle.Stopping, lifecycle.HandedOver))

    def sleeps_as(self, trigger: LoopTriggered) -> bool:
        """Returns whether all that this line shows of the sleep is known already."""
        return self.frequent_loops and trigger.seconds in (None, 0, self.logged_interval)

    def with_frequent_loops(self) -> "ProcessView":
        """Forgets an unconfirmed interval, since a pending pod may have cut that sleep short."""
        interval = self.inferred_interval if self.exact_sleeps > 1 else None
        return replace(self, frequent_loops=True, inferred_interval=interval)

    def with_sleep(self, at_most: float) -> "ProcessView":
        """Learns the scan interval from the shortest time between two iterations' signs."""
        known, confirmed = self.inferred_interval, self.exact_sleeps == _WELL_KNOWN
        if self.frequent_loops or at_most < _SHORTEST_SLEEP:
            return self
        if known and confirmed and at_most + _JITTER >= known:
            return self
        seconds = as_people_set_it(at_most)
        exact = at_most - seconds < _NEARLY_EXACT
        if known and seconds >= known:
            confirms = exact and seconds == known
            return replace(self, exact_sleeps=self.exact_sleeps + 1) if confirms else self
        if self.exact_sleeps > 1 and not exact:
            return self  # A pending pod cut this sleep short, and the log lacks the trigger line.
        if confirmed:
            return replace(self, exact_sleeps=0)  # The clock stepped back, unless this recurs.
        return replace(self, inferred_interval=seconds, exact_sleeps=int(exact))


@lru_cache(maxsize=16)
def _as_numbers(version: str) -> tuple[int, ...] | None:
    numbers = version.partition("-")[0].split(".")[:3]
    plain = all(number.isdecimal() and len(number) <= _LONGEST_NUMBER for number in numbers)
    return tuple(map(int, numbers)) if plain and len(numbers) > 1 else None


@lru_cache(maxsize=16)
def _interval_in(flag: str) -> Figure | None:
    with suppress(ValueError):  # The value can be a reference to a variable.
        return Figure(go.duration(flag.rpartition(",")[2]), "measured")
    return None


def as_people_set_it(at_most: float) -> float:
    """Rounds a sleep down to a multiple of five, unless it is nearly exactly another number."""
    whole = math.floor(at_most + _JITTER)
    exact = whole < _ROUND_NUMBER or at_most - whole < _NEARLY_EXACT
    return float(whole if exact else whole - whole % _ROUND_NUMBER)


def is_from_later_process(process: ProcessView, fact: Fact) -> bool:
    """Returns whether the fact must come from a process that has replaced this one."""
    ending = process.ending
    if (started := start_time(fact)) is not None:
        if (known := process.started_by.get(fact.at.source)) is not None:
            return started > known + (0 if fact.at.source == "log" else _SAME_SOURCE_SLACK)
        lived = ending.at.time if ending else process.first_life
        return lived is not None and started > lived + (0 if ending else _CLOCK_SLACK)
    if type(fact) is lifecycle.FlagSet:  # Flags are logged just before the version.
        return bool(ending or process.first_life)
    if type(fact) is lifecycle.Campaigning:
        won = process.won is not None and process.won.source == "log"
        return bool(ending or won or process.looped)
    refused = type(fact) is Failed and fact.fault.kind == "usage"
    if refused and (process.looped or isinstance(ending, lifecycle.Stopping)):
        return True  # Flags are read first of all, and the error has no time of its own.
    if ending is None:
        return False
    alive = fact.stage is not None or isinstance(
        fact, lifecycle.LeaseWon | lifecycle.LeaseHeld | Failed
    )
    handed_over = isinstance(ending, lifecycle.HandedOver)
    return handed_over or (alive and fact.at.time > ending.at.time + _CLOCK_SLACK)


def is_ended_by(process: ProcessView, fact: Fact) -> bool:
    """Returns whether the fact shows the end of a process that was running."""
    if type(fact) is lifecycle.Exited:
        born = process.started or process.first_life
        return born is not None and fact.finished > born + _CLOCK_SLACK
    if type(fact) is Failed:
        return fact.step in ("fatal", "panic")
    return type(fact) in (lifecycle.Stopping, lifecycle.HandedOver)


def successor(process: ProcessView) -> ProcessView:
    """Returns the next process. It keeps the Pod's spec, but not the flags that were logged."""
    spec = None if isinstance(process.ending, lifecycle.HandedOver) else process.configured
    return ProcessView(
        number=process.number + 1,
        target=process.target,
        managed=process.managed,
        version=process.version if spec else None,
        configured=spec,
        flags=spec.flags if spec else {},
        previous_said_why=process.said_why_it_ended,
    )


def with_fact(process: ProcessView, fact: Fact) -> ProcessView:
    """Returns the process with what the fact says of its start, its settings or its election."""
    source, time = fact.at.source, fact.at.time
    if (started := start_time(fact)) is not None and source not in process.started_by:
        earliest = min(process.started or started, started)
        process = replace(
            process, started=earliest, started_by={**process.started_by, source: started}
        )
    is_about_election = type(fact) in _ABOUT_THE_ELECTION
    process = _with_election(process, fact) if is_about_election else _with_settings(process, fact)
    if process.first_life is None and (process.campaigning or process.won or fact.stage):
        return replace(process, first_life=time)
    return process


def _with_settings(process: ProcessView, fact: Fact) -> ProcessView:
    if type(fact) is lifecycle.Booted and fact.version is not None:
        return replace(process, version=fact.version)
    if type(fact) is lifecycle.FlagSet:
        flag = {fact.name: fact.value}
        logged, flags = {**process.logged_flags, **flag}, {**process.flags, **flag}
        return replace(process, logged_flags=logged, flags=flags)
    if type(fact) is lifecycle.Configured:
        version, flags = process.version or fact.version, {**fact.flags, **process.logged_flags}
        return replace(process, configured=fact, version=version, flags=flags)
    if type(fact) is lifecycle.Following:
        return replace(process, target=fact.target)
    if type(fact) is lifecycle.Managed:
        return replace(process, managed=fact.platform)
    if type(fact) is LoopTriggered and not process.sleeps_as(fact):
        interval = fact.seconds or process.logged_interval
        return replace(process, frequent_loops=True, logged_interval=interval)
    return process


def _with_election(process: ProcessView, fact: Fact) -> ProcessView:
    match fact:
        case lifecycle.Campaigning():
            return replace(process, campaigning=fact.at)
        case lifecycle.LeaseHeld() if fact.holder or not process.held:
            return replace(process, held=fact)
        case lifecycle.LeaseWon():
            won = process.won if process.won and process.won.source == "log" else fact.at
            return replace(process, won=won, provider=fact.provider or process.provider)
        case lifecycle.CacheSyncing() if not process.syncing:
            return replace(process, syncing=fact.at)
        case Sampled(leading=True) if not process.won:
            text = "/metrics has the autoscaler's series"
            return replace(process, won=Evidence("metrics", fact.at.time, text))
        case Sampled(leading=False) if not process.campaigning:
            text = "/metrics has none of the series that the leader registers"
            return replace(process, campaigning=Evidence("metrics", fact.at.time, text))
    return process


def start_time(fact: Fact) -> float | None:
    """Returns when the process started, if the fact says so."""
    if type(fact) is lifecycle.Booted:
        return fact.started or fact.at.time
    return fact.process_started if type(fact) is Sampled else None
