"""Gathers what the cluster knows of each waiting pod."""

import math
from collections.abc import Hashable

from profiler.cluster.model import Cluster
from profiler.cluster.workloads.decision import ANY_POD, ScaleUpDecision
from profiler.cluster.workloads.state import PendingWorkload, WaitingPod
from profiler.model.facts import scaling
from profiler.model.facts.cluster import PodSeen

_STAMP_SECONDS = 1.0  # The API's times are rounded down to a second.
_EVENT_SECONDS = 900.0  # The Event of a pod that still waits is sent again every 5 minutes.


def waiting_pods(cluster: Cluster) -> list[str]:
    """Returns the pods that wait, as the watches list them, or else the log, or else the Events."""
    objects, decision = cluster.objects, cluster.workloads.decision
    if objects.watched:
        return [*objects.unschedulable, *objects.unmarked]
    if decision.start:
        return decision.named
    events: list[scaling.NotTriggerScaleUp | scaling.Triggered | scaling.ProvisionerSaid]
    events = [*objects.not_triggered.values(), *objects.triggered.values()]
    events += objects.provisioned.values()
    latest = max((each.sent for each in events), default=0.0)
    return list(dict.fromkeys(each.pod for each in events if latest - each.sent < _EVENT_SECONDS))


def pending_since(name: str, cluster: Cluster) -> float:
    objects = cluster.objects
    if seen := objects.pending_pod(name):
        return seen.unschedulable_since or seen.created or cluster.time
    if workload := cluster.workloads.by_template.get(objects.owner_of(name).template):
        return workload.since
    events = (objects.not_triggered.get(name), objects.triggered.get(name))
    return min((each.sent for each in events if each), default=cluster.time)


def is_newer(pod: PodSeen | None, decision: ScaleUpDecision) -> bool:
    """Returns whether the pod became unschedulable too late for this decision."""
    since = (pod.unschedulable_since if pod else None) or 0.0
    return bool(decision.start) and since + _STAMP_SECONDS > decision.start


def likeness(name: str, cluster: Cluster) -> Hashable:
    """Returns a value that is equal for pods of which the signals say the same."""
    decision, objects = cluster.workloads.decision, cluster.objects
    seen, placed = objects.unschedulable.get(name), decision.placed.get(name)
    refusal, trigger = objects.not_triggered.get(name), objects.triggered.get(name)
    return (
        objects.owner_of(name).template,
        seen and (id(seen.demand), seen.nominated, is_newer(seen, decision)),
        seen and tuple(map(objects.reach_of, seen.claims)),
        name in decision.pending,
        name in decision.misfits and name,
        name in decision.young,
        name in decision.ignored,
        placed and (placed.upcoming_in or ""),
        refusal and frozenset(refusal.obstacles),
        trigger and trigger.groups,
        (said := objects.provisioned.get(name)) and said.reason,
    )


def waiting_pod(name: str, cluster: Cluster) -> WaitingPod:
    objects, decision = cluster.objects, cluster.workloads.decision
    seen, owner = objects.pending_pod(name), objects.owner_of(name)
    requirements = seen.demand if seen else None
    workload = cluster.workloads.by_template.get(owner.template)
    since = (seen and seen.unschedulable_since) or (workload.since if workload else -math.inf)
    if workload is None or (requirements and workload.requirements not in (None, requirements)):
        workload = PendingWorkload(cluster.time)
    sample = name if name in decision.misfits else decision.samples.get(owner.template, name)
    checked = objects.unschedulable.get(sample)
    if requirements and checked and checked.demand != requirements:
        sample = name
    own = decision.misfits.get(sample) or decision.misfits.get(name.partition("/")[2] or name)
    needs_node = decision.pending.get(name) or (own and next(iter(own.values()))) or None
    # "No pod can fit" is about all pods that were considered, and the log names only some.
    considered = needs_node or (decision.gave_up and not is_newer(seen, decision))
    misfits, of_any = own or {}, decision.misfits.get(ANY_POD, {}) if considered else {}
    if of_any and list(of_any) != list(misfits):
        misfits = {**of_any, **misfits}
    return WaitingPod(
        name, owner, seen, workload, needs_node, misfits, *_events(name, since, cluster)
    )


def _events(
    name: str, since: float, cluster: Cluster
) -> tuple[scaling.NotTriggerScaleUp | None, scaling.Triggered | None]:
    """Returns the pod's Events that still hold. A StatefulSet's pod inherits older ones by name."""
    objects, decision = cluster.objects, cluster.workloads.decision
    refusal, trigger = objects.not_triggered.get(name), objects.triggered.get(name)
    trigger = trigger if trigger and trigger.sent + _STAMP_SECONDS >= since else None
    if decision.none_pending:
        since = max(since, decision.start + _STAMP_SECONDS)
    # An Event's time is rounded down, so it can precede the iteration that sent the Event.
    if refusal and (
        not since <= refusal.sent + _STAMP_SECONDS <= cluster.time + 2 * _STAMP_SECONDS
        or (trigger and trigger.sent > refusal.sent)
    ):
        refusal = None
    return refusal, trigger
