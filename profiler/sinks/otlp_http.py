"""Sends one OTLP request over HTTP, and interprets the response."""

import gzip
import os
import zlib
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from urllib.parse import urlsplit

import requests
from google.protobuf.message import DecodeError, Message
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from profiler import __version__
from profiler.remote.endpoints import checked_url, status_line, why_unreachable
from profiler.remote.retries import retry_after
from profiler.sinks import otlp_settings as settings
from profiler.sinks.delivery import Postponed, Rejected, TooLarge

_PATH = "/v1/traces"
_GRPC_PORT = 4317
_RETRYABLE = (429, 502, 503, 504)
_COMPRESS: dict[str, Callable[[bytes], bytes]] = {"gzip": gzip.compress, "deflate": zlib.compress}


class HttpTransport:
    def __init__(self, base_url: str | None) -> None:
        text = settings.setting("ENDPOINT") or "localhost:4318" if base_url is None else base_url
        self.url = checked_url(text, "the OTLP endpoint")
        if base_url or not os.environ.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"):
            parts = urlsplit(self.url)
            path = parts.path.rstrip("/").removesuffix(_PATH) + _PATH
            self.url = parts._replace(path=path).geturl()
        self._authority, key, certificate = settings.certificate_files()
        self._session = requests.Session()
        self._session.cert = (certificate, key) if certificate and key else certificate or None
        self._session.headers["User-Agent"] = f"ca-profiler/{__version__}"
        self._session.headers.update(settings.headers())
        self._session.headers["Content-Type"] = "application/x-protobuf"
        encoding = settings.compression(*_COMPRESS)
        self._compress = _COMPRESS.get(encoding, bytes)
        if encoding in _COMPRESS:
            self._session.headers["Content-Encoding"] = encoding

    def send(self, request: Message, timeout: float | None) -> ExportTraceServiceResponse:
        response = self._post(self._compress(request.SerializeToString()), timeout)
        answered = f"it answered {status_line(response.status_code)}"
        if response.status_code in _RETRYABLE:
            raise Postponed(answered, retry_after(response.headers.get("Retry-After", "")))
        if response.status_code == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
            raise TooLarge(answered)
        if response.status_code >= HTTPStatus.MULTIPLE_CHOICES:
            raise Rejected(answered)
        # Jaeger's UI answers any path with its page.
        if response.headers.get("Content-Type", "").startswith("text/html"):
            raise Rejected("it answered with a web page; OTLP is usually on port 4318")
        answer = ExportTraceServiceResponse()
        with suppress(DecodeError):  # Some receivers say only "OK" or "{}".
            answer.ParseFromString(response.content)
        return answer

    def close(self) -> None:
        self._session.close()

    def _post(self, body: bytes, timeout: float | None) -> requests.Response:
        try:
            return self._session.post(
                self.url,
                body,
                timeout=timeout,
                allow_redirects=False,
                # If this were set on the session, REQUESTS_CA_BUNDLE would override it.
                verify=self._authority or True,
            )
        except (requests.exceptions.InvalidHeader, UnicodeError):
            raise Rejected(
                "OTEL_EXPORTER_OTLP_HEADERS holds a header that HTTP cannot send"
            ) from None
        except OSError as error:
            why = why_unreachable(error)
        if urlsplit(self.url).port == _GRPC_PORT:
            why += "; that port is usually gRPC, which needs OTEL_EXPORTER_OTLP_PROTOCOL=grpc"
        raise Postponed(why)
