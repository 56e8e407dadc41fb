"""The report as JSON, schema 1. The model's epoch seconds become RFC 3339 times."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import msgspec

_TIMES = frozenset({"start", "end", "time", "since"})
_MAY_HOLD_A_TIME = (float, dict, list, tuple)
_AT_ONCE = 200  # items of a list


def encode(report: object) -> bytes:
    """A report, a part of one, or a list of them."""
    return _encoded(report) + b"\n"


def in_parts(report: msgspec.Struct) -> Iterator[bytes]:
    """The same bytes, with no copy of a week's iterations in memory."""
    for place, (name, value) in enumerate(msgspec.structs.asdict(report).items()):
        yield b"," if place else b"{"
        if isinstance(value, tuple):
            yield f'"{name}":['.encode()
            for first in range(0, len(value), _AT_ONCE):
                yield b"," * bool(first) + _encoded(value[first : first + _AT_ONCE])[1:-1]
            yield b"]"
        else:
            yield _encoded({name: value})[1:-1]
    yield b"}\n"


def _encoded(value: object) -> bytes:
    return msgspec.json.encode(_dated(msgspec.to_builtins(value)))


def _dated(value: Any, *, is_time: bool = False) -> Any:
    if isinstance(value, float):
        if is_time:
            return datetime.fromtimestamp(value, UTC).isoformat(timespec="microseconds")[:-6] + "Z"
        return round(value, 6)
    if isinstance(value, dict):
        for key, item in value.items():  # in place: a week of iterations is too much to copy
            if isinstance(item, _MAY_HOLD_A_TIME):
                value[key] = _dated(item, is_time=is_time or key in _TIMES or key == "times")
    elif isinstance(value, (list, tuple)):
        return [_dated(item) for item in value]
    return value
