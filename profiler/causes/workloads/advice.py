"""Chooses the fix for a verdict. The pod is blamed only where the group cannot be at fault."""

from collections.abc import Sequence

from profiler.causes.providers import DISCOVER, RAISE_THE_MAXIMUM, provider_of
from profiler.causes.workloads.misfit_advice import DESCRIBE, advice_for_mismatch, advice_for_no_fit
from profiler.causes.workloads.misfits import unchecked
from profiler.causes.workloads.reasons import launched_nothing
from profiler.cluster.workloads.refusals import GroupFit
from profiler.cluster.workloads.state import PodVerdict
from profiler.loop.process import ProcessView
from profiler.model.facts.cluster import NodeSeen
from profiler.model.placement import BUFFER
from profiler.parsing.errors import advice_for_any_error, advice_for_failed_scale_up
from profiler.text import listed

SEE_THE_SCHEDULER = f"Read the pod's FailedScheduling Event if it stays pending: {DESCRIBE}."
NOTHING_LAUNCHED = (
    "Find out why AWS launches no instance: `aws autoscaling describe-scaling-activities "
    "--auto-scaling-group-name <group>`. If that lists no attempt, the group's Launch process is "
    "probably suspended. To resume it, run `aws autoscaling resume-processes "
    "--auto-scaling-group-name <group>`."
)
RETRIES = (
    "The autoscaler tries again when the backoff ends. Restarting the autoscaler does not fix the "
    "error."
)
MAXIMUM = (
    "Raise the maximum size of node group <group>. It is set in the cloud's settings for the "
    "group, in its annotation, or in the flag `--nodes`."
)
_CHECK_THE_SPEC = "Run `ca-profiler why pod/<pod> -n <pod-namespace>`, which checks the pod's spec."
_READ_THE_EVENTS = (
    f"Read the autoscaler's Events on the pod: {DESCRIBE}. If there are none, search the "
    "autoscaler's log for the pod's name."
)
IF_IGNORED = {
    "expendable": (
        "If the pods should get new nodes, give them a PriorityClass at or above the cutoff, or "
        "lower `--expendable-pods-priority-cutoff`."
    ),
    "daemon-set": (
        "If a DaemonSet's pod stays pending, make room on its node, or give the DaemonSet a higher "
        "priority so that it preempts other pods. A new node would not help. To list the pods, run "
        "`kubectl get pods -A --field-selector status.phase=Pending -o wide`."
    ),
}
_LIMIT_FLAGS = {
    "cpu": "--cores-total",
    "memory": "--memory-total",
    "gpu": "--gpu-total",
    "nvidia": "--gpu-total",
    "node": "--max-nodes-total",
}


def advice_for(verdict: PodVerdict, process: ProcessView, nodes: Sequence[NodeSeen]) -> str | None:
    """Returns the fix for a verdict, or None where the cause's own advice fits."""
    own = next((each for each in verdict.groups if each.group is verdict.group), None)
    skipped, failure = (
        own.skipped if own else None,
        verdict.group.failure if verdict.group else None,
    )
    error = verdict.failure.error if verdict.failure else failure.error if failure else ""
    error = error or (skipped.reason if skipped else "")
    texts = [
        verdict.group_name,
        *(note.at.text for note in verdict.notes),
        *(g.name for g in verdict.groups),
        error,
    ]
    provider = provider_of(process, nodes, *texts)
    if verdict.mismatch:
        return advice_for_mismatch(verdict.mismatch, verdict, process, provider)
    match verdict.cause:
        case "no-fit":
            return advice_for_no_fit(verdict, provider)
        case "group-ignored" | "no-node-groups":
            return DISCOVER.get(provider)
        case "unknown":
            return _CHECK_THE_SPEC if verdict.groups and not verdict.pod.seen else _READ_THE_EVENTS
        case "waiting-for-nodes" if verdict.group is None:
            return SEE_THE_SCHEDULER
        case "pods-ignored":
            return _if_ignored(verdict)
        case "resource-limit" if skipped and not process.managed:
            return advice_for_limit(skipped.reason)
        case "node-never-registered" if verdict.group and launched_nothing(verdict.group):
            return NOTHING_LAUNCHED
        case "bad-node-template" if verdict.group and verdict.group.error:
            return advice_for_any_error(verdict.group.error.error, provider)
        case "max-size":
            return _if_it_fits(RAISE_THE_MAXIMUM.get(provider, MAXIMUM), verdict, own)
        case "group-backoff" | "provider-error":
            return _if_it_fits(advice_for_failed_scale_up(error, provider), verdict, own)
    return None


def _if_ignored(verdict: PodVerdict) -> str | None:
    if verdict.pod.owner.kind == "DaemonSet":
        return IF_IGNORED["daemon-set"]
    return IF_IGNORED["expendable"] if verdict.detail and verdict.detail.find("cutoff") else None


def _if_it_fits(advice: str, verdict: PodVerdict, group: GroupFit | None) -> str:
    """Adds a check of fit to the advice. It comes first if nothing shows that the pod fits."""
    if verdict.pod.owner.kind == BUFFER or not group:  # A buffer has no pod to describe.
        return advice
    if not group.fit.takes and verdict.confidence == "possible":
        return (
            "First check that the pod's requests, selector and tolerations fit node group <group>: "
            f"{DESCRIBE}. If they do, {advice[0].lower()}{advice[1:]}"
        )
    if any(each.kind != "resource" for each in group.fit.doubts):
        doubts = listed(unchecked(group.fit.doubts))
        return f"{advice} If you are not sure that the pod fits, check {doubts}: {DESCRIBE}."
    return advice


def advice_for_limit(reason: str) -> str | None:
    if "quota" in reason and '"' in reason and '"cluster-wide"' not in reason:
        return (
            "Raise the CapacityQuota that the message names, or move the pods to nodes that it "
            "does not cover. To see the quotas, run `kubectl get capacityquotas -A`."
        )
    flags = [f"`{flag}`" for resource, flag in _LIMIT_FLAGS.items() if resource in reason]
    named = listed(list(dict.fromkeys(flags)))
    return f"Raise {named} if the cluster should grow further." if flags else None
