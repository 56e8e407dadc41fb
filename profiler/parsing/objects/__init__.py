"""Kubernetes objects to facts."""

from typing import Any, get_args

import msgspec

from profiler.model.facts.loop import Fact
from profiler.model.figures import Evidence
from profiler.model.observations import ObjectEvent, Target
from profiler.parsing.catalogue.events import group_event, pod_event
from profiler.parsing.objects import own_pod, shapes, workload
from profiler.parsing.objects.status import read_status

_SHAPES = {shape.__name__: shape for shape in get_args(shapes.Shape)}
_STALE_SECONDS = 30.0  # an Event older than this came from a list, not from something happening


def read_object(event: ObjectEvent, target: Target) -> list[Fact]:
    fact: Fact | None = None
    match _shaped(event.object):
        case shapes.Pod() as pod if _is_own(pod, target):
            return own_pod.read_own_pod(event, pod, target)
        case shapes.Pod() as pod:
            fact = workload.read_pod(event, pod)
        case shapes.Node() as node:
            fact = workload.read_node(event, node)
        case shapes.ConfigMap() as config_map:
            fact = read_status(event, config_map)
        case shapes.Event() as told if event.type != "DELETED":
            fact = _read_event(event.time, told)
    return [fact] if fact else []


def trim(item: dict[str, Any], target: Target) -> dict[str, Any] | None:
    """Only what `read_object` reads, or None for an object that it ignores."""
    shape = _shaped(item)
    if shape is None:
        return None
    meta = shape.metadata
    meta.labels = _only(meta.labels, workload.POOL_LABELS)
    meta.annotations = _only(meta.annotations, workload.MACHINE_ANNOTATIONS)
    match shape:
        case shapes.Node(status=status):
            status.conditions = [each for each in status.conditions if each.type == "Ready"]
        case shapes.Pod():
            _trim_pod(shape, target)
    trimmed: dict[str, Any] = msgspec.to_builtins(shape)
    return trimmed


def _trim_pod(pod: shapes.Pod, target: Target) -> None:
    own = own_pod.container_of(pod, target) if _is_own(pod, target) else None
    if own:
        own.command, own.args = [], [f"--{k}={v}" for k, v in own_pod.flags_of(own).items()]
    pod.spec.containers = [own] if own else []
    pod.spec.volumes = [each for each in pod.spec.volumes if each != shapes.Volume()]
    status = pod.status
    status.conditions = [each for each in status.conditions if each.type == "PodScheduled"]
    for container in status.init_container_statuses + status.container_statuses:
        for state in (container.state, container.last_state):
            if state.terminated:
                state.terminated.message = ""  # the container's own output


def _shaped(item: dict[str, Any]) -> shapes.Shape | None:
    try:
        shape: shapes.Shape = msgspec.convert(item, _SHAPES[str(item.get("kind"))])
    except (KeyError, msgspec.ValidationError):
        return None
    if isinstance(shape, shapes.Event) and shape.source.component != "cluster-autoscaler":
        return None
    return shape


def _is_own(pod: shapes.Pod, target: Target) -> bool:
    return pod.metadata.name == target.pod and target.namespace in ("", pod.metadata.namespace)


def _only(mapping: dict[str, str], keys: tuple[str, ...]) -> dict[str, str]:
    return {key: mapping[key] for key in keys if key in mapping}


def _read_event(time: float, event: shapes.Event) -> Fact | None:
    about = event.involved_object
    name = f"{about.namespace}/{about.name}"
    at = Evidence("objects", time, f"Event {event.reason} on {name}: {event.message}")
    if about.kind == "Pod":
        return pod_event(at, name, event.reason, event.message)
    if time - (shapes.epoch(event.last_timestamp) or time) < _STALE_SECONDS:
        return group_event(at, event.message)
    return None
