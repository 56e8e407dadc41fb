"""What the form of a log costs `explain`: the same lines as plain klog, and in each other form."""

import json
import re
import sys
import tempfile
from pathlib import Path
from string import Formatter

from benchmarks.explain import LINES, explain, write_busy_log
from benchmarks.harness import PROFILER, Result, conclude, output_of
from profiler.parsing.catalogue.twins import TWINS
from tests.logs import forms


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


def verdict(path):
    report = json.loads(output_of([*PROFILER, "explain", path, "--json"]))
    return report["headline"]["cause"], len(report["iterations"])


def main():
    with tempfile.TemporaryDirectory() as name:
        plain = write_busy_log(Path(name, "plain.log"), LINES)
        lines = forms.lines_of(plain.read_text())
        records = list(as_records(lines))
        others = [
            ("Structured text", "".join(as_text(*each) for each in records), 2.5),
            ("`--logging-format=json`", "".join(as_json(*each) for each in records), 2.5),
            ("A CloudWatch CSV, newest first", forms.insights(lines[::-1]), 6),
        ]
        baseline, expected = explain(plain).cpu_seconds, verdict(plain)
        results = [Result("500,000 lines of plain klog", baseline, "s")]
        for form, text, target in others:
            (path := Path(name, "other.log")).write_text(text)
            if (found := verdict(path)) != expected:
                sys.exit(f"{form} gives {found}, and plain klog {expected}")
            ratio = explain(path).cpu_seconds / baseline
            results.append(Result(f"{form}, against that", ratio, "times", target))
    conclude("Forms of a log", results)


if __name__ == "__main__":
    main()
