"""What is read from kubectl's output, before it is dated."""

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

Object = dict[str, Any]

# For a paste that does not say. They stand in the advice's commands as blanks to fill in.
UNKNOWN_NAMESPACE, UNKNOWN_POD = "NAMESPACE", "POD"

AGE = r"(?:(?:\d{1,9}[smhdy])+|<unknown>|<invalid>)"
LAST_SEEN = rf"(?P<age>{AGE})(?: \(x(?P<count>\d{{1,9}}) over (?P<first_age>{AGE})\))?"
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "y": 365 * 86400}


class AgedEvent(NamedTuple):
    """An Event from a table, which gives its age and not its time."""

    event: Object
    age: float
    first_age: float


@dataclass
class Printout:
    """The content of one file."""

    objects: list[Object] = field(default_factory=list)
    aged_events: list[AgedEvent] = field(default_factory=list)
    visibility: list[Object] = field(default_factory=list)  # entries of GKE's visibility log
    metrics: list[str] = field(default_factory=list)  # lines of a /metrics page
    forms: dict[str, None] = field(default_factory=dict)
    other_lines: list[str] = field(default_factory=list)  # with a blank for each that was read


def aged_event(row: re.Match[str], about: Object, source: str) -> AgedEvent:
    """From a row that was matched with `LAST_SEEN`, and with a type, a reason and a message."""
    event = {
        "kind": "Event",
        "metadata": {"name": about["name"], "namespace": about["namespace"]},
        "involvedObject": about,
        "source": {"component": source},
        "type": row["type"],
        "reason": row["reason"],
        "message": row["message"].strip(),
        "count": int(row["count"] or 1),
    }
    return AgedEvent(event, _seconds(row["age"]), _seconds(row["first_age"] or row["age"]))


def _seconds(age: str) -> float:
    return sum(int(number) * _SECONDS[unit] for number, unit in re.findall(r"(\d+)(\w)", age))
