"""The autoscaler's Events, which arrive as objects and, at --v=4, as log lines."""

import re

from profiler.model.facts.loop import Fact, OtherLine, Stage
from profiler.model.facts.scaling import (
    InstancesFailed,
    NotTriggerScaleUp,
    Obstacle,
    Resized,
    TimedOut,
    Triggered,
)
from profiler.model.figures import Evidence
from profiler.parsing.catalogue.wording import rows

PLAN = re.compile(r"\{(\S+) (\d{1,9})->\d+ \(max")

_OBSTACLES: dict[str, Obstacle] = {
    "in backoff": "backoff",
    "not ready for scale-up": "unhealthy",
    "max node group size": "max-size",
    "max limit": "max-size",
    "max cluster": "limit",
    "max total nodes": "limit",
    "exceeded quota": "limit",
}
_RESIZED = re.compile(r"setting group (\S+) size to (\d{1,9})(?: instead of (\d{1,9}))?")
_FAILED = re.compile(r"Failed adding (\d{1,9}) nodes to group (\S+) due to (.*)")
_TIMED_OUT = re.compile(r"Nodes added to group (\S+) failed to register")


def pod_event(at: Evidence, pod: str, reason: str, message: str) -> Fact | None:
    if reason == "TriggeredScaleUp":
        return Triggered(at, pod, tuple(group for group, _ in PLAN.findall(message)))
    if reason != "NotTriggerScaleUp":
        return None
    detail = message.partition("trigger scale-up")[2].partition(": ")[2].strip()
    obstacles = dict.fromkeys(_obstacle(item) for item in re.split(r", (?=\d+ )", detail) if item)
    return NotTriggerScaleUp(at, pod, tuple(obstacles), detail)


def group_event(at: Evidence, message: str) -> Fact | None:
    if found := _RESIZED.search(message):
        return Resized(at, found[1], int(found[2]), int(found[3]) if found[3] else None)
    if found := _FAILED.search(message):
        return InstancesFailed(
            at,
            found[2],
            int(found[1]),
            ": ".join(dict.fromkeys(re.split(r"\.|; source errors: ", found[3], maxsplit=2))),
        )
    if found := _TIMED_OUT.search(message):
        return TimedOut(at, found[1])
    return None


def _obstacle(item: str) -> Obstacle:
    """Whatever is not one of the autoscaler's own phrases is the scheduler's."""
    return next((obstacle for words, obstacle in _OBSTACLES.items() if words in item), "no-fit")


def _logged(
    at: Evidence, namespace: str, name: str, reason: str, message: str, stage: Stage | None
) -> Fact:
    return pod_event(at, f"{namespace}/{name}", reason, message) or OtherLine(at)


EVENTS = [
    *rows(
        _logged,
        "Event(v1.ObjectReference{Kind:\"Pod\", Namespace:%q, Name:%q,%* reason: '%s' %v",
    ),
    *rows(OtherLine, "Event("),
]
