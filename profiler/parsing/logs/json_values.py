"""Decodes JSON, and finds the log line, its time and its pod in any vendor's value or table row."""

import json
import re
from functools import lru_cache
from itertools import accumulate
from typing import Any, Literal

from msgspec import Struct

from profiler.model.errors import BadInput
from profiler.model.observations import Level, StructuredMessage
from profiler.parsing.logs import klog
from profiler.parsing.logs.limits import MAX_DEPTH
from profiler.parsing.logs.prefixes import replica_in
from profiler.parsing.logs.timestamps import STAMP, STAMP_START
from profiler.parsing.patterns import regex

_STRING = regex(r'"(?:[^"\\\n]++|\\.)*+(")?')
_BRACKET = regex(r"[\[\]{}]")
_BETWEEN = regex(r"[ ,]*+(?=\{)")
_SURROGATE_ESCAPE = regex(r"\\u[dD][89a-fA-F]")
_DECODER = json.JSONDecoder(strict=False)

Role = Literal["message", "time", "pod", "stream", "level", "source", "fragment"]

# A key is matched in lower case, without its punctuation and Log Analytics' type suffix.
_ROLES: dict[Role, str] = {
    "message": r"(log)?(message|msg|line|text|entry)|log|textpayload|raw|content|body|stringvalue",
    "time": r"(event|log|precise|realtime)?(date)?time(stamp|generated|unixnano)?|ts|date",
    "pod": r"(k8s|kubernetes)?pod(name)?",
    "stream": r"logstream(name)?|labels",
    "level": r"severity(text)?|(log)?level",
    "source": r"source(location)?|caller|file|pid",
    "fragment": r"p|logtag",
}
_LEVELS: dict[str, Level] = {"I": "I", "D": "I", "N": "I", "W": "W", "E": "E", "F": "F", "C": "F"}
# A field has one of these roles only if its value has this form.
_FORMS = {"time": STAMP_START, "source": regex(r"(?:[\w./@-]+\.go(:\d+)?|\d+)\Z")}
_JSON_RECORD = regex(r'"(?:msg|log)\\*": ?\\*"')


def outside_strings(text: str) -> str:
    """Returns the text without its strings. A string that is never closed leaves a `?`."""
    return _STRING.sub(lambda string: "" if string[1] else "?", text)


def closed(text: str) -> str:
    """Returns JSON that was cut short up to its last whole line, with its brackets closed."""
    whole, closing = text.rstrip().rpartition("\n")[0].rstrip(", \n"), list[str]()
    for bracket in _BRACKET.findall(outside_strings(whole)):
        closing = [*closing, "]" if bracket == "[" else "}"] if bracket in "[{" else closing[:-1]
    return whole + "".join(reversed(closing))


def depth_after(outside: str, depth: int = 0) -> int:
    """Returns the depth of nesting after these brackets. Refuses one that is over the limit."""
    steps = (1 if bracket in "[{" else -1 for bracket in _BRACKET.findall(outside))
    for reached in accumulate(steps, initial=depth):
        if reached > MAX_DEPTH:
            raise BadInput(f"JSON is nested deeper than the limit of {MAX_DEPTH}")
    return reached


def values(text: str) -> list[Any]:
    """Returns the JSON value that the text starts with, and the objects that directly follow it."""
    if text.count("{") + text.count("[") > MAX_DEPTH:
        depth_after(outside_strings(text))
    found, start = [], 0
    while decoded := decode(text, start):
        found.append(decoded[0])
        if decoded[1] == len(text) or not (between := _BETWEEN.match(text, decoded[1])):
            break
        start = between.end()
    return found


def decode(text: str, start: int = 0) -> tuple[Any, int] | None:
    """Returns a value and where it ends. The caller must have checked its depth."""
    try:
        value, end = _DECODER.raw_decode(text, start)
        # Half of a surrogate pair cannot be stored or printed.
        if "\\" in text and _SURROGATE_ESCAPE.search(text, start, end):
            mended = json.dumps(value, ensure_ascii=False).encode(errors="replace")
            value = json.loads(mended)
    except ValueError:
        return None
    return value, end


class WrappedText(Struct, gc=False):
    """A string that may be a log line, with what the fields around it say."""

    text: str
    stamp: str = ""
    replica: str = ""
    level: Level | None = None  # It is set if the header was split into fields.
    partial: bool = False  # The runtime split the line, and the rest follows.
    is_log_line: bool = True  # It is False for what may be JSON that a message quotes.
    structured: StructuredMessage | None = None


@lru_cache(maxsize=1024)
def role_of(key: str) -> Role | None:
    """Returns what a key or a column's title stands for. In a dotted path, the end decides."""
    name = re.sub(r"[\[(].*|_s$", "", key[:100].lower()).strip()
    for candidate in (name, name.rpartition(".")[2]):
        letters = re.sub(r"[^a-z\d]", "", candidate)
        for role, pattern in _ROLES.items():
            if re.fullmatch(pattern, letters):
                return role
    return None


def holds_line(text: str) -> bool:
    """Returns whether the text has a klog header or a JSON log record in it."""
    return bool(
        ('"' in text and _JSON_RECORD.search(text)) or ("]" in text and klog.header_in(text))
    )


class LineFinder:
    """Finds lines in values. It remembers their key, which a continuation line does not reveal."""

    def __init__(self) -> None:
        self._key: str | None = None
        self._ends_lines = False

    def cells(self, value: Any, outer: WrappedText) -> list[WrappedText]:
        if isinstance(value, dict):
            return self._of_object(value, outer)
        if isinstance(value, str):
            return [WrappedText(value, outer.stamp, outer.replica, is_log_line=holds_line(value))]
        if not isinstance(value, list):
            return []
        if (row := _as_row(value)) is not None:
            return self._of_object(row, outer)
        return [cell for item in value for cell in self.cells(item, outer)]

    def _of_object(self, fields: dict[str, Any], outer: WrappedText) -> list[WrappedText]:
        scalars = _Scalars()
        scalars.gather(fields)
        texts, key = scalars.texts, scalars.key_of_line()
        own_stamp = scalars.stamp()
        stamp, replica = own_stamp or outer.stamp, scalars.replica() or outer.replica
        if (record := scalars.record) and (
            key is None or role_of(key) != "message" or key == "msg"
        ):
            level, text, structured = klog.read_record(record)
            return [WrappedText(text, klog.stamp_of(record), replica, level, structured=structured)]
        level_apart = None if key else scalars.level()
        is_certain = bool(key or level_apart)
        is_log_line = is_certain or bool(own_stamp) or self._key in texts
        if key is None:
            key = self._key if self._key in texts else scalars.keys.get("message")
        elif role_of(key) != "message" and holds_line(scalars.of("message")):
            key = scalars.keys["message"]
        if key is None or not is_certain:
            inner = self.cells(scalars.lists, WrappedText("", stamp, replica))
            if (lines := [cell for cell in inner if cell.is_log_line]) or key is None:
                return lines
        else:
            self._key = key
        partial = self._is_partial(key, texts[key], scalars)
        return [WrappedText(texts[key], stamp, replica, level_apart, partial, is_log_line)]

    def _is_partial(self, key: str, text: str, scalars: "_Scalars") -> bool:
        if mark := scalars.of("fragment"):
            return mark == "P"
        # Docker has no mark: a whole line ends in a newline, and a fragment does not.
        ends_line = text.endswith("\n")
        self._ends_lines |= ends_line
        return key == "log" and self._ends_lines and not ends_line


class _Scalars(Struct, gc=False):
    """The scalars of an object and its nested objects. The first with a key or role wins."""

    texts: dict[str, str] = {}
    keys: dict[Role, str] = {}
    lists: list[list[Any]] = []
    record: dict[str, Any] | None = None

    def gather(self, fields: dict[str, Any]) -> None:
        if klog.is_record(fields):
            self.record = self.record or fields
        texts, keys, nested = self.texts, self.keys, []
        for key, value in fields.items():
            if type(value) is dict:
                nested.append(value)
            elif type(value) is list:
                self.lists.append(value)
            elif value is not None and (key not in texts or holds_line(str(value))):
                texts[key] = text = str(value)
                role = role_of(key)
                if role and role not in keys and (role not in _FORMS or _FORMS[role].match(text)):
                    keys[role] = key
        for value in nested:
            # A `pod` in a klog record is one that the message is about, not the one that wrote it.
            if self.record is not fields or "pod_name" in value:
                self.gather(value)
        if self.record is fields and keys.get("pod") in fields:
            del keys["pod"]

    def of(self, role: Role) -> str:
        return self.texts[self.keys[role]] if role in self.keys else ""

    def key_of_line(self) -> str | None:
        """Returns the first key whose text holds a log line."""
        for key, text in self.texts.items():
            if holds_line(text):
                return key
        return None

    def stamp(self) -> str:
        if key := self.keys.get("time"):
            return self.texts[key] + (" UTC" if "utc" in key.lower() else "")
        return next((text for text in self.texts.values() if STAMP.fullmatch(text)), "")

    def replica(self) -> str:
        return self.of("pod") or replica_in(self.of("stream"))

    def level(self) -> Level | None:
        """Returns the level if the header was split into fields. A severity alone is not enough."""
        if "source" not in self.keys or "message" not in self.keys:
            return None
        if "level" not in self.keys and self.of("source").isdigit():
            return None  # journald gives every line a process id.
        return _LEVELS.get(self.of("level")[:1].upper()) or klog.likely_level(self.of("message"))


def _as_row(items: list[Any]) -> dict[str, Any] | None:
    """Returns the fields of a list that is one record: named pairs, or values with a time."""
    if items and all(
        isinstance(item, dict) and item.keys() == {"field", "value"} for item in items
    ):
        return {str(item["field"]): item["value"] for item in items}
    if any(isinstance(item, str | int) and STAMP.fullmatch(str(item)) for item in items[:20]):
        if len(items) == 2 and STAMP.fullmatch(str(items[0])):  # Loki's pair
            return {"time": items[0], "message": items[1]}
        return {str(index): item for index, item in enumerate(items)}
    return None
