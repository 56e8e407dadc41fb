"""Numbers that say how they were obtained, and the evidence behind a statement."""

from typing import Literal

from msgspec import Struct

from profiler.model.observations import Signal

Basis = Literal["measured", "inferred", "lower-bound"]
Confidence = Literal["proven", "likely", "possible"]
TRUST: tuple[Confidence, ...] = ("possible", "likely", "proven")  # the least first


class Figure(Struct, frozen=True, gc=False):
    """A length of time, and how it is known."""

    seconds: float
    basis: Basis


class Evidence(Struct, frozen=True, gc=False):
    """A log line, or a sentence that says what another signal showed."""

    source: Signal
    time: float
    text: str
    file: str | None = None
    line: int | None = None
