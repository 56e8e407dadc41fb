"""Wordings from the search for unneeded nodes to the end of an iteration."""

import math
import re
from collections.abc import Callable
from datetime import UTC, datetime

from profiler.model.facts import scale_down as facts
from profiler.model.facts.loop import Fact, PhaseBegan, Progress, Stage
from profiler.model.facts.scale_down import Blocker, CooldownCause, NodeKept, Skip
from profiler.model.figures import Evidence
from profiler.parsing import go
from profiler.parsing.catalogue.wording import Wording, rows
from profiler.parsing.patterns import regex

_BLOCKING_POD = regex(
    r"(?:present: |budget to move |(?:controller|job|set|place) for )([^\s,]*[^\s,:])"
    r"|(\S+) is not replicated"
)
_BLOCKERS: dict[str, Blocker] = {
    "disruption budget": "budget",
    "not safe to evict": "annotation",
    "local storage": "local-storage",
    "kube-system pod": "system",
    "is not replicated": "no-controller",
    "too few replicas": "too-few-replicas",
    "is not available": "controller-gone",
    "is not present": "controller-gone",
}
_TIME = r"(\d{4}-\d\d-\d\d[ T][\d:.]+) ?([-+][\d:]{4,5}|Z)"
_COOLING = regex(r"(?:InCooldown|unneededOnly)=true")
_COOLDOWN_STARTS: dict[CooldownCause, re.Pattern[str]] = {
    "scale-up": regex(rf'lastScaleUpTime="?{_TIME}'),
    "scale-down": regex(rf'lastScaleDownDeleteTime="?{_TIME}'),
    "failure": regex(rf'lastScaleDownFailTime="?{_TIME}'),
}
_GROUP_EVENTS: dict[str, CooldownCause] = {"scaled up": "scale-up", "scaled down": "scale-down"}


def blocker_in(reason: str) -> tuple[str | None, Blocker]:
    """The pod that an error of the drain rules names, and what is the matter with it."""
    pod = _BLOCKING_POD.search(reason)
    blocker: Blocker = next((each for words, each in _BLOCKERS.items() if words in reason), "other")
    name = (pod[1] or pod[2]) if pod else None
    return f"kube-system/{name}" if name and blocker == "system" else name, blocker


def _kept(at: Evidence, node: str, reason: str, stage: Stage) -> NodeKept:
    return NodeKept(at, node, reason, *blocker_in(reason), stage=stage)


def _no_room(at: Evidence, node: str, reason: str, stage: Stage) -> NodeKept:
    return NodeKept(at, node, reason, blocker_in(reason)[0], "no-room", stage=stage)


def _utilization(*, above: bool, whole: float) -> Callable[..., Fact]:
    """`whole` is the figure that the wording gives for a full node."""

    def make(at: Evidence, node: str, resource: str, figure: str, stage: Stage) -> Fact:
        if not math.isfinite(share := round(float(figure) / whole, 8)):
            return Progress(at, stage=stage)
        return facts.Utilization(at, node, resource, share, above, stage=stage)

    return make


def _unneeded(at: Evidence, node: str, duration: str, stage: Stage) -> facts.Unneeded:
    return facts.Unneeded(at, node, go.duration(duration), stage=stage)


def _skipped(why: Skip, *formats: str) -> list[Wording]:
    def make(at: Evidence, node: str, detail: str = "", *, stage: Stage) -> facts.NodeSkipped:
        return facts.NodeSkipped(at, node, why, detail, stage=stage)

    return rows(make, *formats, stage=Stage.UNNEEDED)


def _still_kept(at: Evidence, count: int, timeout: str, stage: Stage) -> facts.StillKept:
    return facts.StillKept(at, count, go.duration(timeout), stage=stage)


def _moment(found: re.Match[str] | None, before: float) -> float | None:
    """A klog header has no zone, so it may have been read in UTC, or in this time's own zone."""
    try:
        time = datetime.fromisoformat(found[1] + found[2]) if found else None
        readings = (time.timestamp(), time.replace(tzinfo=UTC).timestamp()) if time else ()
    except (ValueError, OverflowError):
        return None
    return max((each for each in readings if 0 < each <= before + 1), default=None)


def _cooldown(at: Evidence, stage: Stage) -> facts.CooldownChecked:
    if not _COOLING.search(at.text):
        return facts.CooldownChecked(at, active=False, stage=stage)
    times = {why: _moment(text.search(at.text), at.time) for why, text in _COOLDOWN_STARTS.items()}
    if "scaleDownForbidden=true" in at.text:
        times["pods"] = at.time
    began = tuple((why, time) for why, time in times.items() if time)
    return facts.CooldownChecked(at, active=True, began=began, stage=stage)


def _group_cooling(at: Evidence, group: str, event: str, time: str, stage: Stage) -> Fact:
    began = _moment(re.match(_TIME, time), at.time)
    cause = _GROUP_EVENTS.get(event, "failure")
    return facts.GroupCoolingDown(at, group, cause, began, stage=stage)


# Printed for every node in every iteration, so most of a log. The fast path leaves them unread.
PER_NODE = [
    *rows(
        Progress,
        "%_ is unneeded since ",
        "%_ was unneeded for ",
        "Simulating node %_ removal",
        "node %_ may be removed",
        "Node %_ may be removed",
        "Node %_ - ",
        "Node %_ unremovable: ",
        "Node %_ is not suitable for removal - ",
        stage=Stage.UNNEEDED,
    ),
]

SCALE_DOWN = [
    *rows(
        _unneeded,
        "%s is unneeded since %* duration %s",
        "%s was unneeded for %s",
        stage=Stage.UNNEEDED,
    ),
    *rows(facts.Unneeded, "node %s may be removed", "Node %s may be removed", stage=Stage.UNNEEDED),
    *rows(
        _utilization(above=True, whole=100),
        "Node %s unremovable: %s requested (%s% of allocatable)",
        stage=Stage.UNNEEDED,
    ),
    *rows(
        _utilization(above=False, whole=100),
        "Node %s - %s requested is %s% of allocatable",
        stage=Stage.UNNEEDED,
    ),
    *rows(
        _utilization(above=True, whole=1),
        "Node %s is not suitable for removal - %vutilization too big (%s)",
        stage=Stage.UNNEEDED,
    ),
    *rows(_utilization(above=False, whole=1), "Node %s - %vutilization %s", stage=Stage.UNNEEDED),
    *PER_NODE,
    *rows(PhaseBegan, "Calculating unneeded nodes", stage=Stage.UNNEEDED),
    *rows(
        facts.Ungrouped,
        "Node %s should not be processed by cluster autoscaler",
        "Skipping %s - no node group config",
        "Skipped %s from delete consideration - the node is not autoscaled",
        "Node %s will not scale down, has no node group config",
        stage=Stage.UNNEEDED,
    ),
    *rows(
        _kept,
        "node %s cannot be removed: %v",
        "Node %s cannot be removed: %v",
        "%_ evaluation: node %s cannot be removed: %v",
        stage=Stage.UNNEEDED,
    ),
    *rows(
        _no_room,
        "node %s is not suitable for removal: %v",
        "Node %s is not suitable for removal: %v",
        "%_ evaluation: node %s is not suitable for removal: %v",
        stage=Stage.UNNEEDED,
    ),
    # The search for pending pods that fit a node logs this too.
    *rows(
        facts.PodUnplaced,
        "failed to find place for %s based on similar pods",
        "failed to find place for %s: ",
        stage=Stage.ANY,
    ),
    *rows(
        _still_kept,
        "Scale-down calculation: ignoring %d nodes unremovable in the last %s",
        stage=Stage.UNNEEDED,
    ),
    *rows(facts.StillKept, "Scale-down calculation: ignoring %d nodes", stage=Stage.UNNEEDED),
    *_skipped(
        "min-size",
        "Skipping %s - node group min size reached (current: %_ min: %s)",
        "Skipping %s - node group min size reached",
    ),
    *_skipped(
        "resource-minimum",
        "Skipping %s - minimal limit exceeded for [%v]",
        "Skipping %s - minimal limit exceeded",
        "Skipping scale down of %s in this batch - would violate minimum limits",
    ),
    *_skipped(
        "disabled",
        "Skipping %s from delete consideration - the node is marked as no scale down",
        "Skipping %s - scale down disabled annotation found",
    ),
    *_skipped("unready-disabled", "Skipping unready node %s from delete consideration"),
    *_skipped("deleting", "Skipping %s from delete consideration - the node is currently being"),
    *_skipped("on-completion", "Node %s has active on-completion pods"),
    *_skipped("rollout", "Node %s will be skipped as it is currently under rollout"),
    *_skipped(
        "error",
        "Failed to calculate utilization for %s: %v",
        "Failed to check utilization thresholds for %s: %v",
        "Failed to get scale down unneeded/unready time for %s: %v",
        "Failed to check limits for %s: %v",
        "Node group not found for node %s: %v",
        "Error determining node group for %s: %v",
        "Can't retrieve scale-down candidate %s from snapshot, err: %v",
    ),
    # Other steps of the loop log these too, so they do not show how far it has come.
    *(
        row._replace(stage=None)
        for row in _skipped(
            "error",
            "Error while checking node group for %s: %v",
            "Can't retrieve node %s from snapshot, err: %v",
        )
    ),
    *rows(
        _group_cooling,
        "Skipping scale down on node group %s because it %v recently at %v",
        stage=Stage.UNNEEDED,
    ),
    *rows(
        facts.GroupKeptWhole,
        "Skipping scale down for %_ nodes from node group %s, all ",
        stage=Stage.SCALE_DOWN,
    ),
    *rows(
        facts.SimulationCut,
        "%d out of %_ nodes skipped in scale down simulation due to timeout",
        stage=Stage.UNNEEDED,
    ),
    *rows(
        Progress,
        "Skipping %_ from delete consideration",
        "%_ out of %_ nodes skipped in scale down simulation",
        stage=Stage.UNNEEDED,
    ),
    *rows(_cooldown, "Scale down status: ", stage=Stage.COOLDOWN),
    *rows(PhaseBegan, "Starting scale down", stage=Stage.SCALE_DOWN),
    *rows(Progress, "No candidates for scale down", "No node to remove", stage=Stage.SCALE_DOWN),
    *rows(
        Progress,
        "Successfully added DeletionCandidate",
        "Successfully added deletion candidate",
        "Skipped adding/removing soft taints",
        stage=Stage.SOFT_TAINT,
    ),
    # A process's first iteration releases old taints before it does anything else.
    *rows(Progress, "Successfully released DeletionCandidate", stage=Stage.ANY),
]
