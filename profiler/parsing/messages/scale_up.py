"""Messages from the start of an iteration to the end of its scale-up."""

import re
from collections.abc import Callable
from functools import lru_cache, partial

from msgspec import Struct

from profiler.model.facts import groups, scaling
from profiler.model.facts.loop import (
    Fact,
    LoopStarted,
    LoopTriggered,
    PhaseBegan,
    Progress,
    Stage,
    Took,
)
from profiler.model.figures import Evidence
from profiler.model.placement import Taint
from profiler.parsing.messages.failures import failure
from profiler.parsing.messages.table import Message, during, message
from profiler.parsing.patterns import regex
from profiler.parsing.structured import json_value

PLAN_STEP = regex(r"\{(\S+) (\d{1,9})->\d+ \(max")
_UPCOMING = regex(
    r"template-node-for-(.+?)(?:-\d{9,}(?:-(?:upcoming-)?\d+)?|-\d+-upcoming-\d+|-\d+)?$"
)
_PRINTED_BACKOFF = regex(r"^\{true \{(?:(\S+) (?=\1 ))?|\}\}$")  # The class may repeat the code.
_TAINT = regex(r'Key:"([^"]+)", Value:"([^"]*)", Effect:"(No\w+)"')
_PREDICATE_NOISE = regex(r"; predicateName=.*|; debugInfo=.*", re.DOTALL)
_PREDICATE_REASONS = regex(
    r"predicateReasons=\[(.*?)\]|predicate mismatch, (?:cannot put \S+ on \S+ )?reason: (.*)"
)
_EITHER = regex(r"(?:\d+ )?node\(s\) didn't match pod affinity/anti-affinity(?: rules)?(?:, )?")
# These are searched for in lower case, which is several times as fast as ignoring the case.
_STORAGE = regex(r"volume|storage ?class|c(?<!\wc)si")
_DEVICES = regex(r"resource ?claim|dynamicresources")
_IGNORED = regex(r", (\d{1,9}) ignored")
_NOMINATED = regex(r", (\d{1,9}) with nominated")
# An iteration can have tens of thousands of facts about the same names, which then share one copy.
shared_name: Callable[[str], str] = lru_cache(maxsize=4096)(str)


class _ErrorInfo(Struct, rename="pascal"):
    error_class: int = 0
    error_code: str = ""
    error_message: str = ""


class _BackoffStatus(Struct, rename="pascal"):
    error_info: _ErrorInfo


def misfit(at: Evidence, pod: str, group: str, error: str) -> scaling.GroupSkipped:
    """Returns the fact that a pod does not fit a group's template, from the scheduler's error."""
    reason, need, taints = _refusal(error.removeprefix(f"can't schedule pod {pod}: "))
    group, pod = shared_name(group), shared_name(pod)
    return scaling.GroupSkipped(at, group, "no-fit", reason, pod, need, taints=taints)


@lru_cache(maxsize=256)  # A group refuses most pods in the same words.
def _refusal(error: str) -> tuple[str, scaling.Need | None, tuple[Taint, ...]]:
    """Returns the scheduler's reason, what the pod lacks, and the template's taints."""
    reasons = _PREDICATE_REASONS.search(error)
    reason = reasons[reasons.lastindex or 0] if reasons else _PREDICATE_NOISE.sub("", error)
    reason = without_general_affinity(reason)
    need: scaling.Need | None = None
    if _STORAGE.search(lower := error.lower()):
        need = "storage"
    elif _DEVICES.search(lower):
        need = "devices"
    taints = _TAINT.findall(error.partition("[]v1.Taint{")[2])
    return reason, need, tuple(Taint(*each) for each in taints)


def without_general_affinity(reasons: str) -> str:
    """Drops "affinity/anti-affinity", which older schedulers say beside the rule that failed."""
    if "affinity/anti" in reasons and "affinity rules" in (rest := _EITHER.sub("", reasons)):
        return rest.strip(", ")
    return reasons


def _misfit_on_template(at: Evidence, pod: str, node: str, reason: str) -> Fact:
    template = _UPCOMING.match(node)
    return misfit(at, pod, template[1] if template else "", reason)


def _took(at: Evidence, function: str, seconds: float) -> Fact:
    return Took(at, function, seconds, stage=None if function == "loopWait" else Stage.ANY)


def _pods_counted(at: Evidence, unschedulable: int, nominated: int = 0, *ignored: int) -> Fact:
    if not ignored:  # Which other counts the printf form has depends on the release.
        nominated = sum(map(int, _NOMINATED.findall(at.text)))
        ignored = tuple(map(int, _IGNORED.findall(at.text)))
    return scaling.PodsCounted(at, unschedulable, sum(ignored), nominated)


def _fits(at: Evidence, pod: str, node: str) -> Fact:
    node = node.rstrip(".")
    upcoming = _UPCOMING.match(node)
    if not upcoming and "template-node-for-".startswith(node[:18]):  # A terminal cut the line.
        return scaling.PodFits(at, pod, node, "")
    return scaling.PodFits(at, pod, node, upcoming[1] if upcoming else None)


def _skipped(obstacle: scaling.Obstacle, *forms: str, reason: str = "") -> Message:
    def make(at: Evidence, group: str = "", reason: str = reason) -> Fact:
        return scaling.GroupSkipped(at, group, obstacle, reason)

    return message(make, *forms)


def _in_backoff(at: Evidence, group: str, status: str = "") -> Fact:
    reason = _PRINTED_BACKOFF.sub("", status)
    if decoded := json_value(status, _BackoffStatus):
        error = decoded.error_info
        kind = "OutOfResource" if error.error_class == 1 else "Other"
        reason = " ".join(dict.fromkeys([kind, error.error_code, error.error_message]))
    return scaling.GroupSkipped(at, group, "backoff", reason, timed_out=" timeout " in reason)


def _over_quota(at: Evidence, group: str, quota: str, resources: str) -> Fact:
    resources = ", ".join(json_value(resources, list[str]) or [resources])
    reason = f'"{quota}" quota exceeded, resources: {resources}'
    return scaling.GroupSkipped(at, group, "limit", reason)


def _planned(at: Evidence, plan: str, *, for_minimum: bool = False) -> Fact:
    sizes = {group: int(size) for group, size in PLAN_STEP.findall(plan)}
    return scaling.Planned(at, sizes, for_minimum)


def _instances_failed(at: Evidence, count: int, group: str, code: str, errors: str = "") -> Fact:
    said = ", ".join(json_value(errors, list[str]) or [errors.strip("{}[]").replace('"', "")])
    code = ".".join(dict.fromkeys(code.split(".")))
    return scaling.InstancesFailed(at, group, count, f"{code}: {said}" if said else code)


def _backed_off(at: Evidence, group: str, until: str, code: str = "") -> Fact:
    return scaling.BackedOff(at, group, until[:19], code.strip(), code.strip() == "timeout")


_START = during(
    Stage.START,
    message(LoopStarted, "Starting main loop"),
    message(LoopTriggered, "Autoscaler loop triggered by a %D timer"),
    message(partial(LoopTriggered, seconds=0.0), "Autoscaler loop triggered immediately"),
    message(LoopTriggered, "Autoscaler loop triggered by "),
)

_STATE = during(
    Stage.STATE,
    message(
        _pods_counted,
        "Found %_ pods in the cluster: %_ scheduled, %d unschedulable,",
        "Found %_ pods in the cluster: %* with nominated node, %d unschedulable,",
        '"Found pods in the cluster" unschedulablePodsCount=%d nominatedPodsCount=%d '
        "ignoredByAllowedSchedulersPodsCount=%d ignoredDueToDisallowedSchedulersPodsCount=%d",
        '"Found pods in the cluster" unschedulablePodsCount=%d',
    ),
    message(
        partial(scaling.ClusterUnhealthy, empty=True),
        "Cluster has no nodes",
        "Cluster has no ready nodes",
        "No nodes in the cluster",
        "No ready nodes in the cluster",
    ),
    message(Progress, "Reverting timed-out scale-up"),
    message(
        scaling.ScaleUpDone,
        "Scale up in group %s finished successfully",
        '"Scale up in group finished successfully" nodeGroupName=%s',
    ),
    message(
        scaling.TimedOut,
        "Scale-up timed out for node group %s after",
        '"Scale-up timed out for node group after" nodeGroupName=%s',
    ),
    message(
        _instances_failed,
        "Failed adding %_ nodes (%d unseen previously) to group %s due to %v; "
        "errorMessages=[]string%v",
        "Failed adding %_ nodes (%d unseen previously) to group %s due to %v",
        '"Failed adding nodes to group" previouslyUnseenInstancesCount=%d nodeGroupId=%s '
        "errorCode=%v errorMessages=%v",
    ),
)

_HOUSEKEEPING = during(
    Stage.HOUSEKEEPING,
    message(
        scaling.Unregistered,
        "%d unregistered nodes present",
        '"unregistered nodes present" unregisteredNodesCount=%d',
    ),
    message(
        lambda at, count, group: scaling.UnregisteredRemoved(at, group, count=count),
        "Removing %d unregistered nodes for node group %s",
        '"Removing unregistered nodes for node group" nodesCount=%d nodeGroupId=%s',
    ),
    message(
        scaling.UnregisteredRemoved,
        "Failed to remove %_ unregistered nodes from node group %s: %v",
        "Removing unregistered node ",
        "Removed unregistered node ",
        "Some unregistered nodes were removed",
        '"Failed to remove unregistered nodes from node group" nodeGroupId=%s err=%v',
    ),
    message(
        partial(scaling.UnregisteredRemoved, stuck=True),
        "Node group %s min size reached, skipping removal of",
        "Failed to remove node %_: node group min size reached",
        '"Node group min size reached, skipping removal of unregistered nodes" nodeGroupId=%s',
    ),
    message(
        lambda at, error: scaling.UnregisteredRemoved(at, error=error),
        "Failed to remove node %_: %v",
    ),
    message(
        lambda at, group: failure("fix-size", at, at.text, group, ends=True),
        "Cluster is not ready for autoscaling: wrong number of nodes for node group: %s ",
    ),
    message(
        lambda at: failure("fix-size", at, at.text, ends=True),
        "Cluster is not ready for autoscaling: wrong n",
    ),
    # Up to 0.4, any other error after these words is from the provider's lookup of a group.
    message(
        lambda at, error: failure("registry", at, error.strip() or at.text, ends=True),
        "Cluster is not ready for autoscaling:%v",
    ),
    message(
        scaling.ClusterUnhealthy, "Cluster is not ready for autoscaling", "Cluster is unhealthy"
    ),
    message(
        scaling.FailedRemoved,
        "Deleting %_ from %s node group because of create errors",
        "Some nodes that failed to create were removed",
        '"Deleting node group because of create errors" nodeGroupId=%s',
    ),
    message(
        groups.FailedNotRemoved,
        "Error while trying to delete nodes from %s: %v",
        '"Error while trying to delete nodes" nodeGroupId=%s err=%v',
    ),
    message(
        scaling.SizeDecreased,
        "Decreasing size of %s, expected=%d current=%d",
        '"Decreasing size" nodeGroupId=%s targetSize=%d size=%d',
    ),
    message(Progress, "Marking unregistered node", "Capping node group "),
    message(scaling.SizeFixed, "Some node group target size was fixed"),
)

_FILTER = during(
    Stage.FILTER,
    message(PhaseBegan, "Filtering out schedulables"),
    message(
        groups.DaemonSetsFiltered,
        "Filtered out %d daemon set pods, %d unschedulable pods left",
        '"Filtered out daemon set pods" daemonPodsCount=%d nonDaemonSetPodsCount=%d',
    ),
    message(Progress, "No schedulable pods", "Filtered out ", "Filtering out daemon set pods"),
    message(
        scaling.SomeFit,
        "Schedulable pods present",
        "%d pods marked as unschedulable can be scheduled",
        "%d other pods marked as unschedulable can be scheduled",
        '"Pods marked as unschedulable can be scheduled. Some pods could have been skipped due to '
        'exceeding pending pod batching timeout." unschedulableCandidatesCount=%d',
    ),
    message(
        lambda at, pod, node: _fits(at, pod.replace(".", "/", 1), node),  # It logs NAMESPACE.NAME.
        "Pod %s marked as unschedulable can be scheduled on node %s",
    ),
    message(
        _fits,
        "Pod %s marked as unschedulable can be scheduled on %_ node %s",
        "Pod %s marked as unschedulable can be scheduled on %s",
    ),
    message(
        scaling.TooNew,
        "Pod %s is %_ seconds old, too new to consider unschedulable",
        '"Pod is too new to consider unschedulable" pod=%s',
    ),
)

_DECIDE = during(
    Stage.DECIDE,
    message(scaling.NonePending, "No unschedulable pods"),
    message(scaling.TooNew, "Unschedulable pods are very new"),
    message(scaling.ClusterFull, "Max total nodes in cluster reached"),
)

# These are logged for each pending workload and each group, so they can be most of a log.
POD_CHECKS = [
    message(
        misfit,
        "Pod %s can't be scheduled on %s, predicate checking error: %v",
        "Pod %s can't be scheduled on %s, predicate failed: %v",
        '"Pod can\'t be scheduled, predicate checking" pod=%s nodeGroupId=%s err=%v',
    ),
    message(
        lambda at, pod: groups.SimilarMisfit(at, (pod,)),
        "%_ other pods similar to %s can't be scheduled on ",
        '"Other similar pods can\'t be scheduled" pod=%s',
    ),
]

_SCALE_UP = during(
    Stage.SCALE_UP,
    message(scaling.Pending, "Pod %s is unschedulable"),
    message(scaling.MorePending, "%d other pods are also unschedulable"),
    message(scaling.Upcoming, "Upcoming %d nodes", '"Upcoming nodes" nodesCount=%d'),
    message(scaling.GroupNotNeeded, "No need for any nodes in %s"),
    _skipped(
        "max-size",
        "Skipping node group %s - max size reached",
        '"Skipping node group - max size reached" nodeGroupId=%s',
    ),
    message(
        _in_backoff,
        "Node group %s is not ready for scaleup - backoff with status: %v",
        "Node group %s is not ready for scaleup - backoff",
        '"Node group is not ready for scaleup - backoff with status" nodeGroupId=%s '
        "backoffStatus=%v",
    ),
    _skipped(
        "unhealthy",
        "Node group %s is not ready for scaleup",
        '"Node group is not ready for scaleup - unhealthy" nodeGroupId=%s',
    ),
    _skipped(
        "no-template",
        "No node info for: %s",
        '"No node info for node group" nodeGroupId=%s',
        '"No node info for best expansion option" nodeGroupId=%s',
    ),
    _skipped(
        "cloud",
        "Skipping node group %s; error %v",
        '"Skipping node group; error checking resource quotas" nodeGroupId=%s err=%v',
    ),
    message(
        lambda at, error: scaling.GroupSkipped(at, "", "cloud", error.strip()),
        "Failed to get node group size:%v",
    ),
    message(
        _over_quota,
        "Skipping node group %s; %q quota exceeded, resources: %v",
        '"Skipping node group; quota exceeded, resources" nodeGroupId=%s quotaId=%v '
        "exceededResources=%v",
    ),
    _skipped(
        "limit",
        "Skipping node group %s; %v",
        "Skipping node group %s - atomic scale-up %v",
        '"Skipping node group - atomic scale-up exceeds cluster node count limit" nodeGroupId=%s',
        reason="exceeds cluster node count limit",
    ),
    *POD_CHECKS,
    message(_misfit_on_template, "Scale-up predicate failed:%* cannot put %s on %s, reason: %v"),
    message(lambda at: misfit(at, "", "", at.text), "predicate %_ didn't pass"),
    _skipped("no-fit", "No pod can fit to %s", '"No pod can fit to node group" nodeGroupId=%s'),
    message(scaling.NoOptions, "No expansion options"),
    message(partial(scaling.NoOptions, by_expander=True), "Expander filtered out all options"),
    message(scaling.Chosen, "Best option to resize", '"Found best node group option to resize"'),
    message(_planned, "Final scale-up plan: %v", '"Executing final scale-up plan" scaleUpInfos=%v'),
    message(
        partial(_planned, for_minimum=True),
        "ScaleUpToNodeGroupMinSize: final scale-up plan: %v",
        '"ScaleUpToNodeGroupMinSize: final scale-up plan" scaleUpInfos=%v',
    ),
    message(
        scaling.Resized,
        "Scale-up: setting group %s size to %d",
        '"Scale-up: setting group size" nodeGroupId=%s size=%d',
    ),
    message(Progress, "Splitting scale-up between", "Starting scale up salvo"),
)

_ANYWHERE = during(
    Stage.ANY,
    message(
        scaling.BufferPodsInjected,
        "Capacity pod processor injecting %d fake pods",
        '"Capacity pod processor injecting fake pods provisioning capacity buffers" '
        "fakePodsCount=%d",
    ),
    message(_fits, "Pod %s can be moved to %s"),  # Scale-down's simulation logs this too.
    message(
        _backed_off,
        "Disabling scale-up for node group %s until %v errorCode=%v",
        "Disabling scale-up for node group %s until %v",
        '"Disabling scale-up for node group" nodeGroupId=%s backoffUntil=%v errorCode=%v',
    ),
    message(
        scaling.GroupWithoutNodes,
        "Failed to find readiness information for %s",
        "Readiness for node group %s not found",
        '"Failed to find readiness information" nodeGroupName=%s',
    ),
    message(
        lambda at, node, key: scaling.NodeStarting(at, node, f'startup taint "{key}"'),
        "Overriding status of node %s, which seems to have startup taint %q",
        '"Overriding status of node that seems to have startup taint" node=%s key=%s',
    ),
    message(
        lambda at, node, reason="unready GPU": scaling.NodeStarting(at, node, reason),
        "Overriding status of node %s, which seems to have %v",
        '"Overriding status of node that seems to have unready GPU" node=%s',
    ),
    message(
        partial(scaling.PodIgnored, reason="its priority is below the expendable cutoff"),
        "Pod %s has priority below ",
    ),
    message(
        partial(scaling.PodIgnored, reason="it is waiting for a preemption"),
        "Pod %s will be scheduled after low ",
    ),
    message(
        partial(scaling.PodIgnored, reason="it consumes a ProvisioningRequest"),
        "Ignoring unschedulable pod %s as it consumes ProvisioningRequest",
    ),
    message(
        groups.BelowMinimum,
        "ScaleUpToNodeGroupMinSize: node group is ready to scale up: %v",  # It means "not ready".
        "ScaleUpToNodeGroupMinSize: node group resource excceded: %v",
        '"ScaleUpToNodeGroupMinSize: node group is not ready to scale up" skipReason=%v',
        '"ScaleUpToNodeGroupMinSize: node group resource excceded" skipReason=%v',
    ),
    # The first iteration of a process releases old taints before it does anything else.
    message(
        Progress,
        "Releasing taint {Key:DeletionCandidate",
        "Successfully released DeletionCandidate",
        '"Releasing taint on node" taint=%*DeletionCandidate',
        '"Successfully released on node" taints=DeletionCandidate',
    ),
)

SCALE_UP = [
    *_START,
    *_STATE,
    *_HOUSEKEEPING,
    *_FILTER,
    *_DECIDE,
    *_SCALE_UP,
    *_ANYWHERE,
    message(
        _took,
        "Function %s took %D to complete",
        '"Function completed" functionLabel=%s duration=%D',
    ),
    # The provider also lists its groups at start-up, before any iteration.
    message(scaling.NoGroups, "Regenerating instance to ASG map for ASGs: []"),
    message(scaling.DiscoveryTags, "Regenerating instance to ASG map for ASG tags: map[%v]"),
]
