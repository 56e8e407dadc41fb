"""The /metrics page: counters from what the core seals, and gauges from its latest status.

What is unknown is absent. A counter whose labels can be foreseen starts at 0, because Prometheus
sees no increase in a series that first appears at 1.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Literal, get_args

from msgspec.structs import asdict
from prometheus_client import CollectorRegistry, Counter, Histogram, disable_created_metrics
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.exposition import choose_encoder

from profiler import __version__
from profiler.diagnosis.causes.failed_nodes import cause_of_failed_add
from profiler.model.figures import Basis
from profiler.model.names import NODE_ADD_STAGES
from profiler.model.report import DiagnosedIteration, Finding, Sealed, Status
from profiler.model.timeline import Call, NodeAdd, Origin, Startup, TimeSplit, Traffic
from profiler.sinks import series
from profiler.sinks.inert import one_line
from profiler.sinks.palette import COLOURS
from profiler.sinks.series import SERIES, Series
from profiler.timeline.calls import was_rejected

MAX_NODE_GROUPS = 50
MAX_RESOURCES = 100
MAX_VERBS = 12
MAX_LABEL_LENGTH = 200
OVERFLOW = "(other)"

LOOP_PARTS = ("sleep", *TimeSplit.__struct_fields__)
ENDINGS = ("completed", "failed", "timed-out")

TraceState = Literal["received", "exported"]
Reading = tuple[Series, tuple[str, ...], float | None]


class Metrics:
    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._registry = CollectorRegistry()
        self._counters = {
            each: Counter(each.name, each.help, each.labels, registry=self._registry)
            for each in SERIES
            if each.type == "counter"
        }
        self._histograms = {
            each: Histogram(
                each.name, each.help, each.labels, registry=self._registry, buckets=each.buckets
            )
            for each in SERIES
            if each.type == "histogram"
        }
        self._registry.register(self)

        self._groups = _Labels(MAX_NODE_GROUPS)
        self._resources = _Labels(MAX_RESOURCES)
        self._verbs = _Labels(MAX_VERBS)
        self._status: Status | None = None
        self._asleep_since: float | None = None
        self._bases: dict[str, Basis | None] = {}
        self._last_failures: dict[tuple[str, str], float] = {}

        for counter, values in (
            (series.ITERATIONS, COLOURS),
            (series.LOOP_TIME, LOOP_PARTS),
            (series.API_REJECTIONS, get_args(Origin)),
            (series.TRACES, get_args(TraceState)),
        ):
            for value in values:
                self._counters[counter].labels(value)

    def observe(self, sealed: Sealed) -> None:
        match sealed:
            case DiagnosedIteration():
                self._count_iteration(sealed)
                self._count_calls(sealed.iteration.calls, sealed.trace_id)
            case Startup():
                self._asleep_since = None
                self._count(series.STARTS, (), 1, sealed.trace_id)
                self._count_calls(sealed.calls, sealed.trace_id)
            case Traffic():
                self._count_calls(sealed.calls, None)
            case NodeAdd() if sealed.outcome in ENDINGS:
                self._count_node_add(sealed)

    def update(self, status: Status) -> None:
        self._status = status
        for name in dict.fromkeys(add.node_group for add in status.node_adds):
            self._open_group(name)

    def drop(self, what: str, count: int = 1) -> None:
        self._count(series.DROPPED, (what,), count)

    def count_traces(self, state: TraceState, count: int) -> None:
        self._count(series.TRACES, (state,), count)

    def render(self, accept_header: str) -> tuple[bytes, str]:
        """The body and its content type. Only OpenMetrics carries the exemplars."""
        encode, content_type = choose_encoder(accept_header)
        return encode(self._registry), content_type

    def collect(self) -> Iterable[GaugeMetricFamily]:
        """The gauges, for the registry. They are read afresh, so one that ends disappears."""
        families: dict[Series, GaugeMetricFamily] = {}
        for gauge, labels, value in self._readings():
            if value is None:
                continue
            if gauge not in families:
                families[gauge] = GaugeMetricFamily(gauge.name, gauge.help, labels=gauge.labels)
            families[gauge].add_metric(labels, value)
        return families.values()

    def _readings(self) -> Iterator[Reading]:
        status = self._status
        version = status.autoscaler.version if status else None
        yield series.BUILD, (__version__, _label(version or "")), 1
        for labels, time in self._last_failures.items():
            yield series.NODE_ADD_LAST_FAILURE, labels, time
        bases = dict(self._bases)
        if status:
            yield from _state(status)
            yield from _findings(status.episodes)
            yield from _in_flight(status, self._groups)
            bases["scan-interval"] = status.autoscaler.scan_interval_basis
            bases["limiter"] = status.autoscaler.limiter_basis
        yield from ((series.BASIS, (name, basis), 1) for name, basis in bases.items() if basis)

    def _count_iteration(self, diagnosed: DiagnosedIteration) -> None:
        iteration, trace_id = diagnosed.iteration, diagnosed.trace_id
        self._count(series.ITERATIONS, (diagnosed.cause,), 1, trace_id)
        self._time(series.ITERATION_DURATION, (), iteration.duration.seconds, trace_id)
        for part, seconds in asdict(iteration.split).items():
            self._count(series.LOOP_TIME, (part,), seconds, trace_id)
        self._count(series.LOOP_TIME, ("sleep",), self._sleep_before(iteration.start))
        self._asleep_since = iteration.end

        self._bases["iteration-duration"] = iteration.duration.basis
        self._bases["throttle"] = iteration.throttle.basis if iteration.throttle else None
        if iteration.throttle:
            self._count(series.THROTTLE_WAIT, ("loop",), iteration.throttle.seconds, trace_id)

    def _sleep_before(self, start: float) -> float:
        """A gap beyond the scan interval is time that we did not see, and not sleep."""
        if self._asleep_since is None:
            return 0
        gap = start - self._asleep_since
        interval = self._status.autoscaler.scan_interval_seconds if self._status else None
        return min(gap, interval or gap)

    def _count_calls(self, calls: Iterable[Call], trace_id: str | None) -> None:
        for call in calls:
            verb, resource = self._verbs[call.request.verb], self._resources[call.request.resource]
            code = "unknown" if call.status is None else str(call.status or "none")
            self._count(series.API_CALLS, (verb, resource, code, call.origin), 1, trace_id)
            if was_rejected(call):
                self._count(series.API_REJECTIONS, (call.origin,), 1, trace_id)
            if call.end is not None and verb != "watch":
                seconds = call.end - call.start
                self._time(series.API_CALL_DURATION, (verb, call.origin), seconds, trace_id)
            if call.wait and call.origin == "background":
                self._count(series.THROTTLE_WAIT, ("background",), call.wait.seconds, trace_id)

    def _count_node_add(self, add: NodeAdd) -> None:
        group = self._open_group(add.node_group)
        self._count(series.NODE_ADDS, (group, add.outcome), add.count, add.trace_id)
        for stage in add.stages * add.count:
            seconds = stage.end - stage.start
            self._time(series.NODE_ADD_STAGE, (stage.name, group), seconds, add.trace_id)
        if add.outcome == "completed":
            self._time(series.NODE_ADD_DURATION, (group,), add.end - add.start, add.trace_id)
        else:
            self._last_failures[group, cause_of_failed_add(add).id] = add.end

    def _open_group(self, name: str) -> str:
        """Starts a group's series at 0 while its first add is in flight. Returns its label."""
        group = self._groups[name]
        self._histograms[series.NODE_ADD_DURATION].labels(group)
        for stage in NODE_ADD_STAGES:
            self._histograms[series.NODE_ADD_STAGE].labels(stage, group)
        for outcome in ENDINGS:
            self._counters[series.NODE_ADDS].labels(group, outcome)
        return group

    def _count(
        self, which: Series, labels: tuple[str, ...], amount: float, trace_id: str | None = None
    ) -> None:
        counter = self._counters[which].labels(*labels) if labels else self._counters[which]
        # An exemplar should lead to a trace that added something.
        counter.inc(max(amount, 0), _exemplar(trace_id) if amount > 0 else None)

    def _time(
        self, which: Series, labels: tuple[str, ...], seconds: float, trace_id: str | None
    ) -> None:
        histogram = self._histograms[which].labels(*labels) if labels else self._histograms[which]
        # Two signals' clocks can put an end just before its start.
        histogram.observe(max(seconds, 0), _exemplar(trace_id))


class _Labels:
    """Label values for names from outside: the first `limit` as they are, the rest as OVERFLOW."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._known: dict[str, str] = {}

    def __getitem__(self, name: str) -> str:
        if name not in self._known and len(self._known) < self._limit:
            self._known[name] = _label(name)
        return self._known.get(name, OVERFLOW)


def _label(text: str) -> str:
    # Ids that are URLs or paths differ at their end.
    return one_line(text)[-MAX_LABEL_LENGTH:]


def _exemplar(trace_id: str | None) -> dict[str, str] | None:
    return {"trace_id": trace_id} if trace_id else None


def _state(status: Status) -> Iterator[Reading]:
    yield series.CURRENT_CAUSE, (status.cause,), 1
    yield series.LAST_COMPLETE, (), status.last_complete
    yield series.LEADER, (), status.leader
    yield series.PENDING_PODS, (), status.pending_pods
    yield series.SCAN_INTERVAL, (), status.autoscaler.scan_interval_seconds
    yield series.CLIENT_QPS, (), status.autoscaler.qps
    yield series.CLIENT_BURST, (), status.autoscaler.burst
    if status.suggested:
        yield series.SUGGESTED_QPS, (), status.suggested.qps
        yield series.SUGGESTED_BURST, (), status.suggested.burst
    for signal, up in status.signals.items():
        yield series.SIGNAL_UP, (signal,), up


def _findings(episodes: Iterable[Finding]) -> Iterator[Reading]:
    # Capped anew each time, so that an alert still names its group in a cluster with hundreds.
    groups = _Labels(MAX_NODE_GROUPS)
    readings: list[Reading] = []
    for finding in episodes:
        if finding.harmless:
            readings.append((series.HARMLESS_FINDING_ACTIVE, (finding.cause,), 1))
            continue
        named = [groups[each.name] for each in finding.subjects if each.kind == "node-group"]
        readings += [(series.FINDING_ACTIVE, (finding.cause, group), 1) for group in named or [""]]
    yield from dict.fromkeys(readings)


def _in_flight(status: Status, groups: _Labels) -> Iterator[Reading]:
    requested: defaultdict[str, list[float]] = defaultdict(list)
    for add in status.node_adds:
        requested[groups[add.node_group]].append(add.times.requested or add.start)
    for group, times in requested.items():
        yield series.NODE_ADDS_IN_FLIGHT, (group,), len(times)
        yield series.NODE_ADD_AGE, (group,), max(status.time - min(times), 0)
