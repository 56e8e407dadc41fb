"""Bounds the CPU of a repeated job, however large the cluster and however often it is wanted."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager


class Pace:
    """Says when a job is next due: the dearer it last was, the later, within these seconds."""

    def __init__(self, share_of_a_core: float, *, least: float = 0, most: float = math.inf) -> None:
        self._share, self._least, self._most = share_of_a_core, least, most
        self._due = -math.inf

    def is_due(self, grace: float = 0) -> bool:
        """One that has expired gets no grace."""
        return time.monotonic() >= self._due + grace

    def expire(self) -> None:
        self._due = -math.inf

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Counts the CPU time of the thread that it is entered in."""
        before = time.thread_time()
        try:
            yield
        finally:
            pause = (time.thread_time() - before) / self._share
            self._due = time.monotonic() + min(max(pause, self._least), self._most)
