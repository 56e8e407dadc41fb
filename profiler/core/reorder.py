"""Puts the observations of live sources, which run out of step, back in time order."""

import heapq
from collections.abc import Iterator
from itertools import count

from profiler.model.observations import Observation

_MOST_HELD = 50_000  # past that, a source that lags is not waited for


class ReorderBuffer:
    """Holds each observation until a tick promises that no earlier one is to come."""

    def __init__(self) -> None:
        self._held: list[tuple[float, int, Observation]] = []
        self._arrivals = count()

    def hold(self, seen: Observation) -> None:
        heapq.heappush(self._held, (seen.time, next(self._arrivals), seen))

    def release(self, until: float) -> Iterator[Observation]:
        while self._held and (self._held[0][0] <= until or len(self._held) > _MOST_HELD):
            yield heapq.heappop(self._held)[2]
