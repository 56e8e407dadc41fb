"""Wordings from the start of an iteration to the end of its scale-up."""

import re
from collections.abc import Callable
from functools import partial

from profiler.model.facts import scaling
from profiler.model.facts.loop import (
    LoopStarted,
    LoopTriggered,
    PhaseBegan,
    Progress,
    Stage,
    Took,
)
from profiler.model.figures import Evidence
from profiler.parsing import go
from profiler.parsing.catalogue.events import PLAN
from profiler.parsing.catalogue.groups import GROUPS
from profiler.parsing.catalogue.wording import Wording, rows
from profiler.parsing.patterns import regex

_UPCOMING = regex(
    r"template-node-for-(.+?)(?:-\d{9,}(?:-(?:upcoming-)?\d+)?|-\d+-upcoming-\d+|-\d+)?$"
)
_IGNORED = regex(r", (\d{1,9}) ignored")
_NOMINATED = regex(r", (\d{1,9}) with nominated")
_BACKOFF_STRUCT = regex(r"^\{true \{(?:(\S+) (?=\1 ))?|\}\}$")  # and a class that is its code
_PREDICATE_NOISE = regex(r"; predicateName=.*|; debugInfo=.*", re.DOTALL)
_PREDICATE_REASONS = regex(r"predicateReasons=\[(.*?)\]|predicate mismatch, reason: (.*)")


def _timer(at: Evidence, interval: str, stage: Stage) -> LoopTriggered:
    return LoopTriggered(at, go.duration(interval), stage=stage)


def _took(at: Evidence, function: str, time: str, stage: Stage) -> Took:
    return Took(at, function, go.duration(time), stage=None if function == "loopWait" else stage)


def _counted(at: Evidence, unschedulable: int, stage: Stage) -> scaling.PodsCounted:
    ignored, nominated = (sum(map(int, each.findall(at.text))) for each in (_IGNORED, _NOMINATED))
    return scaling.PodsCounted(at, unschedulable, ignored, nominated, stage=stage)


def _fits(at: Evidence, pod: str, node: str, stage: Stage) -> scaling.PodFits:
    upcoming = _UPCOMING.match(node)
    if not upcoming and "template-node-for-".startswith(node[:18]):  # a narrow window cut the line
        return scaling.PodFits(at, pod, node, "", stage=stage)
    return scaling.PodFits(at, pod, node, upcoming[1] if upcoming else None, stage=stage)


def _fits_by_name(at: Evidence, pod: str, node: str, stage: Stage) -> scaling.PodFits:
    return _fits(at, pod, node.rstrip("."), stage)


def _fits_dotted(at: Evidence, pod: str, node: str, stage: Stage) -> scaling.PodFits:
    return _fits_by_name(at, pod.replace(".", "/", 1), node, stage)


def _skipped(obstacle: scaling.Obstacle) -> Callable[..., scaling.GroupSkipped]:
    def make(
        at: Evidence, group: str = "", reason: str = "", *, stage: Stage
    ) -> scaling.GroupSkipped:
        timed_out = obstacle == "backoff" and " timeout " in reason
        reason = _BACKOFF_STRUCT.sub("", reason)
        return scaling.GroupSkipped(at, group, obstacle, reason, timed_out=timed_out, stage=stage)

    return make


def _no_fit(at: Evidence, pod: str, group: str, error: str, stage: Stage) -> scaling.GroupSkipped:
    reasons = _PREDICATE_REASONS.search(error)
    reason = reasons[reasons.lastindex or 0] if reasons else _PREDICATE_NOISE.sub("", error)
    need: scaling.Need | None = None
    if re.search(r"(?i)volume|storage ?class|\bcsi", error):
        need = "storage"
    elif re.search(r"(?i)resource ?claim|DynamicResources", error):
        need = "devices"
    return scaling.GroupSkipped(at, group, "no-fit", reason, pod, need, stage=stage)


def _planned(at: Evidence, plan: str, stage: Stage) -> scaling.Planned:
    sizes = {group: int(size) for group, size in PLAN.findall(plan)}
    return scaling.Planned(at, sizes, "MinSize" in at.text[:40], stage=stage)


def _unregistered_removed(
    at: Evidence, count: int, group: str, stage: Stage
) -> scaling.UnregisteredRemoved:
    return scaling.UnregisteredRemoved(at, group, count=count, stage=stage)


def _instances_failed(
    at: Evidence, count: int, group: str, reason: str, stage: Stage
) -> scaling.InstancesFailed:
    code, _, messages = reason.partition("; errorMessages=[]string")
    said, code = messages.strip("{}").replace('"', ""), ".".join(dict.fromkeys(code.split(".")))
    return scaling.InstancesFailed(
        at, group, count, f"{code}: {said}" if said else code, stage=stage
    )


def _backed_off(at: Evidence, group: str, until: str, stage: Stage) -> scaling.BackedOff:
    code = until.partition("errorCode=")[2].strip()  # before 1.14 there is none
    return scaling.BackedOff(at, group, until[:19], code, code == "timeout", stage=stage)


def _during(stage: Stage, *groups: list[Wording]) -> list[Wording]:
    return [row._replace(stage=stage) for group in groups for row in group]


_START = _during(
    Stage.START,
    rows(LoopStarted, "Starting main loop"),
    rows(_timer, "Autoscaler loop triggered by a %s timer"),
    rows(partial(LoopTriggered, seconds=0.0), "Autoscaler loop triggered immediately"),
    rows(LoopTriggered, "Autoscaler loop triggered by "),
)

_STATE = _during(
    Stage.STATE,
    rows(
        _counted,
        "Found %_ pods in the cluster: %_ scheduled, %d unschedulable,",
        "Found %_ pods in the cluster: %* with nominated node, %d unschedulable,",
    ),
    rows(
        partial(scaling.ClusterUnhealthy, empty=True),
        "Cluster has no nodes",
        "Cluster has no ready nodes",
    ),
    rows(Progress, "Reverting timed-out scale-up"),
    rows(scaling.ScaleUpDone, "Scale up in group %s finished successfully"),
    rows(scaling.TimedOut, "Scale-up timed out for node group %s after"),
    rows(
        _instances_failed,
        "Failed adding %_ nodes (%d unseen previously) to group %s due to %v",
    ),
)

_HOUSEKEEPING = _during(
    Stage.HOUSEKEEPING,
    rows(scaling.Unregistered, "%d unregistered nodes present"),
    rows(_unregistered_removed, "Removing %d unregistered nodes for node group %s"),
    rows(
        scaling.UnregisteredRemoved,
        "Failed to remove %_ unregistered nodes from node group %s: %v",
        "Removing unregistered node ",
        "Some unregistered nodes were removed",
    ),
    rows(
        partial(scaling.UnregisteredRemoved, stuck=True),
        "Node group %s min size reached, skipping removal of",
        "Failed to remove node %_: node group min size reached",
    ),
    rows(scaling.ClusterUnhealthy, "Cluster is not ready for autoscaling"),
    rows(
        scaling.FailedRemoved,
        "Deleting %_ from %s node group because of create errors",
        "Some nodes that failed to create were removed",
    ),
    rows(scaling.SizeDecreased, "Decreasing size of %s, expected=%d current=%d"),
    rows(Progress, "Marking unregistered node", "Capping node group "),
    rows(scaling.SizeFixed, "Some node group target size was fixed"),
)

_FILTER = _during(
    Stage.FILTER,
    rows(PhaseBegan, "Filtering out schedulables"),
    rows(Progress, "No schedulable pods", "Filtered out ", "Filtering out daemon set pods"),
    rows(
        scaling.SomeFit,
        "Schedulable pods present",
        "%d pods marked as unschedulable can be scheduled",
        "%d other pods marked as unschedulable can be scheduled",
    ),
    rows(
        _fits_dotted,
        "Pod %s marked as unschedulable can be scheduled on node %s",
    ),
    rows(
        _fits_by_name,
        "Pod %s marked as unschedulable can be scheduled on %_ node %s",
        "Pod %s marked as unschedulable can be scheduled on %s",
    ),
    rows(scaling.TooNew, "Pod %s is %_ seconds old, too new to consider unschedulable"),
)

_DECIDE = _during(
    Stage.DECIDE,
    rows(scaling.NonePending, "No unschedulable pods"),
    rows(scaling.TooNew, "Unschedulable pods are very new"),
    rows(scaling.ClusterFull, "Max total nodes in cluster reached"),
)

_SCALE_UP = _during(
    Stage.SCALE_UP,
    rows(scaling.Pending, "Pod %s is unschedulable"),
    rows(scaling.MorePending, "%d other pods are also unschedulable"),
    rows(scaling.Upcoming, "Upcoming %d nodes"),
    rows(scaling.GroupNotNeeded, "No need for any nodes in %s"),
    rows(
        _skipped("max-size"),
        "Skipping node group %s - max size reached",
    ),
    rows(
        _skipped("backoff"),
        "Node group %s is not ready for scaleup - backoff with status: %v",
        "Node group %s is not ready for scaleup - backoff",
    ),
    rows(_skipped("unhealthy"), "Node group %s is not ready for scaleup"),
    rows(_skipped("no-template"), "No node info for: %s"),
    rows(
        _skipped("cloud"),
        "Skipping node group %s; error %v",
        "Failed to get node group size:",
    ),
    rows(
        _skipped("limit"),
        "Skipping node group %s; %v",
        "Skipping node group %s - atomic scale-up %v",
    ),
    rows(
        _no_fit,
        "Pod %s can't be scheduled on %s, predicate checking error: %v",
        "Pod %s can't be scheduled on %s, predicate failed: %v",
    ),
    rows(_skipped("no-fit"), "No pod can fit to %s"),
    rows(scaling.NoOptions, "No expansion options"),
    rows(partial(scaling.NoOptions, by_expander=True), "Expander filtered out all options"),
    rows(scaling.Chosen, "Best option to resize"),
    rows(_planned, "Final scale-up plan: %v", "ScaleUpToNodeGroupMinSize: final scale-up plan: %v"),
    rows(
        scaling.Resized,
        "Scale-up: setting group %s size to %d",
    ),
    rows(
        Progress,
        "Splitting scale-up between",
        "Starting scale up salvo",
    ),
)

_ANYWHERE = _during(
    Stage.ANY,
    rows(
        _took,
        "Function %s took %s to complete",
    ),
    rows(_fits, "Pod %s can be moved to %s"),  # scale-down's simulation prints this too
    rows(_backed_off, "Disabling scale-up for node group %s until %v"),
    rows(scaling.GroupWithoutNodes, "Failed to find readiness information for %s"),
    rows(scaling.NodeStarting, "Overriding status of node %s, which seems to have %v"),
    rows(
        partial(scaling.PodIgnored, reason="its priority is below the expendable cutoff"),
        "Pod %s has priority below ",
    ),
    rows(
        partial(scaling.PodIgnored, reason="it is waiting for a preemption"),
        "Pod %s will be scheduled after low ",
    ),
    rows(
        partial(scaling.PodIgnored, reason="it consumes a ProvisioningRequest"),
        "Ignoring unschedulable pod %s as it consumes ProvisioningRequest",
    ),
    rows(Progress, "Releasing taint {Key:DeletionCandidate"),
)

SCALE_UP = [
    *GROUPS,
    *_START,
    *_STATE,
    *_HOUSEKEEPING,
    *_FILTER,
    *_DECIDE,
    *_SCALE_UP,
    *_ANYWHERE,
    # The provider lists its groups at start-up too, before any iteration.
    *rows(scaling.NoGroups, "Regenerating instance to ASG map for ASGs: []"),
    *rows(scaling.DiscoveryTags, "Regenerating instance to ASG map for ASG tags: map[%v]"),
]
