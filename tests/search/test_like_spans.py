"""Spans with the same content are encoded and redacted once. Each still comes out as its own."""

from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.resources import Resource

from profiler.privacy.names import NameRedactor
from profiler.sinks.otlp_spans import SpanEncoder, _readable
from tests.support.replay import replay


def spans_in(request):
    request = ExportTraceServiceRequest.FromString(request.SerializeToString())
    return [span for each in request.resource_spans for span in each.scope_spans[0].spans]


def test_each_span_is_what_the_sdk_would_have_encoded():
    traces, encoder = replay("throttled-soft-taints").traces, SpanEncoder()
    spans = [_readable(s, t.trace_id, Resource({})) for t in traces for s in t.spans]
    assert len({span.content for each in traces for span in each.spans}) < len(spans)

    for _ in range(2):
        assert spans_in(encoder.request(traces)) == spans_in(encode_spans(spans))


def test_each_span_is_redacted_as_it_would_be_alone():
    traces = list(replay("throttled-soft-taints").traces)

    assert NameRedactor().traces(traces) == NameRedactor().apply(traces) != traces
