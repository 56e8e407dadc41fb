"""Defines a finished trace, which is the same for OTLP, the store and the waterfalls."""

from hashlib import blake2b
from typing import Literal

from msgspec import Struct, msgpack, structs

Value = str | bool | int | float | tuple[str, ...]
Attributes = dict[str, Value]
SpanKind = Literal["internal", "client"]

_TRACE_HASH, _SPAN_HASH = blake2b(digest_size=16), blake2b(digest_size=8)


class SpanEvent(Struct, frozen=True):
    """A moment within a span, such as a line of evidence."""

    name: str
    time: float
    attributes: Attributes


class Link(Struct, frozen=True):
    """Points from a span to one in another trace."""

    trace_id: str
    span_id: str


class Span(Struct, frozen=True, gc=False, omit_defaults=True):
    """A timed part of a trace."""

    span_id: str  # 16 hex digits, or its position in a trace that is only for a waterfall
    parent_id: str | None
    name: str
    start: float
    end: float
    attributes: Attributes  # Spans may share this, so it is never changed.
    kind: SpanKind = "internal"
    error: bool = False
    events: tuple[SpanEvent, ...] = ()
    links: tuple[Link, ...] = ()

    @property
    def content(self) -> bytes:
        """Returns a key that is equal for spans which differ only in their ids and their times."""
        is_root = self.parent_id is None
        parts = self.name, self.attributes, self.kind, self.error, self.events, self.links, is_root
        return msgpack.encode(parts)

    def with_content_of(self, other: "Span") -> "Span":
        """Returns the other span, with the ids and the times of this one."""
        return structs.replace(
            other, span_id=self.span_id, parent_id=self.parent_id, start=self.start, end=self.end
        )


class Trace(Struct, frozen=True):
    """A root span with all that lies under it."""

    trace_id: str  # 32 hex digits
    resource: Attributes
    spans: tuple[Span, ...]  # the root first, and each parent before its children

    @property
    def root(self) -> Span:
        return self.spans[0]


def trace_id(pod: str, root: str, time: float, *identity: object) -> str:
    """Returns an id that depends only on the input, so that a replay gives the same traces."""
    return _hash(_TRACE_HASH, "\0".join(map(str, (pod, root, microseconds(time), *identity))))


def span_id(trace: str, name: str = "", count: int = 0) -> str:
    """Returns the id of the root span, or of the `count`th span of this name in the trace."""
    return _hash(_SPAN_HASH, f"{trace}\0{name}\0{count}" if count else trace)


def _hash(empty: blake2b, text: str) -> str:
    hashed = empty.copy()  # This takes half as long as to make a new one.
    hashed.update(text.encode("utf-8", "replace"))
    return hashed.hexdigest()


def microseconds(seconds: float) -> int:
    """Rounds a span's time as every back end gets it. A float of an epoch time holds no more."""
    return round(seconds * 1e6)
