"""Concludes why a pod waits. Its cause is whatever stops the groups that it is meant for."""

from collections.abc import Hashable, Iterable

from msgspec.structs import replace

from profiler.cluster.groups import FailedScaleUp, NodeGroup
from profiler.cluster.known import Known
from profiler.cluster.model import REPEATS, Cluster
from profiler.cluster.workloads.decision import ANY_POD, ScaleUpDecision
from profiler.cluster.workloads.group_fit import groups_for
from profiler.cluster.workloads.mismatch import mismatch_of
from profiler.cluster.workloads.obstacles import by_obstacles
from profiler.cluster.workloads.pods import is_newer, likeness, pending_since, waiting_pod
from profiler.cluster.workloads.provisioners import with_provisioners
from profiler.cluster.workloads.refusals import GroupFit
from profiler.cluster.workloads.state import PodVerdict, WaitingPod
from profiler.model.facts import scaling
from profiler.model.facts.cluster import PodSeen
from profiler.model.figures import Confidence, least
from profiler.model.placement import PodRequirements
from profiler.parsing import go
from profiler.text import Text

_CAUSE_OF_FAULT = {"capacity": "group-backoff", "group-limit": "max-size"}
_PATIENCE_SECONDS = 30.0  # For this long, any pod may be on its way through scheduler and loop.
_DISAGREE_SECONDS = 9.0  # The scheduler retries a pod within 10 s of a node becoming ready.
_LOGGED_FROM_V2 = ("no-fit", "max-size")
_DEFAULT_CUTOFF = "-10"


def judge(pods: Iterable[str], cluster: Cluster) -> list[PodVerdict]:
    """Returns one verdict for each set of pods of which the signals say the same."""
    alike: dict[Hashable, list[str]] = {}
    for name in pods:
        alike.setdefault(likeness(name, cluster), []).append(name)
    verdicts, by_template = [], dict[str, PodVerdict]()
    for names in alike.values():
        pod = waiting_pod(names[0], cluster)
        verdict = _verdict(pod, cluster, by_template.get(pod.owner.template))
        by_template[pod.owner.template] = verdict
        verdicts.append(replace(verdict, pods=tuple(filter(None, names))))
    return verdicts


def cause_of_failure(failure: FailedScaleUp) -> tuple[str, Confidence]:
    """Returns the cause that a group's failed scale-up amounts to, and how sure that is."""
    if failure.launch and not failure.launch.backs_off:
        return "provider-error", "proven"
    if not failure.timed_out:
        return "group-backoff", "proven"
    late = failure.late_nodes or Known((), "possible")
    return "node-not-ready" if late.value else "node-never-registered", late.confidence


def _verdict(pod: WaitingPod, cluster: Cluster, replica: PodVerdict | None) -> PodVerdict:
    verdict = (
        _ignored(pod, cluster)
        or _not_placed_by_scheduler(pod)
        or _without_need(pod, cluster)
        or with_provisioners(_by_groups(pod, cluster, replica), cluster)
    )
    if mismatch := mismatch_of(verdict, cluster):
        group, facts = cluster.groups[mismatch.group], mismatch.facts
        verdict = replace(
            verdict, cause="template-mismatch", confidence=mismatch.confidence, notes=()
        )
        return replace(verdict, facts=facts, group=group, stuck=True, mismatch=mismatch)
    return _with_group_history(verdict, verdict.group, cluster) if verdict.group else verdict


def _with_group_history(verdict: PodVerdict, group: NodeGroup, cluster: Cluster) -> PodVerdict:
    """Replaces a backoff, or a wait for nodes, by what went wrong with the group's scale-ups."""
    expects_nodes = verdict.cause in ("scaled-up", "waiting-for-nodes")
    if expects_nodes and group.scale_up and group.scale_up.times >= REPEATS:
        return replace(
            verdict,
            cause="scale-up-undone",
            confidence=least("likely", verdict.confidence),
            stuck=True,
        )
    if (failure := group.failure) is None or verdict.failure:
        return verdict
    cause, confidence = cause_of_failure(failure)
    deeper = replace(verdict, cause=cause, confidence=least(confidence, verdict.confidence))
    if verdict.cause == "group-backoff" or (
        verdict.cause == "group-unhealthy" and failure.timed_out
    ):
        return deeper
    if not expects_nodes or pending_since(verdict.pod.name, cluster) > failure.last_seen:
        return verdict
    # The autoscaler goes on counting these nodes as on their way, although they have failed.
    still_counted = failure.timed_out or failure.undeleted or cause == "provider-error"
    if group.retried:
        return deeper if still_counted and verdict.cause == "waiting-for-nodes" else verdict
    failed_since = failure.time > cluster.workloads.decision.end > 0
    return replace(deeper, stuck=True) if still_counted or failed_since else verdict


def _ignored(pod: WaitingPod, cluster: Cluster) -> PodVerdict | None:
    decision, seen = cluster.workloads.decision, pod.seen
    if logged := decision.ignored.get(pod.name):
        lasting, detail = pod.workload.iterations >= REPEATS, Text("{why}", why=logged.reason)
        return PodVerdict(pod, "pods-ignored", "proven", (logged,), stuck=lasting, detail=detail)
    considered = pod.needs_node or pod.name in decision.placed or pod.name in decision.young
    if seen is None or considered or not (why := _why_ignored(seen, cluster)):
        return None
    if (pod.refusal or pod.trigger) and not seen.nominated:
        return None
    waited = cluster.time - pending_since(pod.name, cluster)
    stuck = waited > _PATIENCE_SECONDS and not seen.gated
    confidence: Confidence = "likely" if seen.unschedulable_since else "proven"
    return PodVerdict(pod, "pods-ignored", confidence, (seen,), stuck=stuck, detail=why)


def _why_ignored(pod: PodSeen, cluster: Cluster) -> Text | None:
    spec = pod.demand or PodRequirements()
    process, listed = cluster.process, cluster.process.flag_values
    cutoff = process.flags.get("expendable-pods-priority-cutoff", _DEFAULT_CUTOFF)
    if pod.gated:
        return Text("it has a scheduling gate, so no scheduler has tried it")
    scheduler, allowed = spec.scheduler or "default-scheduler", listed("allowed-scheduler-names")
    if allowed and pod.demand and scheduler not in allowed:
        return Text("its scheduler, {name}, is not in --allowed-scheduler-names", name=scheduler)
    unmarked = pod.unschedulable_since is None and scheduler not in listed(
        "bypassed-scheduler-names"
    )
    if unmarked and spec.scheduler:
        return Text("its scheduler, {name}, has not marked it Unschedulable", name=spec.scheduler)
    if unmarked:
        return Text("no scheduler has marked it Unschedulable")
    if pod.nominated:
        return Text("it is waiting for other pods to be preempted")
    if pod.owner and pod.owner.kind == "DaemonSet":
        return Text("it belongs to a DaemonSet, so it can run only on one existing node")
    # The flag is off by default. Where the flags are not known, the annotation suggests it is on.
    requests = process.flags.get(
        "enable-provisioning-requests", "" if process.configured else "true"
    )
    if spec.provisioning_request and requests.lower() in ("true", "t", "1"):
        return Text("it consumes the ProvisioningRequest {name}", name=spec.provisioning_request)
    if pod.demand and cutoff.removeprefix("-").isdecimal() and spec.priority < int(cutoff[:12]):
        said = "its priority ({priority}) is below the cutoff for expendable pods ({cutoff})"
        return Text(said, priority=spec.priority, cutoff=cutoff)
    return None


def _not_placed_by_scheduler(pod: WaitingPod) -> PodVerdict | None:
    """Finds a pod for which iteration after iteration has found room on an existing node."""
    streak = pod.workload.fitting.get(pod.name)
    if not (streak and isinstance(fit := streak.latest, scaling.PodFits)):
        return None
    seconds = fit.at.time - streak.since
    if streak.times < REPEATS or seconds < _DISAGREE_SECONDS:
        return None
    detail = Text("for {seconds:duration}", seconds=seconds)
    confidence: Confidence = "proven" if pod.seen and fit.node else "likely"
    return PodVerdict(
        pod, "scheduler-disagrees", confidence, (fit, pod.seen), stuck=True, detail=detail
    )


def _without_need(pod: WaitingPod, cluster: Cluster) -> PodVerdict | None:
    """Explains a pod for which the latest iteration did not look for a group."""
    decision, delay = cluster.workloads.decision, _scale_up_delay(pod, cluster)
    if young := decision.young.get(pod.name):
        return PodVerdict(pod, "pods-too-new", "proven", (young,), detail=delay)
    if delay and not (pod.needs_node or pod.refusal or pod.trigger or pod.name in decision.placed):
        return PodVerdict(pod, "pods-too-new", "likely", (pod.seen,), detail=delay)
    if pod.name in decision.pending or not (placed := decision.placed.get(pod.name)):
        return None
    group = cluster.groups[placed.upcoming_in] if placed.upcoming_in else None
    return PodVerdict(pod, "waiting-for-nodes", "proven" if group else "likely", (placed,), group)


def _scale_up_delay(pod: WaitingPod, cluster: Cluster) -> Text | None:
    """Describes a configured delay that has not run out. The longer of the two settings counts."""
    created = pod.seen.created if pod.seen else None
    flagged = go.duration_or(0.0, cluster.process.flags.get("new-pod-scale-up-delay", ""))
    own = pod.requirements.scale_up_delay if pod.requirements else 0.0
    seconds = max(own, flagged)
    if not (created and seconds) or cluster.time > created + seconds:
        return None
    setting = "its pod-scale-up-delay annotation" if own > flagged else "--new-pod-scale-up-delay"
    said = "{setting} is {seconds:duration}, which ends at {end:clock}"
    return Text(said, setting=setting, seconds=seconds, end=created + seconds)


def _by_groups(pod: WaitingPod, cluster: Cluster, replica: PodVerdict | None) -> PodVerdict:
    decision, groups = cluster.workloads.decision, groups_for(pod, cluster, replica)
    facts = pod.needs_node or pod.seen, pod.refusal
    verdict = PodVerdict(pod, "unknown", "possible", facts).among(groups)
    newer = is_newer(pod.seen, decision)
    considered = bool(pod.needs_node) or not (newer or decision.none_pending)
    free = [each for each in verdict.candidates if each.fit.takes is not False and not each.skipped]
    if considered and (grown := [each for each in free if each.name in decision.resized]):
        return _scaled_up(verdict, max(grown, key=_surest_fit), decision)
    # The iteration may have given up on other pods, and found room for this one without naming it.
    may_be_placed = (
        (decision.some_fit or decision.awaited) and pod.name != ANY_POD and not pod.needs_node
    )
    if (considered and decision.gave_up and not may_be_placed) or pod.refusal:
        verdict = by_obstacles(verdict, cluster, refused=True)
        # Any verbosity that shows these obstacles also shows the line with which it gives up.
        logged = verdict.cause in _LOGGED_FROM_V2 and (decision.skipped or decision.misfits)
        cut = logged and not (decision.said_so or pod.refusal)
        return replace(verdict, stuck=True, confidence="possible" if cut else verdict.confidence)
    passed_over = bool(pod.needs_node and decision.resized)
    if not passed_over and (coming := _nodes_coming(verdict, cluster)):
        return coming
    if passed_over and free:
        detail = Text("the autoscaler scaled up for other pods first")
        group = max(free, key=_surest_fit).group
        return replace(
            verdict, cause="waiting-for-nodes", facts=(pod.needs_node,), group=group, detail=detail
        )
    if free or not groups or (decision.none_pending and not newer):
        return _undecided(verdict, cluster)
    # The autoscaler has not said that it gives up, and it may know of a group that we do not.
    verdict = by_obstacles(verdict, cluster, refused=False)
    lasting = pod.workload.iterations >= REPEATS if pod.needs_node else _has_waited(pod, cluster)
    return replace(
        verdict,
        confidence=least(verdict.confidence, "likely" if lasting else "possible"),
        stuck=lasting,
    )


def _surest_fit(group: GroupFit) -> tuple[bool, bool]:
    return bool(group.fit.takes), group.fit.sure


def _has_waited(pod: WaitingPod, cluster: Cluster) -> bool:
    since = pod.seen.unschedulable_since if pod.seen else None
    return since is None or cluster.time - since > _PATIENCE_SECONDS


def _scaled_up(verdict: PodVerdict, grown: GroupFit, decision: ScaleUpDecision) -> PodVerdict:
    pod, resized, failure = verdict.pod, decision.resized[grown.name], decision.failure
    confidence: Confidence = "possible" if grown.fit.takes is None else "likely"
    if grown.fit.takes and grown.fit.sure and (pod.needs_node or pod.trigger):
        confidence = "proven"
    verdict = replace(verdict, confidence=confidence, group=grown.group)
    if failure is None:
        return replace(verdict, cause="scaled-up", facts=(pod.needs_node, resized))
    cause = _CAUSE_OF_FAULT.get(failure.fault.kind, "provider-error")
    return replace(verdict, cause=cause, facts=(resized, failure), failure=failure)


def _nodes_coming(verdict: PodVerdict, cluster: Cluster) -> PodVerdict | None:
    """Finds a scale-up under way for the pod. It may have brought the group to its maximum."""
    decision, pod = cluster.workloads.decision, verdict.pod
    waiting = replace(verdict, cause="waiting-for-nodes")
    for each in sorted(verdict.candidates, key=_surest_fit, reverse=True):
        if each.fit.takes is False or (each.skipped and each.skipped.obstacle != "max-size"):
            continue
        status, triggered = (
            each.group.status,
            pod.trigger is not None and each.name in pod.trigger.groups,
        )
        if each.name in decision.awaited or (status.scaling_up if status else triggered):
            facts = (pod.trigger if triggered else each.fit.fact, decision.some_fit, pod.seen)
            confidence: Confidence = "likely" if each.fit.takes else "possible"
            return replace(waiting, confidence=confidence, facts=facts, group=each.group)
    known = {each.name for each in verdict.groups}
    if awaited := [name for name in decision.awaited if name not in known]:
        facts = (pod.needs_node, decision.some_fit, pod.seen)
        return replace(waiting, facts=facts, group=cluster.groups[awaited[0]])
    return None


def _undecided(verdict: PodVerdict, cluster: Cluster) -> PodVerdict:
    decision, pod, seen = cluster.workloads.decision, verdict.pod, verdict.pod.seen
    verdict = replace(verdict, facts=(seen, pod.needs_node, pod.trigger))
    if seen and (is_newer(seen, decision) or not _has_waited(pod, cluster)):
        return replace(verdict, cause="pods-too-new", confidence="likely")
    if decision.some_fit and not pod.needs_node:
        return PodVerdict(pod, "waiting-for-nodes", "possible", (seen, decision.some_fit))
    if decision.none_pending and decision.whole:
        detail = Text("it is filtered out, for a reason that the log does not give")
        return PodVerdict(
            pod, "pods-ignored", "possible", (seen, decision.none_pending), detail=detail
        )
    return verdict
