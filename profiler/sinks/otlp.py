"""Sends finished traces over OTLP.

The SDK encodes the spans, and we send them. Its batch processor would drop spans from the middle of
a trace when it is full, and its exporters tell neither why a request failed nor what was rejected.
"""

import math
import os
import time
from collections.abc import Iterator, Sequence
from typing import Protocol

from google.protobuf.message import Message
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from profiler.model.errors import BadInput, OutsideFailure
from profiler.model.trace import Trace
from profiler.privacy.secrets import without_secrets
from profiler.remote.endpoints import shown
from profiler.remote.lean_imports import as_if_not_installed
from profiler.remote.retries import Backoff
from profiler.sinks import otlp_settings as settings
from profiler.sinks.delivery import PartlyRejected, Postponed, TooLarge
from profiler.sinks.otlp_spans import SpanEncoder

_SPANS_PER_REQUEST = 2000  # This is about 1 MB, and gRPC servers accept 4 MB.
_RETRIES, _LONGEST_PAUSE_SECONDS = 5, 32
_LONGEST_QUOTE = 300


class _Transport(Protocol):
    url: str

    def send(self, request: Message, timeout: float | None) -> ExportTraceServiceResponse:
        """Makes one attempt, and raises Postponed or Rejected if it fails."""

    def close(self) -> None: ...


def endpoint_is_set() -> bool:
    return bool(settings.setting("ENDPOINT")) and not settings.switched_off()


class OtlpExporter:
    """Exports to `base_url`, or else to the endpoint that the OTEL_* variables name."""

    def __init__(self, base_url: str | None = None) -> None:
        self.disabled = settings.switched_off()
        self._encoder = SpanEncoder()
        self._timeout = settings.timeout_seconds()
        self._transport = _transport(base_url)

    def export(self, traces: Sequence[Trace]) -> None:
        """Blocks until all have arrived. No trace is split between requests."""
        if self.disabled:
            return
        try:
            if losses := [loss for batch in _batches(traces) for loss in self._deliver(batch)]:
                raise PartlyRejected(str(losses[0]), sum(loss.lost for loss in losses))
        except OutsideFailure as failure:
            failure.args = (f"cannot export traces to {shown(self._transport.url)}: {failure}",)
            raise

    def close(self) -> None:
        self._transport.close()

    def _deliver(self, batch: list[Trace]) -> Iterator[PartlyRejected]:
        """Sends the batch, and yields an error for each part that was refused for good."""
        spans = sum(len(trace.spans) for trace in batch)
        try:
            partial = self._send(self._encoder.request(batch)).partial_success
        except TooLarge as failure:
            if half := len(batch) // 2:
                yield from self._deliver(batch[:half])
                yield from self._deliver(batch[half:])
            else:
                yield PartlyRejected(f"{failure} for a trace of {spans:,} spans", 1)
            return
        if partial.rejected_spans > 0:  # We are not told which, so assume the worst.
            why = without_secrets(partial.error_message)[:_LONGEST_QUOTE] or "no reason given"
            message = f"it rejected {partial.rejected_spans:,} of a request's {spans:,} spans"
            yield PartlyRejected(f"{message} ({why})", min(partial.rejected_spans, len(batch)))

    def _send(self, request: Message) -> ExportTraceServiceResponse:
        """Sends the request, and retries for as long as the timeout allows."""
        deadline, left = time.monotonic() + (self._timeout or math.inf), self._timeout
        backoff = Backoff(_LONGEST_PAUSE_SECONDS, first=1)
        for _ in range(_RETRIES):
            try:
                return self._transport.send(request, left)
            except Postponed as failure:
                pause = backoff.next_pause(failure.seconds)
                room = deadline - time.monotonic() - pause
                if room <= 0 or pause > _LONGEST_PAUSE_SECONDS:
                    raise self._explained(failure) from None
                time.sleep(pause)
                left = self._timeout and room
        return self._transport.send(request, left)

    def _explained(self, failure: Postponed) -> Postponed:
        if failure.seconds:
            return Postponed(f"{failure}, and asked for a pause", failure.seconds)
        if self._timeout and self._timeout < 0.1:  # Python's own SDK reads it as seconds.
            hint = f"OTEL_EXPORTER_OTLP_TIMEOUT is only {self._timeout * 1000:g} milliseconds"
            return Postponed(f"{failure}; {hint}")
        return failure


def _transport(base_url: str | None) -> _Transport:
    """Creates the chosen transport. It imports only that one, because gRPC costs memory."""
    match settings.setting("PROTOCOL").lower():
        case "" | "http" | "http/protobuf":
            # With this, `requests` guesses the encoding of text. It takes 3 MB, and we read none.
            with as_if_not_installed("charset_normalizer"):
                from profiler.sinks.otlp_http import HttpTransport

            return HttpTransport(base_url)
        case "grpc":
            os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # Its C core writes straight to stderr.
            from profiler.sinks.otlp_grpc import GrpcTransport

            return GrpcTransport(base_url)
        case other:
            raise BadInput(f"OTEL_EXPORTER_OTLP_PROTOCOL is {other!r}; use http/protobuf or grpc")


def _batches(traces: Sequence[Trace]) -> Iterator[list[Trace]]:
    batch: list[Trace] = []
    spans = 0
    for trace in traces:
        if batch and spans + len(trace.spans) > _SPANS_PER_REQUEST:
            yield batch
            batch, spans = [], 0
        batch.append(trace)
        spans += len(trace.spans)
    if batch:
        yield batch
