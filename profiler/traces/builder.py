"""Collects the spans of a trace, including those of its API calls."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import zip_longest

from profiler.loop.calls import answered_at, called_at, sleep_after
from profiler.model import names
from profiler.model.figures import Basis, Evidence
from profiler.model.observations import TappedCall, Target
from profiler.model.timeline import UNKNOWN_STATUS, Call, CallTotal, Phase, Request
from profiler.model.trace import Attributes, Link, Span, SpanEvent, SpanKind, Trace, Value, span_id
from profiler.report.findings import fit_to_show

MOST_CALLS = 1000  # This is the limit for each origin, since Tempo refuses a trace of over 5 MB.
_SERVER = re.compile(r"(https?)://\[?(.*?)\]?(?::(\d{1,5}))?")
_METHODS = ("GET", "PUT", "POST", "PATCH", "DELETE", "HEAD", "OPTIONS")


class TraceBuilder:
    """Gives each span its id, and keeps it within the time of its parent.

    With `local_ids`, an id is only the span's position, which takes no hashing.
    """

    def __init__(self, trace_id: str, *, local_ids: bool = False) -> None:
        self._trace_id, self._local_ids = trace_id, local_ids
        self._spans: list[Span] = []
        self._named: dict[str, int] = {}

    def add(
        self,
        parent: Span | None,
        name: str,
        span: tuple[float, float],
        attributes: dict[str, Value | None],
        *,
        error: bool = False,
        evidence: tuple[Evidence, ...] = (),
        links: tuple[Link, ...] = (),
    ) -> Span:
        """Adds a span and returns it. An attribute whose value is None is left out."""
        start, end = _within(parent, *span)
        events = tuple(_event(each, start, end) for each in evidence and fit_to_show(evidence))
        known = _known(attributes)
        return self.put(parent, name, start, end, known, "internal", error, events, links)

    def put(
        self,
        parent: Span | None,
        name: str,
        start: float,
        end: float,
        attributes: Attributes,
        kind: SpanKind = "internal",
        error: bool = False,
        events: tuple[SpanEvent, ...] = (),
        links: tuple[Link, ...] = (),
    ) -> Span:
        """Adds a span whose attributes and events are ready, and returns it."""
        parent_id = None
        if parent:
            if not parent.start <= start <= end <= parent.end:
                start, end = _within(parent, start, end)
            parent_id = parent.span_id
        if self._local_ids:
            own_id = str(len(self._spans))
        elif parent:
            # The id comes from the name and its count, so a longer log gives a span the same id.
            count = self._named[name] = self._named.get(name, 0) + 1
            own_id = span_id(self._trace_id, name, count)
        else:
            own_id = span_id(self._trace_id)
        span = Span(own_id, parent_id, name, start, end, attributes, kind, error, events, links)
        self._spans.append(span)
        return span

    def trace(self, target: Target, version: str | None) -> Trace:
        named = target.namespace and target.pod
        resource = {
            "service.name": names.SERVICE,
            "service.version": version,
            "service.instance.id": f"{target.namespace}.{target.pod}.{target.container}"
            if named
            else None,
            "k8s.namespace.name": target.namespace or None,
            "k8s.pod.name": target.pod or None,
            "k8s.container.name": target.container or None,
        }
        return Trace(self._trace_id, _known({**resource}), tuple(self._spans))


def _within(parent: Span | None, start: float, end: float) -> tuple[float, float]:
    if parent:
        start, end = min(max(start, parent.start), parent.end), min(end, parent.end)
    return start, max(start, end)


def _known(attributes: dict[str, Value | None]) -> Attributes:
    return {name: value for name, value in attributes.items() if value is not None}


def _event(evidence: Evidence, start: float, end: float) -> SpanEvent:
    attributes: dict[str, Value | None] = {
        names.EVIDENCE_SOURCE: evidence.source,
        names.EVIDENCE_TEXT: evidence.text,
        names.EVIDENCE_LINE: evidence.line,
    }
    return SpanEvent(names.EVIDENCE, min(max(evidence.time, start), end), _known(attributes))


def add_phase(builder: TraceBuilder, parent: Span, phase: Phase) -> Span:
    return builder.put(parent, phase.name, phase.start, phase.end, _of_phase(phase.basis))


def add_calls(
    builder: TraceBuilder, root: Span, phases: Sequence[Span], calls: Sequence[Call]
) -> None:
    """Adds each call, with its wait in the limiter and the sleep before its retry.

    They go under the phase that holds most of them, or else under the root.
    """
    for call, following in zip_longest(calls[:MOST_CALLS], calls[1:MOST_CALLS]):
        request, sleep = call.request, sleep_after(call, following)
        called, sent, answered = called_at(call), call.start, answered_at(call)
        end = answered + sleep.seconds if sleep else answered
        slack = 0.002 + (end - called) / 4
        parent = root
        for span in phases:
            if (
                span.end + 0.002 >= sent >= span.start
                and span.start - slack <= called
                and end <= span.end + slack
            ):
                parent = span
                break
        if call.wait:
            about = _of_pause(request.verb, request.resource, call.wait.basis)
            builder.put(parent, names.THROTTLE, called, sent, about)
        name, attributes = _of_request(request, call.status, call.end is not None)
        if call.tapped:
            attributes = attributes | _of_tapped(call.tapped)
        builder.put(parent, name, sent, answered, attributes, "client", "error.type" in attributes)
        if sleep:
            about = _of_pause(request.verb, request.resource, sleep.basis)
            builder.put(parent, names.RETRY_SLEEP, answered, end, about)


@cache
def _of_phase(basis: Basis) -> Attributes:
    return {names.BASIS: basis}


@lru_cache(maxsize=64)
def _of_pause(verb: str, resource: str, basis: Basis) -> Attributes:
    return {names.BASIS: basis, names.API_VERB: verb, names.API_RESOURCE: resource}


@lru_cache(maxsize=MOST_CALLS)  # A loop makes the same calls in each iteration.
def _of_request(request: Request, status: int | None, has_end: bool) -> tuple[str, Attributes]:
    """Returns a call's name and attributes, by OpenTelemetry's conventions for HTTP clients."""
    method = request.method if request.method in _METHODS else "_OTHER"
    server = _SERVER.fullmatch(request.server)
    failed = status is not None and not 0 < status < 400
    attributes: dict[str, Value | None] = {
        names.API_VERB: request.verb,
        names.API_RESOURCE: request.resource,
        names.BASIS: "measured" if has_end else "lower-bound",
        "http.request.method": method,
        "url.template": request.template,
        "url.full": request.server + request.url,
        "server.address": server[2] if server else None,
        "server.port": int(server[3] or (443 if server[1] == "https" else 80)) if server else None,
        "http.response.status_code": status or None,
        "error.type": str(status or "no-response") if failed else None,
    }
    return f"{'HTTP' if method == '_OTHER' else method} {request.template}", _known(attributes)


def _of_tapped(tapped: TappedCall) -> Attributes:
    headers = {
        "audit-id": tapped.audit_id,
        "retry-after": tapped.retry_after,
        "x-kubernetes-pf-flowschema-uid": tapped.flow_schema,
        "x-kubernetes-pf-prioritylevel-uid": tapped.priority_level,
    }
    return _known(
        {
            **{f"http.response.header.{name}": (str(it),) for name, it in headers.items() if it},
            "http.response.body.size": tapped.response_bytes,
            "user_agent.original": tapped.user_agent,
        }
    )


def add_call_total(
    builder: TraceBuilder, parent: Span, name: str, span: tuple[float, float], total: CallTotal
) -> Span:
    """Adds one span for calls that were only counted. Its place in time is always inferred."""
    attributes: dict[str, Value | None] = {
        names.BASIS: "inferred",
        names.OPERATION: total.operation,
        names.CALL_STATUS: None if total.status == UNKNOWN_STATUS else total.status,
        names.CALLS: total.count,
        names.CALL_SECONDS: total.seconds,
        names.CALL_SECONDS_BASIS: total.basis,
        "error.type": total.status if total.failed else None,
    }
    return builder.add(parent, name, span, attributes, error=total.failed)
