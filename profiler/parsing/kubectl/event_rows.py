"""Reads an Event from one line of text: a row that kubectl printed, or only the Event's message."""

import re
from typing import NamedTuple

from profiler.parsing.authorship import OWN_REASONS
from profiler.parsing.objects.shapes import Object
from profiler.parsing.objects.status import DEFAULT_NAME
from profiler.parsing.patterns import regex

# These stand for what a paste does not say. In the advice's commands they are blanks to fill in.
UNKNOWN_NAMESPACE, UNKNOWN_POD, UNKNOWN_NODE = "NAMESPACE", "POD", "NODE"

# The scheduler says this of a pod that it has bound. Before 1.11 it left the namespace out.
ASSIGNED = regex(
    r"Successfully assigned (?:(?P<namespace>[\w-]+)/)?(?P<name>[\w.-]+) to (?P<node>[\w.-]+)"
)

_AGE = r"(?:(?:\d{1,9}[smhdy])+|<unknown>|<invalid>)"
_LAST_SEEN = rf"(?P<age>{_AGE})(?: \(x\d{{1,9}} over {_AGE}\))?"
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "y": 365 * 86400}
_SOURCE = r"(?P<source>[^\s,]+)(?:, \S+)?"
_LISTED = (
    rf" *(?:(?P<namespace>[a-z0-9-]+) +)??{_LAST_SEEN} +(?:Normal|Warning) +(?P<reason>\w+) +"
    r"(?P<kind>[A-Za-z.]+)/(?P<name>\S+) +"
)
# These are the rows of `kubectl get events -o wide`, `kubectl get events` and `kubectl describe`.
_ROWS = (
    regex(rf"{_LISTED}(?:spec\.\S+ +)?{_SOURCE}  +(?P<message>.*\S)  +{_AGE} +\d+ +\S+$"),
    regex(rf"{_LISTED}(?P<message>.*)"),
    regex(rf" *(?:Normal|Warning) +(?P<reason>\w+) +{_LAST_SEEN} +{_SOURCE} +(?P<message>.*)"),
)
_KINDS = {"pod": "Pod", "node": "Node", "configmap": "ConfigMap"}
_OWN_REASON = regex(OWN_REASONS)  # It stands in for a missing source.
# Only an Event has these words, so they are one in any frame. Each group is named for the reason.
_MESSAGE = regex(
    r"(?P<NotTriggerScaleUp>(?:[Pp]od |^)didn['\u2019]{0,2}t trigger scale-up)"
    r"|(?P<TriggeredScaleUp>[Pp]od triggered scale-up: )"
    r"|(?P<FailedScaleUp>Node scale up in zones )"
    r"|(?P<FailedScheduling>0/\d+ nodes are available: |no nodes available to schedule pods"
    r"|No nodes are available that match all of the)"
    r"|(?P<Scheduled>Successfully assigned \S+ to )"
    r"|(?P<ScaledUpGroup>Scale-up: setting group \S+ size to \d+ instead of )"
    r"|(?P<FailedToScaleUpGroup>Scale-up failed for group )"
    r"|(?P<ScaleUpFailed>Failed adding \d+ nodes to group )"
    r"|(?P<ScaleUpTimedOut>Nodes added to group \S+ failed to register)"
)
# Only a NotTriggerScaleUp Event has these words. People paste them without its start.
_REASONS_ALONE = regex(
    r"[>`\s]*(?=(?:\d+ [^:]*, )?(?:\d+ )?(?:max node group size reached|in backoff after failed"
    r"|not ready for scale-up|max cluster \S+ limit reached))"
)
_KARPENTERS_WORDS = ("Pod should schedule on", "Failed to schedule pod, ")
_IN_A_LOG = regex(r'Event\(v1\.|\.go:\d+|"msg\\*":')
_LOOSE_AGE = regex(rf"(?<![\w.-]){_LAST_SEEN}(?![\w.-])")
_LOOSE_POD = regex(r"\b[Pp]od/(?P<name>[\w.-]+)")
_ABOUT_A_POD = regex(
    r"(?:deleting |failed to (?:forcefully )?delete )?[Pp]od |Successfully assigned|\d+/\d+ nodes"
    r"|Node scale up in zones|didn.{0,2}t trigger|[Nn]o nodes (?:are )?available"
)
# The autoscaler's errors, the kubelet and the node controller name the node in these words.
_NAMES_A_NODE = regex(
    r"(?:Failed to drain node /|failed to find node group for |failed to delete (?=[\w.-]+: )"
    r"|^Node (?=\S+ (?:event:|status is now:)))([\w.-]+)"
)
_LONGEST_FRAME = 1000


class AgedEvent(NamedTuple):
    """An Event from a line of text, which gives its age in seconds and not its time."""

    event: Object
    age: float
    is_undated: bool = False  # kubectl printed `<unknown>`, as it did for the scheduler's Events.


def read_event_row(line: str, about: Object | None = None) -> AgedEvent | None:
    """Returns the Event on this line, if any. `about` is the object whose description it is in."""
    columns = next(filter(None, (row.match(line) for row in _ROWS)), None)
    row = columns.groupdict("") if columns else _without_columns(line)
    if not row:
        return None
    reason, message = row["reason"], row["message"].strip()
    source = row.get("source") or ("cluster-autoscaler" if _OWN_REASON.fullmatch(reason) else "")
    source = source or ("karpenter" if message.startswith(_KARPENTERS_WORDS) else "")
    known = (about or {}) | {key: row[key] for key in ("kind", "namespace", "name") if row.get(key)}
    kind, name = _KINDS.get(known.get("kind", "").lower(), known.get("kind")), known.get("name")
    if not kind and (assigned := ASSIGNED.match(message)):
        kind, name = "Pod", name or assigned["name"]
    elif not kind and _ABOUT_A_POD.match(message):
        kind, name = "Pod", name or UNKNOWN_POD
    elif not kind and reason.startswith("ScaleDown") and not message.startswith("Scale-down"):
        kind, name = "Node", name or node_named_in(message) or UNKNOWN_NODE
    elif not kind and source == "cluster-autoscaler":
        kind, name = "ConfigMap", name or DEFAULT_NAME
    namespace = "" if kind == "Node" else known.get("namespace") or UNKNOWN_NAMESPACE
    event = {
        "kind": "Event",
        "involvedObject": {"kind": kind or "", "namespace": namespace, "name": name or ""},
        "source": {"component": source},
        "reason": reason,
        "message": message,
    }
    parts = re.findall(r"(\d+)(\w)", row.get("age", ""))
    age = sum(int(number) * _SECONDS[unit] for number, unit in parts)
    return AgedEvent(event, age, row.get("age") == "<unknown>")


def node_named_in(message: str) -> str | None:
    """Returns the node that an Event is about, if its message says so."""
    named = _NAMES_A_NODE.search(message)
    return named[1] if named else None


def _without_columns(line: str) -> dict[str, str] | None:
    """Finds an Event by its message, and takes its age and its pod from whatever stands before."""
    if reasons := _REASONS_ALONE.match(line):
        line = f"pod didn't trigger scale-up: {line[reasons.end() :].rstrip('`')}"
    found = _MESSAGE.search(line, 0, _LONGEST_FRAME)
    if not found or _IN_A_LOG.search(line):
        return None
    before, message = line[: found.start()].rstrip(), line[found.start() :]
    if before.endswith(": '") and not message.endswith("'"):
        return None  # The quote is not closed, so YAML has folded the rest onto another line.
    if before.endswith(("|", "`", '"')) and before[-1] in message:  # It is in a cell or in quotes.
        message = re.split(rf"(?<!\\)[{before[-1]}]", message)[0]
    row = {"reason": found.lastgroup or "", "message": message.removesuffix("'")}
    for detail in filter(None, (_LOOSE_AGE.search(before), _LOOSE_POD.search(before))):
        row |= detail.groupdict("")
    return row
