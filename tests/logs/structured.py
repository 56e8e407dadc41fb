"""Rewrites a printf log as an autoscaler after 1.36 would have logged it, as text or as JSON."""

import json
import re
from string import Formatter

from profiler.parsing.catalogue.twins import TWINS


def _pattern(template):
    parts = Formatter().parse(template)
    fields = (re.escape(text) + (rf"(?P<{key}>.+?)" if key else "") for text, key, _, _ in parts)
    return re.compile("".join(fields), re.IGNORECASE)


PATTERNS = [(message, _pattern(template)) for message, template in TWINS]


def as_records(lines):
    """Each line with its header, and its message and fields as an autoscaler after 1.36 has them.

    A line with no twin keeps its words, and has no fields if it stays printf.
    """
    iteration = 0
    for line in lines:
        header, text = line.text.split("] ", 1)
        iteration += text == "Starting main loop"
        twins = ((message, pattern.fullmatch(text)) for message, pattern in PATTERNS)
        message, found = next((each for each in twins if each[1]), (text, None))
        fields = {"iterationId": f"c16c9834-{iteration}"} | (found.groupdict() if found else {})
        yield line, header, message, fields if found or not re.search(r"\d", text) else {}


def as_text(line, header, message, fields):
    pairs = "".join(f" {key}={json.dumps(value)}" for key, value in fields.items())
    return f"{header}] {json.dumps(message)}{pairs}\n" if fields else f"{line.text}\n"


def as_json(line, header, message, fields):
    record = {"ts": line.at.timestamp() * 1000, "caller": header.split()[-1], "msg": message}
    return json.dumps(record | {"v": 4} | fields, separators=(",", ":")) + "\n"
