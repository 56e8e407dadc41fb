"""Shows what a command is waiting for."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.text import Text


@contextmanager
def waiting(first: str) -> Iterator[Callable[[str], None]]:
    """Gives a function to say what is being done. Nothing is shown unless stderr is a terminal."""
    with Console(stderr=True).status(Text(first), spinner="line") as status:
        yield lambda text: status.update(Text(text))
