"""A stand-in for Tempo, which cannot run here. It keeps to Tempo's HTTP API documentation.

It is as unhelpful as that allows: a search takes the first matches in no order, matches any trace
that overlaps its range, and keeps duplicates. Of TraceQL it knows one spanset and a `select`.
"""

import json
import re
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, urlsplit

from google.protobuf.json_format import MessageToDict

from tests.support.otlp import Collector, LoopbackServer

_QUERY = re.compile(r"\{ (.*) \} \| select\(([^)]*)\) with \(most_recent=true\)")
_CONDITION = re.compile(r'([\w.:]+) (=~|=|>) ("(?:[^"\\]|\\.)*"|\w+)')
_CLAUSE = re.compile(  # one condition, or several of which any may hold
    rf"({_CONDITION.pattern}|\({_CONDITION.pattern}(?: \|\| {_CONDITION.pattern})+\))(?: && |$)"
)
_NANOSECONDS = {"us": 1e3, "ms": 1e6, "s": 1e9, "m": 60e9, "h": 3600e9}


class Tempo:
    """A context manager. Export to `.otlp_url`, and search at `.url`."""

    def __init__(self):
        self._decoded = (0, [])
        self._collector = Collector()
        self._server = LoopbackServer(answering(self._answer))
        self.otlp_url = self._collector.url
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.close()
        self._collector.close()

    def _answer(self, request):
        url = urlsplit(request.path)
        if url.path == "/api/search":
            return self._search(**dict(parse_qsl(url.query)))
        if found := re.fullmatch(r"/api/traces/([0-9a-f]{1,32})", url.path):
            return self._trace(bytes.fromhex(found[1].zfill(32)))
        return 404, "404 page not found\n"

    def _search(self, q, start, end, limit="20"):
        if not 0 < int(end) - int(start) <= 168 * 3600:
            return 400, "range specified by start and end exceeds 168h0m0s"
        spanset, columns = _QUERY.fullmatch(q).groups()
        assert not _CLAUSE.sub("", spanset), spanset
        clauses = [_CONDITION.findall(clause[1]) for clause in _CLAUSE.finditer(spanset)]
        found = []
        for trace_id, spans in self._traces():
            root = next(span for span in spans if span.parent_id is None)
            if root.start <= int(end) * 10**9 and root.end >= int(start) * 10**9:
                matched = [
                    span
                    for span in spans
                    if all(any(_holds(span, *each) for each in clause) for clause in clauses)
                ]
                found += [_result(trace_id, root, matched, columns)] if matched else []
        return 200, json.dumps(
            _without_zeros(traces=found[: int(limit)], metrics={"totalBlocks": 1})
        )

    def _traces(self):
        if self._decoded[0] != (exports := len(self._collector.exports)):
            self._decoded = exports, sorted(self._collector.traces().items())
        return self._decoded[1]

    def _trace(self, trace_id):
        batches = [
            {"resource": MessageToDict(group.resource), "scopeSpans": [{"spans": spans}]}
            for export in self._collector.exports
            for group in export.message.resource_spans
            for scope in group.scope_spans
            if (spans := [MessageToDict(s) for s in scope.spans[::-1] if s.trace_id == trace_id])
        ]
        return (200, json.dumps({"batches": batches})) if batches else (404, "")


def answering(answer):
    """A handler of GET for `LoopbackServer`. `answer(request)` gives the status and the text."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, text = answer(self)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(text.encode())

    return Handler


def _holds(span, field, operator, literal):
    if (field, operator) == ("span:duration", ">"):
        number, unit = re.fullmatch(r"(\d+)(\w+)", literal).groups()
        return span.end - span.start > int(number) * _NANOSECONDS[unit]
    scope, _, key = field.partition(".")
    value = {
        "span:name": span.name,
        "span": span.attributes.get(key),
        "resource": span.resource.get(key),
    }[scope]
    wanted = json.loads(literal)
    pattern = {"=": re.escape(wanted), "=~": wanted}[operator]
    values = value if isinstance(value, list) else [value]
    return any(isinstance(each, str) and re.fullmatch(pattern, each) for each in values)


def _result(trace_id, root, matched, columns):
    keys = [column.removeprefix("span.") for column in columns.split(", ")]
    spans = [
        _without_zeros(
            spanID=span.span_id,
            startTimeUnixNano=str(span.start),
            durationNanos=str(span.end - span.start),
            attributes=[
                {"key": key, "value": {"stringValue": span.attributes[key]}}
                for key in keys
                if key in span.attributes
            ],
        )
        for span in matched[:3]
    ]
    return _without_zeros(
        traceID=trace_id.lstrip("0"),
        rootServiceName=root.resource["service.name"],
        rootTraceName=root.name,
        startTimeUnixNano=str(root.start),
        durationMs=(root.end - root.start) // 10**6,
        spanSets=[{"spans": spans, "matched": len(matched)}],
    )


def _without_zeros(**fields):
    """As protobuf writes JSON."""
    return {name: value for name, value in fields.items() if value not in (0, "0", [])}
