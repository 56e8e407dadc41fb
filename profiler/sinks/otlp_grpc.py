"""Sends one OTLP request over gRPC, and interprets its status."""

from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import grpc
from google.protobuf.message import DecodeError, Message
from google.rpc.error_details_pb2 import RetryInfo
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2_grpc import TraceServiceStub

from profiler import __version__
from profiler.model.errors import BadInput, OutsideFailure
from profiler.remote.endpoints import checked_url, shown
from profiler.sinks import otlp_settings as settings
from profiler.sinks.delivery import Postponed, Rejected, TooLarge

_RETRYABLE = "ABORTED CANCELLED DATA_LOSS DEADLINE_EXCEEDED OUT_OF_RANGE UNAVAILABLE"
_OPTIONS = (
    ("grpc.primary_user_agent", f"ca-profiler/{__version__}"),
    ("grpc.max_reconnect_backoff_ms", 10_000),  # The default would reconnect minutes late.
)


class GrpcTransport:
    def __init__(self, base_url: str | None) -> None:
        text = base_url
        if text is None:
            text = settings.setting("ENDPOINT") or "http://localhost:4317"
            if "://" not in text and settings.setting("INSECURE").lower() != "true":
                text = f"https://{text}"
        self.url = checked_url(text, "the OTLP endpoint")
        parts = urlsplit(shown(self.url))
        gzip = settings.compression("gzip") == "gzip"
        compression = grpc.Compression.Gzip if gzip else grpc.Compression.NoCompression
        files = settings.certificate_files()
        if parts.scheme == "https":
            self._channel = grpc.secure_channel(parts.netloc, _tls(files), _OPTIONS, compression)
        else:
            self._channel = grpc.insecure_channel(parts.netloc, _OPTIONS, compression)
        self._export = TraceServiceStub(self._channel).Export  # type: ignore[no-untyped-call]
        self._headers = tuple(settings.headers().items())

    def send(self, request: Message, timeout: float | None) -> ExportTraceServiceResponse:
        try:
            response: ExportTraceServiceResponse = self._export(request, timeout, self._headers)
        except grpc.RpcError as error:
            raise _failure(error) from None
        except (TypeError, ValueError):
            raise Rejected(
                "OTEL_EXPORTER_OTLP_HEADERS holds a header that gRPC cannot send"
            ) from None
        return response

    def close(self) -> None:
        self._channel.close()


def _tls(files: list[str]) -> grpc.ChannelCredentials:
    authority, key, certificate = (Path(file).read_bytes() if file else None for file in files)
    if bool(key) != bool(certificate):
        raise BadInput(
            "over gRPC, OTEL_EXPORTER_OTLP_CLIENT_KEY and _CLIENT_CERTIFICATE go together"
        )
    return grpc.ssl_channel_credentials(authority, key, certificate)


def _failure(error: grpc.RpcError) -> OutsideFailure:
    code, delay = error.code().name, _retry_delay(error)
    message = f"gRPC status {code}"
    if code == "RESOURCE_EXHAUSTED":  # OTLP allows a retry only if the receiver gives a delay.
        return TooLarge(message) if delay is None else Postponed(message, delay)
    return Postponed(message, delay or 0) if code in _RETRYABLE.split() else Rejected(message)


def _retry_delay(error: grpc.RpcError) -> float | None:
    status, retry = (
        dict(error.trailing_metadata() or ()).get("grpc-status-details-bin"),
        RetryInfo(),
    )
    with suppress(DecodeError):
        if any(detail.Unpack(retry) for detail in Status.FromString(status or b"").details):
            return float(retry.retry_delay.ToNanoseconds() / 1e9)
    return None
