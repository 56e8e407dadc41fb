"""The table of `kubectl get events` and `kubectl events`, with or without its heading."""

from profiler.parsing.kubectl.printout import (
    AGE,
    LAST_SEEN,
    UNKNOWN_NAMESPACE,
    AgedEvent,
    aged_event,
)
from profiler.parsing.patterns import regex

_START = (
    rf" *(?:(?P<namespace>[a-z0-9-]+) +)??{LAST_SEEN} +(?P<type>Normal|Warning) +(?P<reason>\w+) +"
    r"(?P<kind>[A-Za-z.]+)/(?P<name>\S+) +"
)
ROW = regex(rf"{_START}(?P<message>.*)")
# `-o wide` adds SUBOBJECT and SOURCE before the message, and FIRST SEEN, COUNT and NAME after it.
_WIDE_ROW = regex(
    rf"{_START}(?:spec\.\S+ +)?(?P<source>[^\s,]+)(?:, \S+)?  +(?P<message>.*\S)  +{AGE} +\d+ +\S+"
)
_KINDS = {"pod": "Pod", "node": "Node", "configmap": "ConfigMap"}
# The narrow table has no column for the source. No other component gives these reasons.
_AUTOSCALERS = regex(
    r"(Triggered|NotTrigger)ScaleUp|ScaledUpGroup|ScaleUp(Failed|TimedOut)"
    r"|FailedTo(ScaleUpGroup|RevertScaleUp)|MaxNodesTotalReached|ClusterUnhealthy"
    r"|DeleteUnregistered(Failed)?|ScaleDown(Empty|Failed)?|ClusterAutoscalerCleanup"
    r"|PriorityConfigMap\w+"
)


def read_row(line: str) -> AgedEvent | None:
    row = ROW.match(line)
    if not row:
        return None
    if wide := _WIDE_ROW.fullmatch(line.rstrip()):
        row, source = wide, wide["source"]
    else:
        source = "cluster-autoscaler" if _AUTOSCALERS.fullmatch(row["reason"]) else ""
    kind = _KINDS.get(row["kind"].lower(), row["kind"])
    namespace = "" if kind == "Node" else row["namespace"] or UNKNOWN_NAMESPACE
    return aged_event(row, {"kind": kind, "namespace": namespace, "name": row["name"]}, source)
