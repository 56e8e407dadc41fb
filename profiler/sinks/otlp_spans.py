"""Encodes traces as OTLP requests.

The SDK encodes each kind of span once. A loop makes the same calls in every iteration, so most
spans are copies of an earlier one, with other ids and times. Protobuf reads two encoded messages
in a row as one, so a copy is its encoded ids and times, followed by the bytes of that kind.
"""

from collections.abc import Iterator, Sequence
from itertools import chain, groupby
from operator import add, attrgetter
from typing import Any, cast

from google.protobuf import descriptor_pb2, message_factory
from google.protobuf.message import Message
from opentelemetry import trace as api
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.proto.trace.v1.trace_pb2 import Span as SpanMessage
from opentelemetry.sdk.resources import SERVICE_NAME, OTELResourceDetector, Resource
from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.sdk.util.instrumentation import InstrumentationScope

from profiler import __version__
from profiler.model import names
from profiler.model.trace import Span, Trace, microseconds

_SCOPE = InstrumentationScope("ca-profiler", __version__)
_MOST_KEPT = 1000  # After a request with more kinds of span than this, none is kept.
_IDS_AND_TIMES = (
    *("trace_id", "span_id", "parent_span_id"),
    *("start_time_unix_nano", "end_time_unix_nano"),
)


def _request_class() -> Any:
    """Returns a class that is OTLP's request on the wire, but holds each span as its bytes.

    It declares only the fields that lead to the spans. Protobuf keeps the others as they are.
    """
    file = descriptor_pb2.FileDescriptorProto(name="sent.proto", package="sent", syntax="proto3")
    for message, field, number, typed in [
        ("Request", "resource_spans", 1, {"type_name": "ResourceSpans"}),
        ("ResourceSpans", "scope_spans", 2, {"type_name": "ScopeSpans"}),
        ("ScopeSpans", "spans", 2, {"type": "TYPE_BYTES"}),
    ]:
        fields = file.message_type.add(name=message).field
        fields.add(name=field, number=number, label="LABEL_REPEATED", **typed)
    return message_factory.GetMessages([file])["sent.Request"]


_Request = _request_class()


class SpanEncoder:
    def __init__(self) -> None:
        self._overrides = OTELResourceDetector().detect()
        self._encoded: dict[bytes, bytes] = {}  # Each span's content, without its ids and times.

    def request(self, traces: Sequence[Trace]) -> Message:
        """Returns the request for one trace or more."""
        request = _Request()
        for attributes, own in groupby(traces, attrgetter("resource")):
            # Resource.create would let our attributes win over the user's.
            resource = Resource({SERVICE_NAME: names.SERVICE, **attributes}).merge(self._overrides)
            self._add(request, list(own), resource)
        if len(self._encoded) > _MOST_KEPT:
            self._encoded.clear()
        return request

    def _add(self, request: Any, traces: list[Trace], resource: Resource) -> None:
        spans = [(span, trace.trace_id) for trace in traces for span in trace.spans]
        contents = [span.content for span, _ in spans]
        distinct = dict(zip(contents, spans, strict=True))
        new = {key: each for key, each in distinct.items() if key not in self._encoded}
        # No root is kept, so some span is new, and the SDK writes the resource and the scope.
        made = encode_spans([_readable(*each, resource) for each in new.values()])
        messages = made.resource_spans[0].scope_spans[0].spans
        encoded = self._encoded | dict(zip(new, map(_without_ids_and_times, messages), strict=True))
        self._encoded |= {key: encoded[key] for key, (span, _) in new.items() if span.parent_id}
        del messages[:]
        request.MergeFromString(made.SerializeToString())
        heads = chain.from_iterable(map(_ids_and_times, traces))
        rests = map(encoded.__getitem__, contents)
        request.resource_spans[-1].scope_spans[0].spans.extend(map(add, heads, rests))


def _without_ids_and_times(message: Any) -> bytes:
    for field in _IDS_AND_TIMES:
        message.ClearField(field)
    return cast(bytes, message.SerializeToString())


def _ids_and_times(trace: Trace) -> Iterator[bytes]:
    """Yields them encoded, for each span."""
    from_hex = bytes.fromhex
    message = SpanMessage(trace_id=from_hex(trace.trace_id))
    for span in trace.spans:
        message.span_id = from_hex(span.span_id)
        message.parent_span_id = from_hex(span.parent_id or "")
        message.start_time_unix_nano = microseconds(span.start) * 1000
        message.end_time_unix_nano = microseconds(span.end) * 1000
        yield message.SerializeToString()


def _readable(span: Span, trace_id: str, resource: Resource) -> ReadableSpan:
    return ReadableSpan(
        name=span.name,
        context=_context(trace_id, span.span_id),
        parent=_context(trace_id, span.parent_id) if span.parent_id else None,
        resource=resource,
        attributes=span.attributes,
        events=[Event(each.name, each.attributes, _nanoseconds(each.time)) for each in span.events],
        links=[api.Link(_context(link.trace_id, link.span_id)) for link in span.links],
        kind=api.SpanKind[span.kind.upper()],
        status=api.Status(api.StatusCode.ERROR if span.error else api.StatusCode.UNSET),
        start_time=_nanoseconds(span.start),
        end_time=_nanoseconds(span.end),
        instrumentation_scope=_SCOPE,
    )


def _context(trace_id: str, span_id: str) -> api.SpanContext:
    sampled = api.TraceFlags(api.TraceFlags.SAMPLED)
    return api.SpanContext(int(trace_id, 16), int(span_id, 16), False, sampled)


def _nanoseconds(time: float) -> int:
    return microseconds(time) * 1000
