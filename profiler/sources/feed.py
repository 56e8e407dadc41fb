"""Where the live sources meet: their common clock, their health, and the core's watermark."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from profiler.model.observations import (
    LogRecord,
    ObjectEvent,
    Observation,
    Signal,
    SignalState,
    Target,
    Tick,
)
from profiler.sources.gaps import Gap

TICK_SECONDS = 0.25
REORDER_SECONDS = 1.0  # how late a healthy source may deliver
_OBJECTS_PER_TICK = 100  # so that other tasks have their turns while a long list is judged
# Each object is held until no earlier one can come, so the faster a list is read, the more memory
# it takes. A fifth of a core reads fewer than this anyway.
_MOST_NEW_OBJECTS = 1000  # in TICK_SECONDS


class Lines(NamedTuple):
    """A stretch of the log, as it was written."""

    lines: Sequence[str]
    until: float  # about the time of the last
    writer: Target | None  # None for a file
    unparsed: int
    form: str


class Consumer(Protocol):
    def take(self, item: Observation | Tick) -> None: ...

    def take_lines(self, read: Lines) -> None: ...

    def drop(self, what: str, count: int = 1) -> None: ...

    def begin_after(self, time: float) -> None:
        """The log's clock is not ours, and this is where it stood when we started."""

    def start_over(self, time: float) -> None:
        """Nothing has been seen yet, and the first line is from this time, before the last Tick."""

    def fault(self, place: str, error: Exception) -> None: ...


class Feed:
    def __init__(self, consumer: Consumer, *, log_only: bool = False) -> None:
        """With `log_only`, no other source tells the time, so the log may be of any age."""
        self.consumer, self.log_only = consumer, log_only
        self._blank = log_only
        self.lag = 0.0  # of the log's clock behind ours
        self._hold = math.inf
        self._ticked = -math.inf
        self._context: list[Target | SignalState | ObjectEvent] = []
        self._objects = self._objects_at_tick = 0
        self._tick_over = asyncio.Event()
        self._stops: deque[float] = deque()  # times that no tick passes at once

    def now(self) -> float:
        return time.time() - self.lag

    @property
    def catching_up(self) -> bool:
        return self._ticked < self.now() - 3 * REORDER_SECONDS

    def emit(self, observation: Observation) -> None:
        self.consumer.take(observation)
        if isinstance(observation, ObjectEvent):
            self._objects += 1
            if self._objects % _OBJECTS_PER_TICK == 0:
                self._stops.append(observation.time)

    def announce(self, context: Target | SignalState | ObjectEvent) -> None:
        """Emits what the next log lines must be read by, ahead of them however old they are."""
        self._context.append(context)

    def emit_log(self, records: Sequence[LogRecord]) -> None:
        """Also ticks, so that a long backlog passes through the core instead of piling up."""
        self._emit_context(records[0].time)
        if self._blank and records[0].time < self._ticked:
            self._ticked = -math.inf
            self.consumer.start_over(records[0].time)
        self._blank = False
        for record in records:
            self.consumer.take(record)
        self.hold(records[-1].time)
        if records[-1].time > self._ticked + REORDER_SECONDS + TICK_SECONDS:
            self.tick(self.now() - REORDER_SECONDS)

    def hold(self, time: float = -math.inf) -> None:
        """The log is complete only up to `time`, so nothing later may be judged yet."""
        self._hold = time

    def release(self) -> None:
        """The log has no more to give just now."""
        self._hold = math.inf

    def tick(self, time: float) -> bool:
        """Returns whether it stopped short, for the number of objects that were waiting."""
        time = min(time, self._hold)
        if is_short := bool(self._stops) and self._stops[0] < time:
            time = self._stops.popleft()
        if time > self._ticked:
            self._emit_context(self._ticked if math.isfinite(self._ticked) else time)
            self._ticked = time
            self.consumer.take(Tick(time))
        return is_short

    async def keep_ticking(self) -> None:
        while True:
            # Read before the sleep: after a pause of our own, the sources have yet to catch up.
            before = time.time()
            await asyncio.sleep(TICK_SECONDS)
            while self.tick(before - self.lag + TICK_SECONDS - REORDER_SECONDS):  # noqa: ASYNC110
                await asyncio.sleep(0)
            self._objects_at_tick = self._objects
            self._tick_over.set()
            self._tick_over.clear()

    async def next_tick(self) -> None:
        """For a task that polls what ticks change. A timer of its own would cost a wake-up."""
        await self._tick_over.wait()

    async def room_for_objects(self) -> None:
        """For a task that reads a list, between two pieces of it. Other tasks always get a turn."""
        if self._objects - self._objects_at_tick >= _MOST_NEW_OBJECTS:
            await self.next_tick()
        else:
            await asyncio.sleep(0)

    def _emit_context(self, latest: float) -> None:
        for context in self._context:
            self.consumer.take(replace(context, time=min(context.time, latest)))
        self._context.clear()


class Health:
    """A signal is up once all of its parts work, and down while any does not."""

    def __init__(self, feed: Feed, signal: Signal, parts: Sequence[str] = ("",)) -> None:
        self._feed, self._signal, self._parts = feed, signal, parts
        self._gaps: dict[str, Gap | None] = {}
        self._told: list[Gap] | None = None

    def report(self, gap: Gap | None, part: str = "") -> None:
        self._gaps[part] = gap
        gaps = [gap for part in self._parts if (gap := self._gaps.get(part))]
        if gaps == self._told or (not gaps and len(self._gaps) < len(self._parts)):
            return
        self._told = gaps
        problem = "; ".join(dict.fromkeys(gap.problem for gap in gaps))
        fix = " ".join(dict.fromkeys(gap.fix for gap in gaps))
        state = SignalState(self._feed.now(), self._signal, not gaps, problem, fix)
        (self._feed.announce if self._signal == "log" else self._feed.emit)(state)
