"""Keeps the sources running, whatever they raise, and long work out of their way."""

import asyncio
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Hashable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import partial
from typing import TypeVar

from profiler.remote.retries import Backoff

T = TypeVar("T")
Work = Callable[[], Awaitable[None]]

_ASIDE = ThreadPoolExecutor(1)  # one report at a time, since each takes megabytes


async def aside(work: Callable[[], T]) -> T:
    """Runs it in a thread, so that the sources go on meanwhile. It may read only what is frozen."""
    return await asyncio.get_running_loop().run_in_executor(_ASIDE, work)


def in_turn(work: Callable[[], T]) -> T:
    """As `aside`, for another thread to wait on."""
    return _ASIDE.submit(work).result()


async def on_loop(loop: asyncio.AbstractEventLoop, work: Coroutine[None, None, T]) -> T:
    """Runs it on another thread's event loop."""
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, loop))


@asynccontextmanager
async def second_loop() -> AsyncIterator[asyncio.AbstractEventLoop]:
    """An event loop in a thread of its own, which long work on the first does not hold up."""
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield loop
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


class Tasks:
    """Named tasks. One that raises is reported and started again."""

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
