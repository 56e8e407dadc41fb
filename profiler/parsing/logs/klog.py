"""klog's text header and its JSON records, and the line that is read from either."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import Struct

from profiler.model.observations import Level, StructuredMessage
from profiler.parsing.fatal_errors import USAGE_ERROR
from profiler.parsing.patterns import regex

SECOND = r"[0-9]{4}+ [0-9][0-9]:[0-9][0-9]:[0-9][0-9]"
_SOURCE = r"[^\s:\]]{1,200}+:\d{1,7}\\?\]"

# A paste may lose the first letter, and some viewers drop the process id.
HEADER = regex(rf"([IWEF]?)({SECOND})(\.\d{{1,9}})?\s++(?:\d++\s++)?{_SOURCE} ?", re.ASCII)
_TIME_OF_DAY = regex(r" [0-9][0-9]:[0-9][0-9]:")
# This matches the end of a header whose start, and so its time, was cut off.
HEADER_END = regex(r"(?:^|(?<=\s))(?:[\d:.]{1,20}+ ++){0,3}[\w/-]{1,80}+\.go:\d{1,7}\] ")
# Go prints a panic or a usage error with no header, and so with no time.
_PANIC_WORDS = rf"panic: |fatal error: |{USAGE_ERROR}"
PANIC = regex(rf"(?:^|(?<=[ |:\]])|(?<=\S\t))(?:{_PANIC_WORDS})")
_ANYWHERE = regex(_PANIC_WORDS)
STACK = regex(r"(?<=\s)goroutine \d+ \[running\]:")

_SOUNDS_WRONG = regex(r"\"?(?:Failed|Error|Unable|Couldn't|Could not|error )")
_WARNS = regex(
    r"(?i)^(?!FLAG: |Event\(|Waited ).*?(?<![\w/.-])(?:fail(?:ed|s|ure)?|error|unable|cannot"
    r"|invalid|wrong|unexpected|unknown|unsupported|missing|exceed(?:ed|s)|timed out|ignoring|nil"
    r"|not?|\w+n't)(?![\w/=-])"
)
# Log shippers merge these into the record.
_SHIPPER_KEYS = frozenset({"kubernetes", "docker", "stream", "time", "@timestamp", "_p", "logtag"})
_NOT_VALUES = _SHIPPER_KEYS | {"ts", "caller", "v", "logger", "msg"}
# A reference to an object has these keys. The text form joins their values with a slash.
_REFERENCE = frozenset({"namespace", "name"})
_DECODE = msgspec.json.Decoder(dict[str, Any]).decode
_ENCODE = msgspec.json.Encoder().encode


@lru_cache(maxsize=8)  # A wrapped line is searched once to find it, and once to read it.
def header_in(text: str) -> re.Match[str] | None:
    """Returns the first header. It looks for a time first, which is several times as fast."""
    time = _TIME_OF_DAY.search(text)
    return time and HEADER.search(text, time.start() - len("Immdd"))


def panic_in(text: str, end: int) -> re.Match[str] | None:
    """Searches for `PANIC`. Its words alone are found several times as fast, so they come first."""
    words = _ANYWHERE.search(text, 0, end)
    return words and PANIC.search(text, words.start(), end)


def likely_level(message: str) -> Level:
    """Guesses the level of a message that has lost its header."""
    return "E" if _SOUNDS_WRONG.match(message) else "I"


def is_record(fields: Mapping[str, Any]) -> bool:
    """Returns whether --logging-format=json wrote this object."""
    return (
        isinstance(fields.get("msg"), str)
        and "ts" in fields
        and ("caller" in fields or "v" in fields or isinstance(fields["ts"], float))
    )


def bare_record(line: str) -> dict[str, Any] | None:
    """Returns the fields of a --logging-format=json record that no shipper has added to."""
    if line.startswith('{"ts":'):
        try:
            fields = _DECODE(line)
        except (msgspec.DecodeError, RecursionError):
            return None
        return fields if is_record(fields) and _SHIPPER_KEYS.isdisjoint(fields) else None
    return None


def stamp_of(fields: Mapping[str, Any]) -> str:
    """Returns a record's time as text. msgspec writes a float ten times as fast as `str` does."""
    return _ENCODE(time).decode() if type(time := fields["ts"]) is float else str(time)


def read_record(fields: Mapping[str, Any]) -> tuple[Level, str, StructuredMessage | None]:
    """Returns a JSON record's level, its text as klog would print it, and its values if any."""
    level: Level = "I" if "v" in fields else "E"
    message = fields["msg"].strip()
    # klog writes a warning as information at verbosity 0, so only its words tell the two apart.
    if fields.get("v") == 0 and ("err" in fields or _WARNS.search(message, 0, 200)):
        level = "W"
    keys = [key for key in fields if key not in _NOT_VALUES]
    if not keys:
        return level, message, None
    if "err" in fields:
        keys.sort(key=lambda key: key != "err")
    words, values = [_ENCODE(message).decode()], {}
    for key in keys:
        value = fields[key]
        if type(value) is dict and "name" in value and value.keys() <= _REFERENCE:
            value = "/".join(str(value[part]) for part in ("namespace", "name") if part in value)
        encoded = _ENCODE(value).decode()
        words.append(f"{key}={encoded}")
        values[key] = value if type(value) is str else encoded
    return level, " ".join(words), StructuredMessage(message, values)


class LogLine(Struct, array_like=True, gc=False):
    """A line without its wrappers, before it is dated and joined to its continuation lines.

    A line with a level starts a record. Any other is a continuation, a mark of a cut, or prose.
    """

    line: int
    text: str
    level: Level | None = None
    second: str = ""  # This is klog's "mmdd hh:mm:ss".
    fraction: float = 0.0
    prefix: str = ""  # It stood before the header. Without a header, it is still in `text`.
    stamp: str = ""  # This text may hold the wrapper's timestamp.
    replica: str = ""
    same_cell: bool = False  # It was in the same JSON value or CSV cell as the line before.
    unread: str = ""  # The fast path skipped these lines after it.
    structured: StructuredMessage | None = None
