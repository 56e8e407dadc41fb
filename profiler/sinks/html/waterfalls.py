"""Keeps the traces that are worth a waterfall, in bounded memory, for as long as `run` runs.

Each is deflated as it arrives and stays so until someone clicks on it, in the browser.
"""

import sys
import zlib
from base64 import b64encode
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, compress, zip_longest

from msgspec import Struct, json
from msgspec.structs import replace

from profiler.causes.normal import nothing_to_do
from profiler.model import names
from profiler.model.trace import Trace
from profiler.sinks.captions import span_label

MOST_TRACES = 1000
MOST_BYTES = 3_000_000
# Choosing sorts everything, so it waits for a batch of arrivals and then makes room for the next.
_SLACK = 1.2
_LEVEL = 3  # zlib's default takes twice as long, to save a tenth.
_FEW = 50  # of the newest and of the slowest, which are kept even if they are idle

# This returns the first traces as they may be shown. It gets the others only to learn from them.
Redact = Callable[[Sequence[Trace], Sequence[Trace]], Sequence[Trace]]


class Waterfall(Struct, frozen=True, gc=False):
    """One compressed trace, with what is needed to choose among traces."""

    trace_id: str
    kind: str  # its root's name
    verdict: str  # its causes, or its outcome
    start: float
    seconds: float
    position: int  # the number of iterations before it
    differs: bool  # the iteration before it had another verdict
    packed: bytes


class Waterfalls:
    def __init__(
        self,
        *,
        keep_iterations: int | None = None,
        most_traces: int = MOST_TRACES,
        most_bytes: int = MOST_BYTES,
    ) -> None:
        """Only the last `keep_iterations` iterations are in the report and need a waterfall."""
        self._keep_iterations = keep_iterations
        self._most_traces = most_traces
        self._most_bytes = most_bytes
        self._held: list[Waterfall] = []
        self._bytes = 0
        self._iterations = 0
        self._last_verdict = ""

    def offer(self, trace: Trace) -> None:
        self.offer_all([trace])

    def offer_all(self, traces: Sequence[Trace], redact: Redact = lambda kept, _: kept) -> None:
        """Chooses first, so that only the traces which find a place are redacted and compressed."""
        new = [self._unpacked(trace) for trace in traces]
        has_place = [True] * len(new)
        if len(self._held) + len(new) > self._most_traces * _SLACK:
            chosen = self._chosen_of(self._held + new)
            self._hold([each for each in chosen if each.packed])
            placed = {each.trace_id for each in chosen if not each.packed}
            has_place = [each.trace_id in placed for each in new]
        left_out = [trace for trace, stays in zip(traces, has_place, strict=True) if not stays]
        kept = redact(list(compress(traces, has_place)), left_out)
        for waterfall, trace in zip(compress(new, has_place), kept, strict=True):
            self._held.append(replace(waterfall, packed=(packed := pack(trace))))
            self._bytes += len(packed)
            if self._bytes > self._most_bytes * _SLACK:
                self._hold(self.chosen())

    def _unpacked(self, trace: Trace) -> Waterfall:
        """Counts the trace, and returns its waterfall with nothing in it yet."""
        root, facts = trace.root, trace.root.attributes
        causes = facts.get(names.CAUSES) or facts.get(names.CAUSE) or facts.get(names.OUTCOME, "")
        verdict = sys.intern(" ".join(causes) if isinstance(causes, tuple) else str(causes))
        is_iteration = root.name == names.ITERATION
        waterfall = Waterfall(
            trace_id=trace.trace_id,
            kind=root.name,
            verdict=verdict,
            start=root.start,
            seconds=root.end - root.start,
            position=self._iterations,
            differs=is_iteration and verdict != self._last_verdict,
            packed=b"",
        )
        if is_iteration:
            self._iterations += 1
            self._last_verdict = verdict
        return waterfall

    def _hold(self, waterfalls: list[Waterfall]) -> None:
        self._held, self._bytes = waterfalls, sum(len(each.packed) for each in waterfalls)

    @property
    def held(self) -> Sequence[Waterfall]:
        """Returns all that are in memory, which can be a few more than the limits allow."""
        return self._held

    def chosen(self) -> list[Waterfall]:
        """Returns the most useful ones that fit the limits, in the order in which they came."""
        return self._chosen_of(self._held)

    def _chosen_of(self, waterfalls: list[Waterfall]) -> list[Waterfall]:
        oldest = self._iterations - (self._keep_iterations or self._iterations)
        held = {each.trace_id: each for each in waterfalls if each.position >= oldest}
        kept: set[str] = set()
        room = self._most_bytes
        for each in _most_useful_first(list(held.values())):
            if each.trace_id not in kept and len(each.packed) <= room:
                kept.add(each.trace_id)
                room -= len(each.packed)
                if len(kept) == self._most_traces:
                    break
        return [each for each in held.values() if each.trace_id in kept]


def as_text(packed: bytes) -> str:
    return b64encode(packed).decode()


def _most_useful_first(held: Sequence[Waterfall]) -> Iterator[Waterfall]:
    """Yields each verdict's last and first, then one of each sort in turn, then the idle ones."""
    newest = held[::-1]
    alike = defaultdict(list)
    for each in newest:
        alike[each.kind, each.verdict].append(each)
    for group in alike.values():
        yield from (group[0], group[-1])
    idle = alike.pop((names.ITERATION, nothing_to_do.id), [])
    slowest = sorted(held, key=lambda each: -each.seconds)
    queues = (
        newest[:_FEW],
        [each for each in slowest if each.kind == names.ITERATION][:_FEW],
        [each for each in slowest if each.kind != names.ITERATION][:_FEW],
        [each for each in newest if each.differs and each.verdict != nothing_to_do.id],
        *(sorted(group, key=_evenly_spread) for group in alike.values()),
    )
    yield from filter(None, chain.from_iterable(zip_longest(*queues)))
    yield from idle


def _evenly_spread(waterfall: Waterfall) -> int:
    """Sorts every 64th before every 32nd, and so on, so that a long incident is sampled evenly."""
    return -(waterfall.position & -waterfall.position)


def pack(trace: Trace) -> bytes:
    """Compresses a trace for waterfall.js. A span names its parent by position, to save space."""
    origin = trace.root.start
    positions = {span.span_id: position for position, span in enumerate(trace.spans)}
    spans = [
        [
            positions.get(span.parent_id or ""),
            span.name,
            span_label(span),
            round((span.start - origin) * 1e6),
            round((span.end - span.start) * 1e6),
            span.kind == "client",
            span.error,
            span.attributes,
        ]
        for span in trace.spans
    ]
    evidence = [
        event.attributes
        for span in trace.spans
        for event in span.events
        if event.name == names.EVIDENCE
    ]
    links = [link.trace_id for link in trace.root.links]
    whole = {"start": origin, "spans": spans, "evidence": evidence, "links": links}
    return zlib.compress(json.encode(whole), _LEVEL)
