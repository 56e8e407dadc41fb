"""The kept nodes of the report and the status, as of now."""

from typing import get_args

from profiler.diagnosis.findings import fit_to_show
from profiler.diagnosis.history import Present
from profiler.diagnosis.kept_nodes import wording
from profiler.diagnosis.kept_nodes.options import Options
from profiler.diagnosis.kept_nodes.verdict import REASONS, Verdict
from profiler.diagnosis.kept_nodes.verdicts import Scene, of_every_node
from profiler.diagnosis.words import count, in_tense
from profiler.model.kept_nodes import BLOCKED, KeptNode, Reason

_GRAVEST_FIRST: tuple[Reason, ...] = tuple(
    dict.fromkeys(("removal-failed", *BLOCKED, "cooldown", "other", *get_args(Reason)[::-1]))
)


def kept_nodes(present: Present) -> tuple[KeptNode, ...]:
    """Gravest first, and within one reason the longest kept."""
    state = present.diagnosis.memory.kept
    scene = Scene(present.time, state, present.cluster, Options(present.process))
    rows = (_kept_node(verdict, scene) for verdict in of_every_node(scene))
    return tuple(sorted(rows, key=lambda n: (_GRAVEST_FIRST.index(n.reason), n.since, n.node)))


def _kept_node(verdict: Verdict, scene: Scene) -> KeptNode:
    usage = verdict.usage
    threshold = scene.options.threshold(usage.resource) if usage else None
    summary = f"Node {verdict.node} stays: {wording.because(verdict, scene)}."
    if verdict.attempts > 1:
        summary += f" {count(verdict.attempts, 'attempt')} to remove it have failed."
    if usage and verdict.why != "in-use":
        summary += f" {wording.usage(verdict, scene)}"
    return KeptNode(
        node=verdict.node,
        node_group=verdict.group,
        reason=REASONS[verdict.why],
        pod=verdict.pod,
        utilization=usage.share if usage else None,
        since=verdict.since,
        confidence=verdict.confidence,
        summary=in_tense(summary, past=False),
        advice=wording.advice(verdict, scene),
        evidence=fit_to_show(verdict.evidence),
        trace_id=verdict.trace_id,
        workload=verdict.workload,
        kept_by=wording.kept_by(verdict, scene),
        threshold=threshold,
        until=verdict.until,
    )
