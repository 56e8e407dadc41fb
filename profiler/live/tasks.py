"""Restarts tasks that fail, moves slow work to a thread, and limits the CPU of repeated jobs."""

import asyncio
import math
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Hashable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from typing import TypeVar

from profiler.remote.retries import Backoff

T = TypeVar("T")
Work = Callable[[], Awaitable[None]]

# What a job takes beyond these seconds is held to this share of a core, but it runs each minute.
_CHEAP_SECONDS, _LARGEST_SHARE, _LONGEST_PAUSE = 0.1, 0.005, 60

_WORKER = ThreadPoolExecutor(1)  # It builds one report at a time, since each takes megabytes.


async def in_worker(work: Callable[[], T]) -> T:
    """Runs the work in the worker thread. The work may read only immutable data."""
    return await asyncio.get_running_loop().run_in_executor(_WORKER, work)


@contextmanager
def made_by_worker(work: Callable[[], T]) -> Iterator[T]:
    """Blocks until the worker has done the work, and yields the result.

    While that is in use, the worker starts no other report, unless this takes over a second.
    """
    used = threading.Event()
    made = _WORKER.submit(work)
    _WORKER.submit(used.wait, 1)
    try:
        yield made.result()
    finally:
        used.set()


async def on_loop(loop: asyncio.AbstractEventLoop, work: Coroutine[None, None, T]) -> T:
    """Runs the coroutine on another thread's event loop."""
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, loop))


@asynccontextmanager
async def second_loop() -> AsyncIterator[asyncio.AbstractEventLoop]:
    """Yields an event loop in its own thread, which slow work on the main loop cannot block."""
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield loop
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


class Supervisor:
    """Runs named tasks. One that raises is reported and started again."""

    def __init__(self, fault: Callable[[str, Exception], None]) -> None:
        self._fault = fault
        self._running: dict[str, tuple[Hashable, asyncio.Task[None]]] = {}

    def keep(self, name: str, work: Work, purpose: Hashable = None) -> None:
        """Starts `work`, unless the task of that name already serves the same purpose."""
        if name not in self._running or self._running[name][0] != purpose:
            self.stop(name)
            retried = Backoff(longest=30).retry(work, Exception, partial(self._fault, name))
            self._running[name] = purpose, asyncio.create_task(retried)

    def stop(self, name: str) -> None:
        if name in self._running:
            self._running.pop(name)[1].cancel()

    async def close(self, seconds: float) -> None:
        tasks = [task for _, task in self._running.values()]
        for name in list(self._running):
            self.stop(name)
        await asyncio.wait(tasks, timeout=seconds)


class CpuBudget:
    """Spaces the runs of a job so that it takes a share of a core, within `least` and `most` s.

    A job that has become costly waits longer still, so that reading the log comes first. With a
    `patience` of 2, that wait is twice as long.
    """

    def __init__(
        self,
        share_of_a_core: float,
        *,
        least: float = 0,
        most: float = math.inf,
        patience: float = 1,
    ) -> None:
        self._share, self._least, self._most = share_of_a_core, least, most
        self._patience = patience
        self._due = self._earliest = -math.inf
        self._costly_runs = 0

    def is_due(self, grace: float = 0) -> bool:
        """Returns whether the job is at least `grace` seconds overdue, or `expire` was called."""
        return time.monotonic() >= max(self._due + grace, self._earliest)

    def expire(self) -> None:
        self._due = -math.inf

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Measures this thread's CPU time for one run, and sets when the next is due."""
        before = time.thread_time()
        try:
            yield
        finally:
            cost, now = time.thread_time() - before, time.monotonic()
            self._due = now + min(max(cost / self._share, self._least), self._most)
            # The first costly run may only have compiled patterns and templates.
            self._costly_runs += cost > _CHEAP_SECONDS
            if self._costly_runs > 1:
                pause = self._patience * (cost - _CHEAP_SECONDS) / _LARGEST_SHARE
                self._earliest = now + min(pause, _LONGEST_PAUSE)
