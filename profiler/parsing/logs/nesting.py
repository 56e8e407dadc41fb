"""Decodes JSON, within the limit on its depth."""

import json
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

from profiler.model.errors import BadInput
from profiler.parsing.logs.limits import MAX_DEPTH
from profiler.parsing.patterns import regex

_STRING = regex(r'"(?:[^"\\\n]++|\\.)*+(")?')
_BRACKET = regex(r"[\[\]{}]")
_BETWEEN = regex(r"[ ,]*+(?=\{)")
_SURROGATE_ESCAPE = regex(r"\\u[dD][89a-fA-F]")
_DECODER = json.JSONDecoder(strict=False)


def skeleton(text: str) -> str:
    """What lies outside the strings. A string that is never closed leaves a `?`."""
    return _STRING.sub(lambda string: "" if string[1] else "?", text)


def depth_after(bones: str, depth: int = 0) -> int:
    steps = (1 if bracket in "[{" else -1 for bracket in _BRACKET.findall(bones))
    for reached in accumulate(steps, initial=depth):
        if reached > MAX_DEPTH:
            raise BadInput(f"JSON is nested deeper than the limit of {MAX_DEPTH}")
    return reached


def values(text: str) -> Iterator[Any]:
    """The JSON value that `text` starts with, and the objects that directly follow it."""
    if text.count("{") + text.count("[") > MAX_DEPTH:
        depth_after(skeleton(text))
    start = 0
    while decoded := decode(text, start):
        yield decoded[0]
        if not (between := _BETWEEN.match(text, decoded[1])):
            return
        start = between.end()


def decode(text: str, start: int = 0) -> tuple[Any, int] | None:
    """A value whose depth is known to be within the limit, and where it ends."""
    try:
        value, end = _DECODER.raw_decode(text, start)
        if _SURROGATE_ESCAPE.search(text, start, end):  # half a pair cannot be stored or printed
            mended = json.dumps(value, ensure_ascii=False).encode(errors="replace")
            value = json.loads(mended)
    except ValueError:
        return None
    return value, end
