"""Wordings from the search for unneeded nodes to the end of an iteration."""

import re
from functools import partial

from profiler.model.facts.loop import PhaseBegan, Progress, Stage
from profiler.model.facts.scale_down import (
    Blocker,
    EvictionRefused,
    NodeKept,
    NodeRemoved,
    StillKept,
    Ungrouped,
)
from profiler.model.figures import Evidence
from profiler.parsing.catalogue.wording import rows

_BLOCKING_POD = re.compile(
    r"(?:present: |budget to move |controller for )([^\s,]+)|^(\S+) is not replicated"
)
_BLOCKERS: dict[str, Blocker] = {
    "disruption budget": "budget",
    "not safe to evict": "annotation",
    "local storage": "local-storage",
    "kube-system pod": "system",
}


def _kept(at: Evidence, node: str, reason: str, stage: Stage) -> NodeKept:
    pod = _BLOCKING_POD.search(reason)
    blocker: Blocker = next((each for words, each in _BLOCKERS.items() if words in reason), "other")
    return NodeKept(at, node, reason, (pod[1] or pod[2]) if pod else None, blocker, stage=stage)


# Printed for every node in every iteration, so most of a log. Each says only that the loop moves.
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
    *PER_NODE,
    *rows(PhaseBegan, "Calculating unneeded nodes", stage=Stage.UNNEEDED),
    *rows(
        Ungrouped,
        "Node %s should not be processed by cluster autoscaler",
        "Skipping %s - no node group config",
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
        partial(NodeKept, blocker="no-room"),
        "node %s is not suitable for removal: %v",
        "Node %s is not suitable for removal: %v",
        "%_ evaluation: node %s is not suitable for removal: %v",
        stage=Stage.UNNEEDED,
    ),
    *rows(StillKept, "Scale-down calculation: ignoring %_ nodes unremovable", stage=Stage.UNNEEDED),
    *rows(
        Progress,
        "Skipping %_ - node group min size reached",
        "Skipping %_ from delete consideration",
        "%_ out of %_ nodes skipped in scale down simulation",
        stage=Stage.UNNEEDED,
    ),
    *rows(PhaseBegan, "Scale down status: ", stage=Stage.COOLDOWN),
    *rows(PhaseBegan, "Starting scale down", stage=Stage.SCALE_DOWN),
    *rows(Progress, "No candidates for scale down", "No node to remove", stage=Stage.SCALE_DOWN),
    *rows(
        NodeRemoved,
        "Scale-down: removing empty node %q",
        "Scale-down: removing empty node %s",
        "Scale-down: removing node %s,%*pods to reschedule: %v",
        "Scale-down: removing node %s,",
        stage=Stage.SCALE_DOWN,
    ),
    *rows(
        Progress,
        "Successfully added DeletionCandidate",
        "Successfully added deletion candidate",
        "Skipped adding/removing soft taints",
        stage=Stage.SOFT_TAINT,
    ),
    *rows(EvictionRefused, "Failed to evict pod %s, error: %v"),
    # A process's first iteration releases old taints before it does anything else.
    *rows(Progress, "Successfully released DeletionCandidate", stage=Stage.ANY),
]
