"""Weighs all that is known of each node: its removal first, then the log, then the objects."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from profiler.diagnosis.kept_nodes.options import Options
from profiler.diagnosis.kept_nodes.state import KeptState, Row, all_rows, unneeded_since
from profiler.diagnosis.kept_nodes.verdict import Usage, Verdict
from profiler.diagnosis.pending_pods import workload_of
from profiler.model.facts import scale_down as told
from profiler.model.kept_nodes import NodeRemoval
from profiler.timeline.cluster import ClusterView
from profiler.timeline.node_removals import Failures

_QUIET_REMOVAL = 150.0  # a drain logs nothing while it retries an eviction, for 2 minutes
_BUDGET = "violate the pod's disruption budget"


class Scene(NamedTuple):
    """What the verdicts of one moment are drawn from."""

    now: float
    state: KeptState
    cluster: ClusterView
    options: Options


def of_every_node(scene: Scene) -> list[Verdict]:
    state = scene.state
    rows = {**state.blocked, **all_rows(state)}
    logged = {node: each for node, row in rows.items() if (each := _of_row(row, scene))}
    verdicts = logged | {each.node: each for each in _under_way(scene)}
    verdicts |= {each.node: each for each in of_failed_removals(scene)}
    return _of_nodes_that_exist(verdicts.values(), scene)


def of_blocked_nodes(scene: Scene) -> list[Verdict]:
    """Those that a pod keeps. This is asked in every iteration, so it reads no other row."""
    rows = scene.state.blocked.values()
    return _of_nodes_that_exist(filter(None, (_of_row(row, scene) for row in rows)), scene)


def of_long_cooldown(scene: Scene) -> list[Verdict]:
    rows = scene.state.cooldown.overdue if scene.state.cooldown else ()
    return _of_nodes_that_exist(filter(None, (_of_row(row, scene) for row in rows)), scene)


def of_failed_removals(scene: Scene) -> list[Verdict]:
    """A failure holds through the next attempt, until the node goes or is needed again."""
    failed = scene.state.removals.failed.values()
    standing = (_of_failures(each, scene) for each in failed if _still_stands(each, scene.state))
    return _of_nodes_that_exist(standing, scene)


def _of_nodes_that_exist(verdicts: Iterable[Verdict], scene: Scene) -> list[Verdict]:
    """Each with its group and its pod's workload."""
    nodes, gone = scene.cluster.nodes, scene.state.removals.gone
    known = []
    for verdict in verdicts:
        node = nodes.get(verdict.node)
        listed = scene.cluster.watched and nodes and verdict.node
        if node is None and (listed or verdict.node in gone):
            continue
        workload = workload_of(verdict.pod).name if verdict.pod else None
        known.append(replace(verdict, group=node.pool if node else None, workload=workload))
    return known


def _of_row(row: Row, scene: Scene) -> Verdict | None:
    fact, seen = row.fact, row.utilization
    usage = Usage(seen.resource.strip(), seen.share) if seen else None
    evidence = tuple(dict.fromkeys(each.at for each in (seen, fact) if each))
    verdict = Verdict(fact.node, "other", row.since, evidence, usage=usage)
    match fact:
        case told.Utilization(above_threshold=True):
            since = scene.state.in_use_since.get(fact.node, row.since)
            return replace(verdict, why="in-use", since=since)
        case told.NodeKept():
            return replace(verdict, why=fact.blocker, pod=fact.pod, detail=fact.reason)
        case told.NodeSkipped():
            return replace(verdict, why=fact.why, detail=fact.detail)
        case told.Ungrouped():
            return replace(verdict, why="ungrouped")
        case told.Unneeded() if unneeded_since(row) is None and not scene.state.cooldown_checked:
            # Below --v=4, only the want of the line that times it shows a cooldown.
            return replace(verdict, why="cooldown", confidence="likely")
        case told.Unneeded():
            return waiting(verdict, scene)
    return None


def waiting(verdict: Verdict, scene: Scene) -> Verdict:
    """An unneeded node waits for its timer or for a cooldown, whichever ends later."""
    options, cooldown = scene.options, scene.state.cooldown
    node = scene.cluster.nodes.get(verdict.node)
    unready = node is not None and not node.ready_since
    timer = options.seconds(f"scale-down-{'unready' if unready else 'unneeded'}-time")
    due = verdict.since + timer
    if cooldown:
        checked = cooldown.latest
        ends = [(options.cooldown_end(cause, time), cause) for cause, time in checked.began]
        end, cause = max(ends, default=(0.0, None))
        if end <= checked.at.time and cause != "pods":
            # It should be over, so a flag is not what we took it for.
            end, cause = 0.0, max(checked.began, key=lambda e: e[1], default=(None,))[0]
        if due <= max(end, checked.at.time):
            return replace(
                verdict,
                why="cooldown",
                cooldown=cause,
                until=end if end > checked.at.time else None,
                evidence=(*verdict.evidence, checked.at),
            )
    if due + 2 * options.process.scan_seconds < verdict.evidence[-1].time:
        return replace(verdict, why="queued", confidence="possible")
    return replace(verdict, why="unready-timer" if unready else "timer", until=due)


def _under_way(scene: Scene) -> Iterator[Verdict]:
    for node, removal in scene.state.removals.under_way.items():
        if _judged_since(node, removal, scene.state):
            continue
        sure = node in scene.cluster.nodes or scene.now - removal.end < _QUIET_REMOVAL
        yield Verdict(
            node,
            "deleting",
            removal.start,
            removal.evidence,
            "proven" if sure else "possible",
            pod=removal.pod,
            detail=_step_of(removal),
            trace_id=removal.trace_id,
        )


def _step_of(removal: NodeRemoval) -> str:
    return "delayed" if removal.delayed else removal.stages[-1].name


def _of_failures(failures: Failures, scene: Scene) -> Verdict:
    latest = failures.latest
    return Verdict(
        latest.node,
        "budget" if _BUDGET in (latest.error or "") else "failed",
        failures.since,
        latest.evidence,
        pod=latest.pod,
        detail=latest.error or "",
        attempts=failures.times,
        trace_id=latest.trace_id,
    )


def _still_stands(failures: Failures, state: KeptState) -> bool:
    return not _judged_since(failures.latest.node, failures.latest, state)


def _judged_since(node: str, removal: NodeRemoval, state: KeptState) -> bool:
    """Whether a later search has found another reason to keep the node."""
    if state.in_use_since.get(node, 0.0) > removal.end:
        return True
    row = state.rows.get(node) or state.blocked.get(node)
    if row is None or isinstance(row.fact, told.Utilization | told.Unneeded):
        return False
    deleting = isinstance(row.fact, told.NodeSkipped) and row.fact.why == "deleting"
    return row.fact.at.time > removal.end and not deleting
