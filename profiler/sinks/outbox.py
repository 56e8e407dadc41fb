"""A bounded queue of whole traces, in front of something slow or absent: a back end, or a disk."""

import logging
import threading
import time
import zlib
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

import msgspec

from profiler.model.errors import OutsideFailure
from profiler.model.trace import Trace
from profiler.remote.retries import Backoff, FailureLog
from profiler.sinks.delivery import PartlyRejected, Postponed

MAX_BYTES = 16 * 2**20  # deflated: many hours of iterations that make a hundred calls each
_BATCH_SPANS = 1000  # within one request, so that a retry never repeats a part that arrived
_LONGEST_POSTPONEMENT = 3600.0

log = logging.getLogger(__name__)


class _Parcel(NamedTuple):
    packed: bytes
    spans: int


class Outbox:
    """Each trace that is put in is reported once, to `sent` or to `dropped`, from any thread.

    `send` blocks, and is tried again for as long as it raises OutsideFailure, but for `hopeless`.
    """

    def __init__(
        self,
        send: Callable[[Sequence[Trace]], None],
        *,
        sent: Callable[[int], None],
        dropped: Callable[[int], None],
        hopeless: tuple[type[Exception], ...] = (),
        max_bytes: int = MAX_BYTES,
    ) -> None:
        self._send, self._sent, self._dropped = send, sent, dropped
        self._hopeless, self._max_bytes = hopeless, max_bytes
        self._waiting: deque[_Parcel] = deque()
        self._bytes = self._in_flight = 0
        self._changed = threading.Condition()
        self._hurry = threading.Event()
        self._failures = FailureLog(log)
        # A daemon, so that a back end that hangs cannot hold up our exit.
        threading.Thread(target=self._work, daemon=True).start()

    def put(self, trace: Trace) -> None:
        """Never waits. When full, the oldest makes room."""
        parcel = _Parcel(zlib.compress(msgspec.msgpack.encode(trace), 1), len(trace.spans))
        with self._changed:
            self._waiting.append(parcel)
            self._bytes += len(parcel.packed)
            while self._bytes > self._max_bytes:
                self._take()
                self._dropped(1)
            self._changed.notify_all()

    def flush(self, deadline: float) -> int:
        """Waits for the queue to empty, until that monotonic time. Returns how many are left."""
        self._hurry.set()
        with self._changed:
            self._changed.wait_for(lambda: not self._left(), deadline - time.monotonic())
            return self._left()

    def _left(self) -> int:
        return len(self._waiting) + self._in_flight

    def _take(self) -> _Parcel:
        parcel = self._waiting.popleft()
        self._bytes -= len(parcel.packed)
        return parcel

    def _work(self) -> None:
        while True:
            batch = self._next_batch()
            if lost := self._deliver(batch):
                self._dropped(lost)
            if lost < len(batch):
                self._sent(len(batch) - lost)

    def _next_batch(self) -> list[_Parcel]:
        with self._changed:
            self._in_flight = 0
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._waiting)
            batch = [self._take()]
            room = _BATCH_SPANS - batch[0].spans
            while self._waiting and (room := room - self._waiting[0].spans) >= 0:
                batch.append(self._take())
            self._in_flight = len(batch)
            return batch

    def _deliver(self, batch: list[_Parcel]) -> int:
        """Returns how many were lost."""
        backoff = Backoff(longest=10)
        while True:
            try:
                self._send([_unpacked(parcel) for parcel in batch])
            except PartlyRejected as error:
                self._failures.failed(str(error))
                return error.lost
            except Exception as error:
                passing = isinstance(error, OutsideFailure) and not isinstance(
                    error, self._hopeless
                )
                self._failures.failed(
                    f"{error}; traces are {'kept waiting' if passing else 'dropped'}"
                )
                if not passing:
                    return len(batch)
                if isinstance(error, Postponed):  # Not even a flush cuts this short.
                    time.sleep(min(error.seconds, _LONGEST_POSTPONEMENT))
                self._hurry.wait(backoff.next_pause())
                self._hurry.clear()
            else:
                self._failures.worked()
                return 0


def _unpacked(parcel: _Parcel) -> Trace:
    return msgspec.msgpack.decode(zlib.decompress(parcel.packed), type=Trace)
