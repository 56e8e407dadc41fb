"""Speeds up long logs, by reading plain klog a block at a time and setting runs aside.

A run is many lines in a row that are each about one node, or about one pod and one group. The
frames of a stack dump are a run too, which is passed on as one line.
"""

import re
from collections.abc import Callable

from profiler.parsing.logs.klog import SECOND, LogLine
from profiler.parsing.messages import PER_NODE_PATTERN, POD_CHECK_PATTERN
from profiler.parsing.patterns import regex


def _run_of(pattern: str) -> str:
    """Returns a pattern for the lines of one kind that lie between two others of that kind.

    All are in the same second, and no sleep is shorter than that. The first and the last of a run
    then still show when the phase began, each sleep, and its end.
    """
    line = rf"I\2[^\]]{{8,90}}+\] (?:{pattern}).*+\n"
    return rf"(?:{line})+(?={line})"


_FRAME = r"(?:created by |[a-z][^ (\n]*+\()[^\]\n]*+\n\t/[^\]\n]*+\n"
_FRAMES = rf"(?:{_FRAME}|\ngoroutine \d++ \[[^\]\n]*+\]:\n|\[signal SIG[^\]\n]*+\]\n)++"
# An optional part has an empty alternative, which `re` tries much faster than it does `?`.
_LINE = regex(
    rf"(?:([IWEF])({SECOND})(\.[0-9]{{6}}+) ++[0-9]++ [^ \n\]]++\] "
    rf"(?=({PER_NODE_PATTERN})|({POD_CHECK_PATTERN})|)|)(.*+)\n"
    rf"((?(1)(?(4){_run_of(PER_NODE_PATTERN)}|(?(5){_run_of(POD_CHECK_PATTERN)}))|{_FRAMES})|)",
    re.ASCII,
)
_START = regex(rf"^(?:[IWEF]{SECOND}|\t/\S+\.go:\d)", re.MULTILINE)


def is_plain(block: str) -> bool:
    """Returns whether the block has plain klog lines or a stack, and no mark of a paste."""
    return (
        block.isascii()
        and not any(mark in block for mark in "\x1b\0")
        and not any(mark[0] in block and mark in block for mark in ("**", "```"))
        and _START.search(block, 0, 4096) is not None
    )


def read_plain(
    block: str, number: int, other: Callable[[int, str], list[LogLine]], *, in_order: bool = True
) -> tuple[list[LogLine], int]:
    """Returns the lines after line `number`, and the last one's number. `other` reads odd ones.

    Unless the log is known to be `in_order`, frames stay apart, since they may have to be reversed.
    """
    entries: list[LogLine] = []
    for level, second, fraction, _, _, message, skipped in _LINE.findall(block):
        number += 1
        if not level:
            entries += other(number, message)
        elif "]" in message and ".go:" in message:  # A paste may have joined two lines.
            entries += other(number, f"{level}{second}{fraction} 1 x.go:1] {message}")
        else:
            entries.append(LogLine(number, message.rstrip(), level, second, float(fraction)))
        if skipped:
            raw = skipped.encode()
            lines = _count(raw, b"\n")
            if not level and in_order:
                entries.append(LogLine(number + 1, skipped[:-1]))
            # Skipped lines that a paste has joined must be read. The first test is only for speed.
            elif not level or (_count(raw, b"]") > lines and skipped.count(second) > lines):
                for place, line in enumerate(skipped.split("\n")[:-1], number + 1):
                    entries += other(place, line)
            elif entries:
                entries[-1].unread = skipped
            number += lines
    return entries, number


def _count(text: bytes, byte: bytes) -> int:
    """Counts a byte. `replace` uses memchr, which makes this several times as fast as `count`."""
    return len(text) - len(text.replace(byte, b""))
