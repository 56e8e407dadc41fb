"""Works out what a table of Events leaves unsaid: their times, their subjects and their pods."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime

from profiler.model.observations import Target
from profiler.parsing.kubectl.event_rows import (
    ASSIGNED,
    UNKNOWN_NAMESPACE,
    UNKNOWN_NODE,
    UNKNOWN_POD,
    AgedEvent,
    node_named_in,
)
from profiler.parsing.objects import trim
from profiler.parsing.objects.shapes import Object

_WHILE_PENDING = ("FailedScheduling", "NotTriggerScaleUp")
_WHEN_LEAVING = ("Killing", "Preempted", "Evicted", "ScaleDown", "TaintManagerEviction")


def dated_events(rows: list[AgedEvent], objects: list[Object], end: float) -> Iterator[Object]:
    """Yields a table's Events with their times, and their namespaces and node where known."""
    metadata = (each["metadata"] for each in objects)
    namespaces = {each["name"]: each["namespace"] for each in metadata if each.get("namespace")}
    assigned = filter(None, (ASSIGNED.match(each.event["message"]) for each in rows))
    named = {each["namespace"] for each in assigned} - {None}
    usual = named.pop() if len(named) == 1 else UNKNOWN_NAMESPACE
    nodes = {node_named_in(each.event["message"]) for each in rows} - {None}
    only_node = nodes.pop() if len(nodes) == 1 else UNKNOWN_NODE
    for number, (event, age, _) in enumerate(rows):
        about = event["involvedObject"]
        if about["name"] == UNKNOWN_NODE:
            about = about | {"name": only_node}
        if about["namespace"] == UNKNOWN_NAMESPACE:
            about = about | {"namespace": namespaces.get(about["name"], usual)}
        yield event | {
            "metadata": {"namespace": about["namespace"], "name": f"{about['name']}.{number}"},
            "involvedObject": about,
            "lastTimestamp": datetime.fromtimestamp(max(int(end - age), 1), UTC).isoformat(),
        }


def with_refusals_dated(described: list[AgedEvent]) -> list[AgedEvent]:
    """Dates each undated refusal before the pod had a node, since a bound pod is never refused.

    This holds only in a description. A list of Events can have several pods of the same name.
    """
    on_a_node = [
        age
        for event, age, _ in described
        if event["reason"] == "Scheduled" or event["source"]["component"] == "kubelet"
    ]
    return [
        row._replace(age=max(on_a_node) + 1)
        if on_a_node and row.is_undated and row.event["reason"] == "FailedScheduling"
        else row
        for row in described
    ]


def name_the_pod(table: list[AgedEvent]) -> None:
    """Gives the rows without a pod's name that of the one pod whose binding ends their wait."""
    events = [each.event for each in sorted(table, key=lambda each: -each.age)]
    placed = {found["name"] for each in events if (found := ASSIGNED.match(each["message"]))}
    if len(placed) != 1 or any(each["reason"] in _WHILE_PENDING for each in _since_bound(events)):
        return
    for about in (each["involvedObject"] for each in events):
        if about["name"] == UNKNOWN_POD:
            about["name"] = min(placed)


def _since_bound(events: list[Object]) -> list[Object]:
    """Returns the last Event that binds a pod and those after it, or none."""
    places = [at for at, each in enumerate(events) if ASSIGNED.match(each.get("message") or "")]
    return events[places[-1] :] if places else []


def pods_of_events(objects: list[Object]) -> list[Object]:
    """Returns the pods that the scheduler has refused or bound, if there are only Events."""
    if any(item["kind"] != "Event" for item in objects):
        return []
    by_pod = defaultdict[tuple[str, str], list[Object]](list)
    for event in sorted(objects, key=lambda each: each.get("lastTimestamp") or ""):
        if (about := event["involvedObject"]).get("kind") == "Pod":
            by_pod[about.get("namespace", ""), about.get("name", "")].append(event)
    # Among the Events of several pods, one that is bound is not what the reader asks about.
    if len(by_pod) == 1 and (bound := _bound_pod(*by_pod.values())):
        return [bound]
    if any(trim(item, Target(0, "", "", "")) for item in objects):
        return []  # The autoscaler's own Events say more about a pending pod.
    # Any later Event, such as the kubelet's, shows that the pod has got a node.
    latest = (events[-1] for events in by_pod.values())
    return [
        _pod(each, status="False", reason="Unschedulable", message=each.get("message"))
        for each in latest
        if each.get("reason") == "FailedScheduling"
    ]


def _bound_pod(events: list[Object]) -> Object | None:
    """Returns the pod of these Events, if it was bound and none shows that it left its node."""
    since = _since_bound(events)
    reasons = {each.get("reason") for each in since}
    assigned = since and ASSIGNED.match(since[0]["message"])
    if not assigned or reasons & {*_WHILE_PENDING, *_WHEN_LEAVING}:
        return None
    pod = _pod(since[0], status="True")
    pod["status"]["phase"] = "Running" if "Started" in reasons else "Pending"
    return pod | {"spec": {"nodeName": assigned["node"]}}


def _pod(event: Object, **condition: object) -> Object:
    """Returns the pod that an Event is about, with this PodScheduled condition since then."""
    about = {key: event["involvedObject"].get(key, "") for key in ("namespace", "name")}
    condition |= {"type": "PodScheduled", "lastTransitionTime": event.get("lastTimestamp")}
    return {"kind": "Pod", "metadata": about, "status": {"conditions": [condition]}}
