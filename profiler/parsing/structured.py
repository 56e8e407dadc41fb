"""klog's structured form, `"message" key="value"`, which a JSON record is worded in too."""

import re
from typing import NamedTuple

from profiler.parsing.patterns import regex

_TEXT = r'(?:[^"\\]++|\\.)*+'
_MESSAGE = regex(rf'"({_TEXT})(?:"|\\?\Z)', re.DOTALL)
# A value is a string, indented lines between < and >, or JSON. A paste may cut any of them short.
_FIELD = regex(
    rf'\s([^\s="]++)=(?:"({_TEXT})"?|<\s(.*?)(?:\s>(?!\S)|\Z)|((?:[^\s"]++|"{_TEXT}"?)*+))',
    re.DOTALL,
)
_ESCAPE = regex(r"\\(u(?![dD][89a-fA-F])[\da-fA-F]{4}|.)")
_ESCAPED = {"n": "\n", "t": "\t", '"': '"', "\\": "\\"}


class Structured(NamedTuple):
    """A record's constant message, and its values by key. One that is JSON stays as its text."""

    message: str
    fields: dict[str, str]


def read_structured(text: str) -> Structured | None:
    """None for a printf line."""
    if not (message := _MESSAGE.match(text)):
        return None
    fields = {
        key: _unescaped(string) if string else bare or _unindented(lines)
        for key, string, lines, bare in _FIELD.findall(text, message.end())
    }
    return Structured(_unescaped(message[1]), fields)


def _unindented(lines: str) -> str:
    return lines.replace("\n\t", "\n").strip()


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(_character, text) if "\\" in text else text


def _character(escape: re.Match[str]) -> str:
    code = escape[1]
    return chr(int(code[1:], 16)) if code[1:] else _ESCAPED.get(code, escape[0])
