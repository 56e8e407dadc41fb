"""What the form of a log costs `explain`: the same lines as plain klog, and in each other form."""

import json
import sys
import tempfile
from pathlib import Path

from benchmarks.explain import LINES, explain, write_busy_log
from benchmarks.harness import PROFILER, Result, conclude, output_of
from tests.logs import forms
from tests.logs.structured import as_json, as_records, as_text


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
