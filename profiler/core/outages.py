"""Remembers when each live signal was lost, and when it came back."""

from collections import deque

from msgspec.structs import replace

from profiler.model.observations import Signal, SignalState
from profiler.model.report import Outage

_MOST_OUTAGES = 200  # that have ended


class Outages:
    """A signal that was never up has no outage: it is a blind spot."""

    def __init__(self) -> None:
        self.were_up: set[Signal] = set()
        self._open: dict[Signal, Outage] = {}
        self._ended: deque[Outage] = deque(maxlen=_MOST_OUTAGES)

    def note(self, state: SignalState) -> None:
        signal, time = state.signal, state.time
        if state.up:
            self.were_up.add(signal)
            if outage := self._open.pop(signal, None):
                self._ended.append(replace(outage, end=time, ongoing=False))
        elif signal in self.were_up:
            self._open.setdefault(signal, Outage(signal, time, time, state.problem, ongoing=True))

    def until(self, now: float) -> tuple[Outage, ...]:
        """Oldest first."""
        still = (replace(each, end=now) for each in self._open.values())
        return tuple(sorted((*self._ended, *still), key=lambda each: each.start))
