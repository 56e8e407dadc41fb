"""Hands traces to the sinks, and defines the errors that say whether to try again."""

from collections.abc import Callable, Iterable, Sequence

from profiler.model.errors import OutsideFailure
from profiler.model.trace import Trace

Sink = Callable[[Sequence[Trace]], None]


def fan_out(
    traces: Sequence[Trace], sinks: Iterable[Sink], failed: Callable[[Sink, Exception], None]
) -> None:
    """Gives the traces to every sink, even if some of them fail."""
    for sink in list(sinks) if traces else ():
        try:
            sink(traces)
        except Exception as error:
            failed(sink, error)


class Postponed(OutsideFailure):
    """The receiver may take the traces later, and has asked for a pause of this many seconds."""

    def __init__(self, message: str, seconds: float = 0) -> None:
        super().__init__(message)
        self.seconds = seconds


class Rejected(OutsideFailure):
    """The receiver refused the traces, and would refuse them again."""


class TooLarge(Rejected):
    """The request is too large. A smaller one may pass."""


class PartlyRejected(Rejected):
    """At most `lost` of the traces did not arrive whole. The others did, and later ones may."""

    def __init__(self, message: str, lost: int) -> None:
        super().__init__(message)
        self.lost = lost
