"""Shows what a command is waiting for, once it has taken a while."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_PATIENCE_SECONDS = 1.0
_FRAME_SECONDS = 0.1
_SPINNER = "|/-\\"
_CLEAR_LINE = "\r\x1b[K"


@contextmanager
def waiting(first: str) -> Iterator[Callable[[str], None]]:
    """Gives a function to say what is being done. Nothing is shown unless stderr is a terminal.

    A thread draws it, so that it also moves while the answer is being computed.
    """
    doing, done = [first], threading.Event()

    def draw() -> None:
        frames = 0
        while not done.wait(_FRAME_SECONDS if frames else _PATIENCE_SECONDS):
            frames += 1
            sys.stderr.write(f"{_CLEAR_LINE}{_SPINNER[frames % len(_SPINNER)]} {doing[0]}")
            sys.stderr.flush()
        sys.stderr.write(_CLEAR_LINE * bool(frames))

    thread = threading.Thread(target=draw)
    if sys.stderr.isatty():
        thread.start()
    try:
        yield lambda text: doing.__setitem__(0, text)
    finally:
        done.set()
        if thread.is_alive():
            thread.join()
