"""GKE's visibility log, as the lines that the autoscaler logs for the same decisions.

Each record has the entry's own message id in the place of a file's name.
"""

from collections.abc import Iterable, Iterator
from datetime import datetime

import msgspec
from msgspec import Struct, field

from profiler.model.observations import Level, LogRecord
from profiler.parsing.kubectl.printout import UNKNOWN_NAMESPACE, Object
from profiler.parsing.objects.shapes import epoch


class _Part(Struct, rename="camel"):
    pass


class _Message(_Part):
    message_id: str = ""
    parameters: list[str] = []


class _Named(_Part):
    name: str = ""
    namespace: str = ""


class _Reasoned(_Part):
    """A managed instance group or a node, and what was decided for it."""

    mig: _Named = field(default_factory=_Named)
    node: _Named = field(default_factory=_Named)
    reason: _Message = field(default_factory=_Message)
    requested_nodes: int = 0
    evicted_pods: list[_Named] = []


class _Pods(_Part):
    sample_pod: _Named


class _Unhandled(_Part):
    pod_group: _Pods
    rejected_migs: list[_Reasoned] = []


class _Decision(_Part):
    """One of scaleUp, scaleDown, noScaleUp and noScaleDown, each with only some of these."""

    increased_migs: list[_Reasoned] = []
    triggering_pods: list[_Named] = []
    nodes_to_be_removed: list[_Reasoned] = []
    skipped_migs: list[_Reasoned] = []
    unhandled_pod_groups: list[_Unhandled] = []
    nodes: list[_Reasoned] = []


class _Result(_Part):
    error_msg: _Message = field(default_factory=_Message)


class _Body(_Part):
    measure_time: int = 0
    decide_time: int = 0
    scale_up: _Decision = field(default_factory=_Decision)
    scale_down: _Decision = field(default_factory=_Decision)
    no_scale_up: _Decision = field(default_factory=_Decision)
    no_scale_down: _Decision = field(default_factory=_Decision)
    results: list[_Result] = []


class _Entry(_Part):
    timestamp: datetime | None = None
    decision: _Body | None = None
    no_decision_status: _Body | None = None
    result_info: _Body | None = None


_Line = tuple[Level, str, str]  # with its message id

_SKIPPED = {
    "max node group size": "Skipping node group {} - max size reached",
    "backoff": "Node group {} is not ready for scaleup - backoff",
    "not ready": "Node group {} is not ready for scaleup - unhealthy",
}
_BLOCKED = "Node {node} cannot be removed: "
_KEPT = {
    "scale.down.disabled.annotation": "Skipping {node} - scale down disabled annotation found",
    "node.group.min.size.reached": "Skipping {node} - node group min size reached",
    "minimal.resource.limits.exceeded": "Skipping {node} - minimal limit exceeded for [{detail}]",
    "no.place.to.move.pods": "Node {node} is not suitable for removal: no place for its pods",
    "pod.not.enough.pdb": _BLOCKED + "not enough pod disruption budget to move {pod}",
    "pod.not.backed.by.controller": _BLOCKED + "{pod} is not replicated",
    "pod.has.local.storage": _BLOCKED + "pod with local storage present: {detail}",
    "pod.not.safe.to.evict.annotation": _BLOCKED
    + "pod annotated as not safe to evict present: {detail}",
    "pod.kube.system.unmovable": _BLOCKED
    + "non-daemonset, non-mirrored, non-pdb-assigned kube-system pod present: {detail}",
}
_CLOUD_ERRORS = {
    "out.of.resources": "OutOfResource.RESOURCE_POOL_EXHAUSTED",
    "quota.exceeded": "OutOfResource.QUOTA_EXCEEDED",
    "ip.space.exhausted": "OutOfResource.IP_SPACE_EXHAUSTED",
}


def read_entries(entries: Iterable[Object]) -> list[LogRecord]:
    """Oldest first. An entry may be whole, or only its payload."""
    records = []
    for item in entries:
        try:
            entry = msgspec.convert(item | item.get("jsonPayload", {}), _Entry, strict=False)
        except (msgspec.ValidationError, TypeError):
            continue
        if body := entry.decision or entry.no_decision_status or entry.result_info:
            time = body.measure_time or body.decide_time or epoch(entry.timestamp)
            records += [
                LogRecord(float(time), level, message, f"GKE {message_id}")
                for level, message, message_id in _lines(body)
                if time and 0 < time < 2**33
            ]
    return sorted(records, key=lambda record: record.time)


def _lines(body: _Body) -> Iterator[_Line]:
    yield from _scale_up(body.scale_up)
    yield from _no_scale_up(body.no_scale_up)
    for each in body.no_scale_down.nodes:
        message_id, detail = each.reason.message_id, " ".join(each.reason.parameters)
        wording = _KEPT.get(message_id.removeprefix("no.scale.down.node."), _BLOCKED + "{id}")
        pod = f"{UNKNOWN_NAMESPACE}/{detail}"
        message = wording.format(node=each.node.name, detail=detail, pod=pod, id=message_id)
        yield "I", message, message_id
    for each in body.scale_down.nodes_to_be_removed:
        pods = ",".join(pod.name for pod in each.evicted_pods)
        yield (
            "I",
            f"Scale-down: removing node {each.node.name}, pods to reschedule: {pods}",
            "scaleDown",
        )
    for result in body.results:
        yield from _failure(result.error_msg)


def _scale_up(decision: _Decision) -> Iterator[_Line]:
    for pod in decision.triggering_pods:
        yield "I", f"Pod {pod.namespace}/{pod.name} is unschedulable", "scaleUp"
    for each in decision.increased_migs:  # The entry has the increase, and not the size.
        group, more = each.mig.name, each.requested_nodes
        yield "I", f"Final scale-up plan: [{{{group} 0->{more} (max: {more})}}]", "scaleUp"
        yield "I", f"Scale-up: setting group {group} size to {more}", "scaleUp"


def _no_scale_up(decision: _Decision) -> Iterator[_Line]:
    samples = [each.pod_group.sample_pod for each in decision.unhandled_pod_groups]
    pods = [f"{sample.namespace}/{sample.name}" for sample in samples]
    for pod in pods:
        yield "I", f"Pod {pod} is unschedulable", "noScaleUp"
    for each in decision.skipped_migs:
        why = ", ".join(each.reason.parameters)
        known = (wording.format(each.mig.name) for key, wording in _SKIPPED.items() if key in why)
        yield (
            "I",
            next(known, f"Skipping node group {each.mig.name}; {why}"),
            each.reason.message_id,
        )
    for pod, unhandled in zip(pods, decision.unhandled_pod_groups, strict=True):
        for each in unhandled.rejected_migs:
            predicate, *reasons = each.reason.parameters or [each.reason.message_id]
            why = ", ".join(reasons) or predicate
            error = f"{why}; predicateName={predicate}; reasons: {why}; debugInfo="
            message = f"Pod {pod} can't be scheduled on {each.mig.name}, predicate checking error:"
            yield "I", f"{message} {error}", each.reason.message_id
    if pods:
        yield "I", "No expansion options", "noScaleUp"


def _failure(error: _Message) -> Iterator[_Line]:
    message_id = error.message_id
    for name in (each.rpartition("/")[2] for each in error.parameters):  # A group is given by URL.
        if message_id.startswith("scale.down.error."):
            message = f'Scale-down: couldn\'t delete node "{name}" with drain, , status error: '
            yield "E", message + message_id, message_id
        elif message_id.endswith("waiting.for.instances.timeout"):
            yield "W", f"Scale-up timed out for node group {name} after its time", message_id
        else:
            code = _CLOUD_ERRORS.get(message_id.removeprefix("scale.up.error."), message_id)
            message = f"Failed adding 1 nodes (1 unseen previously) to group {name} due to {code}"
            yield "I", message, message_id
