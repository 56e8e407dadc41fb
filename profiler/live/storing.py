"""Keeps traces in the store, and remembers across restarts what has been dealt with."""

import logging
import math
import threading
from collections.abc import Sequence
from pathlib import Path

from profiler.live.options import Retention
from profiler.model import names
from profiler.model.errors import Failure
from profiler.model.report import DiagnosedIteration, Finding, Sealed
from profiler.model.timeline import Traffic
from profiler.model.trace import Trace
from profiler.sinks.store import Store

_PRUNE_SECONDS = 60
# By how much a measured end can pass the start of an iteration that follows with no sleep.
_OVERLAP_SECONDS = 0.05

log = logging.getLogger(__name__)


class Archive:
    """The store, opened when it first can be. Its methods block, and raise Failure."""

    def __init__(self, path: Path, retention: Retention) -> None:
        self._path, self._retention = path, retention
        self._store: Store | None = None
        self._opening = threading.Lock()
        self._pruned = -math.inf

    def open(self) -> Store:
        with self._opening:
            self._store = self._store or Store(self._path)
            return self._store

    def add(self, traces: Sequence[Trace]) -> None:
        store = self.open()
        roots = [trace.root for trace in traces]
        now = max(root.end for root in roots)  # An old log's traces age by its own clock.
        store.add(traces)
        if iterations := [root for root in roots if root.name == names.ITERATION]:
            last = iterations[-1]
            store.watermark = max(last.start, last.end - _OVERLAP_SECONDS)
        if now - self._pruned > _PRUNE_SECONDS:
            store.prune(now, self._retention.seconds, self._retention.size)
            self._pruned = now

    def close(self) -> None:
        if self._store:
            self._store.close()


class Watermark:
    """Tells what is new from what an earlier run has exported and counted.

    Each start reads the log's backlog again, so that the report has a past.
    """

    def __init__(self, started: float, archive: Archive | None) -> None:
        self.started = started
        self._store: Store | None = None
        self._stored: float | None = None
        try:
            if archive:
                self._stored = archive.open().watermark
                self._store = archive.open()
        except Failure as failure:
            log.warning("%s", failure)

    def is_new(self, sealed: Sealed) -> bool:
        if not self._store:
            return _moment(sealed) > self.started
        if self._stored is None:
            return True
        if isinstance(sealed, Finding | Traffic):  # These tell of the present.
            return sealed.end > self.started
        if _moment(sealed) <= self._stored:
            return False
        # Only iterations move the watermark, so another trace may be past it and yet be stored.
        return sealed.end > self.started or not self._store.starting_with(sealed.trace_id, 1)


def _moment(sealed: Sealed) -> float:
    """An iteration's start is the same in every reading. Its end depends on the signals at hand."""
    return sealed.iteration.start if isinstance(sealed, DiagnosedIteration) else sealed.end
