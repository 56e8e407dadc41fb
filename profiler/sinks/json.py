"""The report as JSON, schema 1. The model's epoch seconds become RFC 3339 times."""

from datetime import UTC, datetime
from typing import Any

import msgspec

_TIMES = frozenset({"start", "end", "time", "since"})
_MAY_HOLD_A_TIME = (float, dict, list, tuple)


def encode(report: object) -> bytes:
    """A report, a part of one, or a list of them."""
    return msgspec.json.encode(_dated(msgspec.to_builtins(report))) + b"\n"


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
