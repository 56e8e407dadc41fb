"""Defines the period that a rule is given, and answers how far its iteration came."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal, TypeVar

from msgspec import Struct

from profiler.loop.process import ProcessView
from profiler.model.facts.loop import Fact, Sampled, Stage
from profiler.model.facts.scaling import NoOptions, Resized
from profiler.model.figures import Evidence
from profiler.model.timeline import Call, Iteration

F = TypeVar("F", bound=Fact)

# A period closes because its iteration is over, its process has exited, or the input ends here.
Close = Literal["over", "exit", "open"]


class Facts(dict[type[Fact], tuple[Fact, ...]]):
    """A period's facts by their exact type, each kind in time order."""

    __slots__ = ()

    def __init__(self, facts: Iterable[Fact]) -> None:
        by_kind: dict[type[Fact], list[Fact]] = defaultdict(list)
        for fact in facts:
            by_kind[type(fact)].append(fact)
        for kind, alike in by_kind.items():
            self[kind] = tuple(alike)

    def of(self, kind: type[F]) -> tuple[F, ...]:
        return self.get(kind, ())  # type: ignore[return-value]

    def first(self, kind: type[F]) -> F | None:
        return self[kind][0] if kind in self else None  # type: ignore[return-value]

    def last(self, kind: type[F]) -> F | None:
        return self[kind][-1] if kind in self else None  # type: ignore[return-value]


class Reached(Struct, frozen=True):
    """How far an iteration was seen to come."""

    start_observed: bool = False  # If not, it is diagnosed, but listed only if it has an id.
    start_line: Fact | None = None
    last_line: Fact | None = None  # the last line that the loop itself logged
    stage: Stage = Stage.START
    lines_missing: bool = False
    wrote_status: bool = False


class Scrapes(Struct, frozen=True):
    """What /metrics showed during a period."""

    latest: Sampled | None = None
    around: tuple[Sampled, Sampled] | None = None  # before and after, if they saw one iteration
    timers: dict[str, float] | None = None  # the seconds of each function that ran between those


class Silence(Struct, frozen=True):
    """A time with no sign of the loop, which is too long to be its sleep.

    It is `stalled` if a replica runs, `absent` if none does, and `unseen` if we cannot tell.
    """

    kind: Literal["stalled", "absent", "unseen"]
    start: float
    end: float
    evidence: Evidence | None  # shows whether the process runs
    stage: Stage | None = None  # where an iteration stopped; None if it had finished
    pod_exists: bool = True  # An absent autoscaler whose pod exists has a waiting container.
    over: bool = False  # The loop has been seen again, or another kind of silence has followed.

    @property
    def is_hang(self) -> bool:
        """Returns whether an iteration is stuck, and still has not moved."""
        return self.kind == "stalled" and self.stage is not None and not self.over


class Period(Struct, frozen=True):
    """An iteration with the sleep beside it, or a time with no iteration."""

    start: float
    end: float
    close: Close
    facts: Facts
    process: ProcessView
    scrapes: Scrapes
    idle_calls: tuple[Call, ...]  # sent outside the iteration
    slow_from: float  # An iteration of this many seconds is slow.
    silences: tuple[Silence, ...] = ()  # any that have just ended, then any that still lasts
    reached: Reached = Reached()
    trace_id: str | None = None  # of its iteration, if that has a trace
    iteration: Iteration | None = None

    @property
    def slow(self) -> bool:
        return self.iteration is not None and self.iteration.duration.seconds >= self.slow_from

    @property
    def has_all_its_lines(self) -> bool:
        """Returns whether the log has the start line, and shows no sign of a cut or a filter."""
        reached = self.reached
        return bool(reached.start_line) and not (
            reached.lines_missing or self.process.visible.filtered
        )

    @property
    def silence(self) -> Silence | None:
        """Returns the silence that still goes on, if there is one."""
        return self.silences[-1] if self.silences and not self.silences[-1].over else None

    @property
    def stalled(self) -> bool:
        """Returns whether its iteration hangs."""
        return bool(self.silences) and self.silences[-1].is_hang


def never_looped(period: Period) -> bool:
    """Returns whether the process exited, or the input ended, before any iteration."""
    process = period.process
    over = process.ending is not None and period.close != "exit"
    return period.iteration is None and period.close != "over" and not process.looped and not over


def looked_at_pods(period: Period) -> bool | None:
    """Returns whether the iteration got as far as the pending pods, or None if no signal says."""
    reached, timers = period.reached, period.scrapes.timers
    if reached.stage >= Stage.FILTER or any(
        call.origin == "loop"
        and call.request.verb in ("update", "patch")
        and call.request.resource == "nodes"
        for call in (period.iteration.calls if period.iteration and period.slow else ())
    ):
        return True
    if timers is not None:
        return "filterOutSchedulable" in timers
    whole = reached.start_line and not reached.lines_missing and period.close == "over"
    return False if whole else None


def decided(period: Period) -> bool:
    """Returns whether the iteration has logged what it will do about the pending pods."""
    stage, facts = period.reached.stage, period.facts
    if stage is Stage.SCALE_UP:
        return NoOptions in facts or Resized in facts
    return stage >= Stage.DECIDE


def ran_to_its_end(period: Period) -> bool:
    """Returns whether the iteration was seen from its start to its end, even an early one."""
    reached = period.reached
    over = period.close == "over" or reached.wrote_status
    return over and reached.start_observed and not reached.lines_missing


def scrape_after(period: Period) -> Sampled | None:
    """Returns the scrape that follows the iteration, if that got far enough to set the gauges."""
    scrape = period.scrapes.latest
    return scrape if scrape and period.close == "over" and looked_at_pods(period) else None


def scrape_evidence(scrape: Sampled, text: str) -> Evidence:
    return Evidence("metrics", scrape.at.time, text)


def any_evidence(period: Period) -> Evidence:
    """Returns the line or the scrape that best shows that the period took place."""
    if line := period.reached.last_line or period.reached.start_line:
        return line.at
    if period.scrapes.latest and period.iteration:
        return scrape_evidence(
            period.scrapes.latest, 'last_activity{activity="main"} shows an iteration'
        )
    last = (period.facts.of(kind)[-1].at for kind in period.facts)
    return next(last, Evidence("log", period.start, "nothing was logged"))


def from_objects_alone(period: Period) -> bool:
    """Returns whether no signal shows the loop or a start-up, as with kubectl's output."""
    process = period.process
    starting = process.visible.log and (process.started or process.campaigning)
    return period.iteration is None and not (process.looped or process.number or starting)
