"""Wordings of a node's removal, in the log and in Events. Most come from beside the loop."""

import re
from functools import partial

from msgspec.structs import replace

from profiler.model.facts.loop import Fact, OtherLine, Stage
from profiler.model.facts.scale_down import (
    EvictionRefused,
    NodeRemoved,
    PodEvicted,
    RemovalAdvanced,
    RemovalFailed,
    RemovalStep,
)
from profiler.model.figures import Evidence
from profiler.parsing.catalogue.errors import failure
from profiler.parsing.catalogue.wording import Wording, rows
from profiler.parsing.patterns import regex

AT_MINIMUM = regex(r"(?i)min(?:imum)? ?size")
_CLOUD_REFUSED = regex(r"failed to delete (?:nodes from group (\S+):|(?!empty node )\S+:)")
_BEGUN = regex(r'removing (?:empty )?node "?([^\s,"]+)(?:.*pods to reschedule: (\S*))?')
_ACCEPTED = regex(r"node (\S+) removed")


def removal_event(at: Evidence, kind: str, name: str, reason: str, message: str) -> Fact | None:
    """An Event whose reason starts with ScaleDown. A pod's `name` has its namespace."""
    failed = reason == "ScaleDownFailed"
    if kind == "Pod":
        return None if failed else PodEvicted(at, name)
    if kind == "Node":
        if failed:
            return RemovalFailed(at, name, re.sub(r"^failed to (?:dr|de)[a-z ]+: ", "", message))
        return RemovalAdvanced(at, name, "accepted" if "removed" in message else "tainted")
    if found := _BEGUN.search(message):
        return RemovalAdvanced(at, found[1], "begun", found[2] or "")
    found = _ACCEPTED.search(message)
    return RemovalAdvanced(at, found[1], "accepted") if found else None


def _logged_event(
    at: Evidence, kind: str, namespace: str, name: str, ending: str, message: str, stage: None
) -> Fact:
    name = f"{namespace}/{name}" if kind == "Pod" else name
    return removal_event(at, kind, name, f"ScaleDown{ending}", message) or OtherLine(at)


def removal_failed(at: Evidence, node: str | None, error: str, stage: None = None) -> Fact:
    """The cloud's refusal is the provider's error too, unless it only holds to its minimum."""
    refused = _CLOUD_REFUSED.match(error)
    if refused and not AT_MINIMUM.search(error):
        return replace(failure("delete", ends=True)(at, refused[1]), node=node, error=error)
    return RemovalFailed(at, node, error)


def _unnamed_failed(at: Evidence, error: str, stage: None) -> Fact:
    return removal_failed(at, None, error)


def _not_tainted(at: Evidence, node: str, error: str, stage: None) -> Fact:
    return replace(failure("taint")(at), node=node)


def _step(step: RemovalStep, *formats: str) -> list[Wording]:
    return rows(partial(RemovalAdvanced, step=step), *formats)


REMOVALS = [
    *rows(
        NodeRemoved,
        "Scale-down: removing empty node %q",
        "Scale-down: removing empty node %s",
        "Scale-down: removing node %s,%*pods to reschedule: %v",
        "Scale-down: removing node %s,",
        stage=Stage.SCALE_DOWN,
    ),
    *_step("tainted", "Successfully added ToBeDeleted%* on node %s"),
    *_step("untainted", "Successfully released ToBeDeleted%* on node %s"),
    *_step("drained", "All pods removed from %s"),
    *_step(
        "delayed",
        "Wait for removing delay-deletion%* annotations on node %s",
        "Delay node deletion timed out for node %s,",
    ),
    *rows(partial(PodEvicted, awaited=True), "Not deleted yet %s"),
    *rows(EvictionRefused, "Failed to evict pod %s, error: %v"),
    *rows(_not_tainted, "Error while adding ToBeDeleted%* on node %s: %v"),
    *rows(
        removal_failed,
        "Scale-down: couldn't delete %*node %q%*status error: %v",
        "Failed to delete %s: %v",
    ),
    *rows(
        _unnamed_failed,
        "Scale-down: couldn't delete %*status error: %v",
        "Problem with empty node deletion: %v",
    ),
    *rows(
        _logged_event,
        "Event(v1.ObjectReference{Kind:%q, Namespace:%q, Name:%q,%* reason: 'ScaleDown%v' %v",
    ),
]
