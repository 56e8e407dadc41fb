"""Builds the traces of iterations, node adds, node removals, start-ups and findings."""

from collections.abc import Sequence

from profiler.causes import CAUSES
from profiler.causes.cause import Tier
from profiler.loop.calls import called_at
from profiler.model import names
from profiler.model.cpu import Profiled
from profiler.model.kept_nodes import NodeRemoval
from profiler.model.observations import Target
from profiler.model.report import DiagnosedIteration, Finding, Sealed
from profiler.model.timeline import Call, NodeAdd, Phase, Startup, Traffic
from profiler.model.trace import Link, Span, Trace, span_id
from profiler.report.node_add_stats import outcome_of
from profiler.text import count, duration, quoted
from profiler.traces.builder import MOST_CALLS, TraceBuilder, add_call_total, add_calls, add_phase

_FINDING_SECONDS = 60.0
_LONGEST_REASON = 300


def trace_of(
    sealed: Sealed, target: Target, version: str | None, *, local_ids: bool = False
) -> Trace | None:
    """Returns its trace, if it has one. One with `local_ids` is only fit for a waterfall."""
    if isinstance(sealed, Traffic | Profiled) or sealed.trace_id is None:
        return None
    builder = TraceBuilder(sealed.trace_id, local_ids=local_ids)
    match sealed:
        case DiagnosedIteration():
            _iteration(builder, sealed)
        case NodeAdd():
            _node_add(builder, sealed)
        case NodeRemoval():
            _node_removal(builder, sealed)
        case Startup():
            _startup(builder, sealed)
        case Finding():
            _finding(builder, sealed)
    return builder.trace(target, version)


def _iteration(builder: TraceBuilder, diagnosed: DiagnosedIteration) -> None:
    iteration = diagnosed.iteration
    own = [call for call in iteration.calls if call.origin == "loop"]
    others = [call for call in iteration.calls if call.origin == "background"]
    root = builder.add(
        None,
        names.ITERATION,
        (iteration.start, iteration.end),
        {
            names.CAUSE: diagnosed.cause,
            names.CAUSES: diagnosed.causes,
            **{names.ALSO.format(cause): True for cause in diagnosed.causes[1:]},
            names.IDLE: diagnosed.idle,
            names.SUMMARY: diagnosed.summary,
            names.BASIS: iteration.duration.basis,
            names.THROTTLE_SECONDS: iteration.throttle.seconds if iteration.throttle else None,
            names.THROTTLE_BASIS: iteration.throttle.basis if iteration.throttle else None,
            names.PENDING_PODS: diagnosed.pending_pods,
            names.PODS: diagnosed.pods,
            names.NODE_GROUPS: diagnosed.node_groups,
            names.CALL_COUNT: iteration.call_count,
            names.OMITTED_CALLS: len(own[MOST_CALLS:]) + len(others[MOST_CALLS:]) or None,
        },
        error=CAUSES[diagnosed.cause].tier <= Tier.ENDS_EARLY,
        evidence=diagnosed.evidence,
    )
    phases = _add_phases(builder, root, iteration.phases, own)
    for batch in iteration.cloud_calls:
        parent, span = phases.get(batch.phase, root), (batch.start, batch.end)
        add_call_total(builder, parent, names.CLOUD_CALLS, span, batch.total)
    end = iteration.end  # The calls that every iteration makes are its last, for the status.
    for total in reversed(iteration.api_totals):
        start = end - (total.seconds or 0.0)
        end = add_call_total(builder, root, names.API_CALLS, (start, end), total).start
    if others:
        span = min(map(called_at, others)), max(call.end or call.start for call in others)
        _add_phases(builder, builder.add(root, names.BACKGROUND, span, {}), (), others)


def _add_phases(
    builder: TraceBuilder, root: Span, phases: Sequence[Phase], calls: Sequence[Call]
) -> dict[str, Span]:
    """Adds the phases and the calls. Returns the spans of the phases and their parts, by name."""
    spans, parts = [], []
    for phase in phases:
        spans.append(add_phase(builder, root, phase))
        for part in phase.parts:
            parts.append(add_phase(builder, spans[-1], part))
    add_calls(builder, root, spans, calls)
    return {span.name: span for span in spans + parts}


def _node_add(builder: TraceBuilder, add: NodeAdd) -> None:
    asked = add.iteration_trace_id
    what = f"Node {add.node}" if add.node else "A node" if add.count == 1 else f"{add.count} nodes"
    reason = add.reason and add.reason[:_LONGEST_REASON]
    outcome = f"{outcome_of(add)} ({reason})" if reason else outcome_of(add)
    root = builder.add(
        None,
        names.NODE_ADD,
        (add.start, add.end),
        {
            names.SUMMARY: f"{what} of {add.node_group}: {outcome}.",
            names.REASON: reason or None,
            names.OUTCOME: add.outcome,
            names.NODE: add.node,
            names.NODE_GROUPS: (add.node_group,),
            names.PODS: add.pods,
            names.MATCH_BASIS: add.match_basis,
            names.BASIS: add.basis,
            names.INSTANCES: add.count if add.count > 1 else None,
        },
        error=add.outcome in ("failed", "timed-out"),
        links=(Link(asked, span_id(asked)),) if asked else (),
    )
    _add_phases(builder, root, add.stages, ())


def _startup(builder: TraceBuilder, startup: Startup) -> None:
    took = duration(startup.end - startup.start)
    summary = (
        f"The loop started after {took}."
        if startup.reached_loop
        else f"No iteration began in {took}."
    )
    root = builder.add(
        None,
        names.STARTUP,
        (startup.start, startup.end),
        {
            names.SUMMARY: summary,
            names.BASIS: "measured" if startup.reached_loop else "lower-bound",
            names.OMITTED_CALLS: len(startup.calls[MOST_CALLS:]) or None,
        },
    )
    _add_phases(builder, root, startup.phases, startup.calls)


def _finding(builder: TraceBuilder, finding: Finding) -> None:
    builder.add(
        None,
        names.FINDING,
        (max(finding.start, finding.end - _FINDING_SECONDS), finding.end),
        {
            names.CAUSE: finding.cause,
            names.CAUSES: (finding.cause,),
            names.SUMMARY: finding.summary,
            names.IDLE: True,
            names.BASIS: "lower-bound",
            names.PODS: tuple(each.name for each in finding.subjects if each.kind == "pod"),
            names.NODE_GROUPS: tuple(
                each.name for each in finding.subjects if each.kind == "node-group"
            ),
        },
        error=True,
        evidence=finding.evidence,
    )


def _node_removal(builder: TraceBuilder, removal: NodeRemoval) -> None:
    began, failed = removal.iteration_trace_id, removal.outcome == "failed"
    root = builder.add(
        None,
        names.NODE_REMOVAL,
        (removal.start, removal.end),
        {
            names.SUMMARY: _removal_summary(removal),
            names.OUTCOME: removal.outcome,
            names.NODE: removal.node or None,
            names.NODE_GROUPS: (removal.node_group,) if removal.node_group else None,
            names.PODS: removal.pods,
            names.BASIS: "measured" if failed or removal.seen_gone else "lower-bound",
        },
        error=failed,
        evidence=removal.evidence,
        links=(Link(began, span_id(began)),) if began else (),
    )
    for stage in removal.stages:
        span, is_last = (stage.start, stage.end), stage is removal.stages[-1]
        builder.add(root, stage.name, span, {names.BASIS: stage.basis}, error=failed and is_last)


def _removal_summary(removal: NodeRemoval) -> str:
    node = f"node {removal.node}" if removal.node else "an empty node"
    pods = f", with {count(len(removal.pods), 'pod')} to evict," if removal.pods else ""
    subject, took = f"The removal of {node}{pods}", duration(removal.end - removal.start)
    if removal.outcome == "failed":
        at_pod = f" at pod {removal.pod}" if removal.pod else ""
        return f"{subject} failed after {took}{at_pod}: {quoted(removal.error or '')}."
    if removal.outcome == "in-progress":
        waiting = f", waiting for pod {removal.pod}" if removal.pod else ""
        return f"{subject} was last seen after {took}{waiting}."
    if removal.seen_gone:
        return f"{subject} took {took}, until the Node was gone."
    return f"{subject} took {took}, until the cloud accepted it. No signal shows the Node go."
