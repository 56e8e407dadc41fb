"""An OTLP receiver on loopback, which decodes what it gets with the protocol's own classes."""

import gzip
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import grpc
from google.rpc.error_details_pb2 import RetryInfo
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as messages
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2_grpc as service

_GRPC_CODES = {
    400: grpc.StatusCode.INVALID_ARGUMENT,
    401: grpc.StatusCode.UNAUTHENTICATED,
    429: grpc.StatusCode.RESOURCE_EXHAUSTED,
    503: grpc.StatusCode.UNAVAILABLE,
}


class ReceivedSpan(NamedTuple):
    trace_id: str
    span_id: str
    parent_id: str | None
    name: str
    start: int  # nanoseconds
    end: int
    attributes: dict
    resource: dict
    kind: str  # "internal" or "client"
    error: bool
    events: list  # of (name, time, attributes)
    links: list  # of (trace_id, span_id)


class Export(NamedTuple):
    path: str | None  # None over gRPC
    headers: dict  # names in lower case
    message: messages.ExportTraceServiceRequest


class Collector:
    """A context manager. Point the product at `.url`, and read `.spans` or `.roots()`.

    Set `.status` to 503 to make it down, or to 400 or 401 to make it refuse. Set `.delay`, in
    seconds, to make it slow. `.retry_after` goes with a failure, `.rejected_spans` with a success,
    and a request over `max_bytes` is refused. `tls` is an `ssl.SSLContext`, or gRPC's credentials.
    """

    def __init__(self, protocol="http", port=0, tls=None, max_bytes=4 * 2**20):
        self.status = 200
        self.retry_after = None
        self.rejected_spans = 0
        self._max_bytes = max_bytes
        self.delay = 0.0
        self.attempts = 0
        self.exports = []
        self._closing = threading.Event()
        if protocol == "grpc":
            self._serve_grpc(port, tls)
        else:
            self._serve_http(port, tls)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._closing.set()
        self._stop()

    @property
    def spans(self):
        return [span for export in list(self.exports) for span in _decode(export.message)]

    def roots(self, name=None):
        return [s for s in self.spans if s.parent_id is None and name in (None, s.name)]

    def traces(self):
        """The spans of each trace id."""
        traces = {}
        for span in self.spans:
            traces.setdefault(span.trace_id, []).append(span)
        return traces

    def _take(self, path, headers, message):
        self.attempts += 1
        self._closing.wait(self.delay)
        status = 413 if message.ByteSize() > self._max_bytes else self.status
        if status == 200:
            self.exports.append(Export(path, {k.lower(): v for k, v in headers}, message))
        return status

    def _response(self):
        partial = {"rejected_spans": self.rejected_spans, "error_message": "too old"}
        return messages.ExportTraceServiceResponse(
            partial_success=partial if self.rejected_spans else None
        )

    def _serve_http(self, port, tls):
        take, collector = self._take, self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                if self.headers["Content-Encoding"] == "gzip":
                    body = gzip.decompress(body)
                message = messages.ExportTraceServiceRequest.FromString(body)
                self.send_response(take(self.path, self.headers.items(), message))
                self.send_header("Content-Type", "application/x-protobuf")
                answer = collector._response().SerializeToString()
                self.send_header("Content-Length", str(len(answer)))
                if collector.retry_after is not None:
                    self.send_header("Retry-After", str(collector.retry_after))
                self.end_headers()
                self.wfile.write(answer)

        server = LoopbackServer(Handler, port, tls)
        self.port, self._stop = server.server_port, server.close

    def _serve_grpc(self, port, tls):
        take, collector = self._take, self

        class Servicer(service.TraceServiceServicer):
            def Export(self, request, context):  # noqa: N802
                status = take(None, context.invocation_metadata(), request)
                if collector.retry_after is not None:
                    details = Status()
                    details.details.add().Pack(
                        RetryInfo(retry_delay={"seconds": collector.retry_after})
                    )
                    trailer = ("grpc-status-details-bin", details.SerializeToString())
                    context.set_trailing_metadata([trailer])
                if status != 200:
                    context.abort(_GRPC_CODES[status], "told to fail")
                return collector._response()

        limit = ("grpc.max_receive_message_length", self._max_bytes)
        server = grpc.server(ThreadPoolExecutor(4), options=[limit])
        service.add_TraceServiceServicer_to_server(Servicer(), server)
        address = f"127.0.0.1:{port}"
        self.port = (
            server.add_secure_port(address, tls) if tls else server.add_insecure_port(address)
        )
        server.start()
        self._stop = lambda: server.stop(None).wait()


class LoopbackServer(ThreadingHTTPServer):
    """Serves from a thread, and keeps off stderr, which the tests read."""

    def __init__(self, handler, port=0, tls=None):
        quiet = type("Quiet", (handler,), {"log_message": lambda *_: None})
        super().__init__(("127.0.0.1", port), quiet)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def handle_error(self, request, client_address):
        """A client that gave up has broken its pipe."""

    def close(self):
        self.shutdown()
        self.server_close()


def _decode(message):
    for group in message.resource_spans:
        resource = attributes_of(group.resource)
        for span in (span for scope in group.scope_spans for span in scope.spans):
            yield ReceivedSpan(
                trace_id=span.trace_id.hex(),
                span_id=span.span_id.hex(),
                parent_id=span.parent_span_id.hex() or None,
                name=span.name,
                start=span.start_time_unix_nano,
                end=span.end_time_unix_nano,
                attributes=attributes_of(span),
                resource=resource,
                kind=span.SpanKind.Name(span.kind).removeprefix("SPAN_KIND_").lower(),
                error=span.status.code == span.status.STATUS_CODE_ERROR,
                events=[(e.name, e.time_unix_nano, attributes_of(e)) for e in span.events],
                links=[(link.trace_id.hex(), link.span_id.hex()) for link in span.links],
            )


def attributes_of(holder):
    return {pair.key: _plain(pair.value) for pair in holder.attributes}


def _plain(value):
    if value.HasField("array_value"):
        return [_plain(each) for each in value.array_value.values]
    return getattr(value, value.WhichOneof("value"))
