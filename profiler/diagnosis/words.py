"""Numbers, names and quotations as a person would write them."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime

_TENSES = re.compile(r"\[\[([a-z ]*)\|([a-z ]*)\]\]")


def in_tense(text: str, *, past: bool) -> str:
    """Chooses one of each `[[present|past]]`."""
    return _TENSES.sub(lambda both: both[1 + past], text) if "[[" in text else text


def clock(time: float) -> str:
    return f"{datetime.fromtimestamp(time, UTC):%H:%M:%S}"


def duration(seconds: float) -> str:
    if seconds < 0.0005:
        return "under 1 ms" if seconds else "0 s"
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 59.95:
        return f"{round(seconds, 1):g} s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes} min {rest} s" if rest else f"{minutes} min"
    hours, rest = divmod(minutes, 60)
    return f"{hours} h {rest} min" if rest else f"{hours} h"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def listed(names: Sequence[str], most: int = 3, total: int | None = None) -> str:
    """As in "a, b and 4 more". `total` is for when there are more than the names given."""
    total = max(total or 0, len(names))
    shown = list(names if total == len(names) == most + 1 else names[:most])
    if total > len(shown):
        shown.append(f"{total - len(shown):,} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def quoted(text: str, most: int = 300) -> str:
    """Go wraps errors from the inside out, so a long one keeps more of its end than its start."""
    text = " ".join(_TENSES.sub(r"[ [\1|\2] ]", text).split())  # or it would pass for ours
    text = text.replace("`", "'")  # and this, for a command that we advise
    if len(text) > most:
        head, tail = text[: most // 3], text[-(2 * most // 3) :]
        text = f"{head.rpartition(' ')[0] or head} ... {tail.partition(' ')[2] or tail}"
    return f"'{text}'" if '"' in text else f'"{text}"'
