"""Objects that were read at one moment, as the observations that a watch would have made.

Each object is dated by its own timestamps, so that it stands rightly among the Events and the
lines of a log: a pod appears when it was refused or bound, and a Node when it registered.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

from profiler.model.observations import ObjectEvent
from profiler.parsing.objects.status import written_at
from profiler.parsing.patterns import regex

Object = dict[str, Any]

_SCALE_DOWN_TAINTS = ("DeletionCandidateOfClusterAutoscaler", "ToBeDeletedByClusterAutoscaler")
_DELETED_POD = regex(r"Deleted pod: (\S+)|[Dd]elete Pod (\S+) in StatefulSet")
# Within one second: what an Event is about comes before it, and what ends a wait comes after.
_STATE, _EVENT, _OUTCOME = range(3)


def time_of(item: Object) -> float | None:
    """When the object came to be as it is, as far as it says."""
    match item["kind"]:
        case "Event":
            return _epoch(item.get("lastTimestamp"))
        case "ConfigMap":
            return written_at(item.get("data", {}).get("status", ""))
        case "Pod":
            for condition in item.get("status", {}).get("conditions") or ():
                if condition.get("type") == "PodScheduled" and condition.get("lastTransitionTime"):
                    return _epoch(condition["lastTransitionTime"])
    return _epoch(item["metadata"].get("creationTimestamp"))


def first_event(objects: Iterable[Object]) -> float | None:
    times = (time_of(item) for item in objects if item["kind"] == "Event")
    return min(filter(None, times), default=None)


def replay(objects: list[Object], start: float, end: float, *, all_pods: bool) -> list[ObjectEvent]:
    """In time order, from `start` to `end`. With `all_pods`, a pod that is not there is gone."""
    pods = {_identity(item["metadata"]) for item in objects if item["kind"] == "Pod"}
    dated: list[tuple[int, ObjectEvent]] = []
    absent: dict[tuple[str, str], float] = {}
    for item in objects:
        time = min(max(time_of(item) or _undated(item, start, end), start), end)
        if item["kind"] != "Event":
            dated += _states(item, time, end)
            continue
        dated.append((_EVENT, ObjectEvent(time, "ADDED", item)))
        about = item.get("involvedObject", {})
        pod = _ends_wait(item) or (all_pods and about.get("kind") == "Pod" and _identity(about))
        if pod and pod not in pods:
            absent[pod] = max(time, absent.get(pod, time))
    for (namespace, name), time in absent.items():
        gone = {"kind": "Pod", "metadata": {"namespace": namespace, "name": name}}
        dated.append((_OUTCOME, ObjectEvent(time, "DELETED", gone)))
    return [seen for _, seen in sorted(dated, key=lambda each: (each[1].time, each[0]))]


def last_exit(pod: Object) -> float | None:
    """When one of its containers last ended, if one has been restarted."""
    states = (
        each.get("lastState", {}) for each in pod.get("status", {}).get("containerStatuses", ())
    )
    ends = (_epoch(state.get("terminated", {}).get("finishedAt")) for state in states)
    return max(filter(None, ends), default=None)


def own_pod_states(pod: Object, start: float, end: float) -> Iterator[ObjectEvent]:
    """The autoscaler's own: its flags hold from the start, and its last exit from when it was."""
    exited = last_exit(pod)
    if exited is None or exited <= start:
        yield ObjectEvent(start, "ADDED", pod)
    else:
        yield ObjectEvent(start, "ADDED", pod | {"status": {}})
        yield ObjectEvent(min(exited + 1, end), "MODIFIED", pod)  # the kubelet rounds it down


def _undated(item: Object, start: float, end: float) -> float:
    return end if item["kind"] in ("Event", "ConfigMap") or _is_bound(item) else start


def _is_bound(item: Object) -> bool:
    return bool(item.get("spec", {}).get("nodeName"))


def _states(item: Object, time: float, end: float) -> Iterator[tuple[int, ObjectEvent]]:
    """A Node that is marked for removal did not register so."""
    spec = item.get("spec", {})
    taints = spec.get("taints") or []
    own = [taint for taint in taints if taint.get("key") not in _SCALE_DOWN_TAINTS]
    if len(own) < len(taints):
        unmarked = item | {"spec": spec | {"taints": own, "unschedulable": False}}
        yield _STATE, ObjectEvent(time, "ADDED", unmarked)
        yield _OUTCOME, ObjectEvent(end, "MODIFIED", item)
    else:
        yield _OUTCOME if _is_bound(item) else _STATE, ObjectEvent(time, "ADDED", item)


def _ends_wait(event: Object) -> tuple[str, str] | None:
    """The pod that the scheduler bound, or that its controller deleted."""
    about = event.get("involvedObject", {})
    if event.get("reason") == "Scheduled":
        return _identity(about)
    if event.get("reason") == "SuccessfulDelete" and (
        found := _DELETED_POD.match(event.get("message", ""))
    ):
        return about.get("namespace", ""), found[1] or found[2]
    return None


def _identity(named: Object) -> tuple[str, str]:
    return named.get("namespace", ""), named.get("name", "")


def _epoch(stamp: str | None) -> float | None:
    with suppress(ValueError):
        return datetime.fromisoformat(stamp).timestamp() if stamp else None
    return None
