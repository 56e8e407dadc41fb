"""Reads values as Go prints them."""

import re

from profiler.parsing.patterns import regex

_UNITS = {"ns": 1e-9, "µs": 1e-6, "us": 1e-6, "ms": 1e-3, "s": 1.0, "m": 60.0, "h": 3600.0}
_LONGEST = 1e8
_PART = regex(r"(\d{1,12}(?:\.\d+)?)(ns|µs|us|ms|s|m|h)")
_FRAME = regex(r"^([\w./%-]+\.[\w.()*\[\]-]+)\(.*\)$", re.MULTILINE)


def duration(text: str) -> float:
    """Returns the seconds in a duration such as `1m2.5s`. Raises ValueError if it is not one."""
    parts = _PART.findall(text)
    if not parts:
        raise ValueError(f"not a duration: {text}")
    seconds = 0.0
    for number, unit in parts:
        seconds += float(number) * _UNITS[unit]
    if seconds > _LONGEST:
        raise ValueError(f"longer than any process lives: {text}")
    return seconds


def duration_or(default: float, text: str) -> float:
    """Returns the seconds in a flag or an annotation, or the default if it is no duration."""
    try:
        return 0.0 if text == "0" else duration(text)
    except ValueError:
        return default


def frames(stack: str) -> list[str]:
    """Returns a goroutine's functions, innermost first, each with its import path."""
    return _FRAME.findall(stack)


def own_frames(stack: list[str]) -> list[str]:
    """Returns the functions that are the autoscaler's own, and not a library's."""
    return [frame for frame in stack if "autoscaler" in frame and "/vendor/" not in frame]


def short_name(frame: str) -> str:
    """Shortens `k8s.io/…/core.(*StaticAutoscaler).RunOnce` to `core.StaticAutoscaler.RunOnce`."""
    return frame.rpartition("/")[2].replace("(", "").replace("*", "").replace(")", "")
