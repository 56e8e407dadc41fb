"""Puts a structured record in the words of its printf twin, so that both make the same fact.

A template names the record's keys, as `str.format` does, so their order does not matter.
"""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from string import Formatter
from typing import Any

import msgspec


class PlanStep(msgspec.Struct, rename="pascal"):
    """One group's part in a scale-up. The structured log does not name the group."""

    current_size: int
    new_size: int


class _ErrorInfo(msgspec.Struct, rename="pascal"):
    error_class: int = 0
    error_code: str = ""
    error_message: str = ""


class _BackoffStatus(msgspec.Struct, rename="pascal"):
    error_info: _ErrorInfo


class _Taint(msgspec.Struct):
    key: str


def _backoff(status: _BackoffStatus) -> str:
    info = status.error_info
    kind = "OutOfResource" if info.error_class == 1 else "Other"
    return f"{{true {{{kind} {info.error_code} {info.error_message}}}}}"


# The keys whose values are JSON, with each one's type and how printf showed it.
_AS_PRINTED: dict[str, tuple[Any, Callable[[Any], str]]] = {
    "backoffStatus": (_BackoffStatus, _backoff),
    "errorMessages": (list[str], lambda texts: f"[]string{{{json.dumps(texts)[1:-1]}}}"),
    "exceededResources": (list[str], ", ".join),
    "taint": (_Taint, lambda taint: f"{{Key:{taint.key}}}"),
}


def plan_of(fields: Mapping[str, str]) -> list[PlanStep]:
    with suppress(msgspec.DecodeError, RecursionError):
        return msgspec.json.decode(fields.get("scaleUpInfos", ""), type=list[PlanStep])
    return []


def filled(template: str, fields: Mapping[str, str]) -> str | None:
    """None if the record lacks one of the template's keys."""
    if special := _json_keys(template):
        fields = {**fields, **{k: _as_printed(k, fields[k]) for k in special if k in fields}}
    try:
        return template.format_map(fields)
    except KeyError:
        return None


def keys_of(template: str) -> list[str]:
    return [key for _, key, _, _ in Formatter().parse(template) if key]


@cache
def _json_keys(template: str) -> list[str]:
    return [key for key in keys_of(template) if key in _AS_PRINTED]


def _as_printed(key: str, value: str) -> str:
    kind, show = _AS_PRINTED[key]
    with suppress(msgspec.DecodeError, RecursionError):
        return show(msgspec.json.decode(value, type=kind))
    return value
