"""Why each node stays. Field names are those of the JSON report."""

from typing import Literal

from msgspec import Struct

from profiler.model.figures import Confidence, Evidence

Reason = Literal[
    "in-use",
    "min-size",
    "resource-minimum",
    "unneeded-timer",
    "cooldown",
    "scale-down-disabled",
    "not-autoscaled",
    "no-place-for-pods",
    "being-removed",
    "disruption-budget",
    "local-storage",
    "not-safe-to-evict",
    "system-pod",
    "no-controller",
    "too-few-replicas",
    "removal-failed",
    "other",
]


class KeptNode(Struct, frozen=True, kw_only=True):
    """A node that the autoscaler has not removed, and why not, as of now."""

    node: str
    node_group: str | None
    reason: Reason
    pod: str | None  # NS/NAME of the pod that holds it
    utilization: float | None  # of its fullest resource, from 0 to 1
    since: float
    confidence: Confidence
    summary: str
    advice: str
    evidence: tuple[Evidence, ...] = ()
    trace_id: str | None = None  # a trace that shows it
