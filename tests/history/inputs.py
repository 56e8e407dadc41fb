"""Recordings, and logs written for the tests of the history."""

import time
from datetime import UTC, datetime
from functools import cache

from profiler.model.observations import LogRecord
from profiler.sources.files import Tally, read_logs
from profiler.sources.recording import read_recording
from tests.support.data import DATA
from tests.support.replay import run_core

T = 1_750_000_000.0


@cache
def report_of(name):
    """`name` is a recording or a log under tests/data."""
    path, now = DATA / name, time.time()
    if path.is_dir():
        return run_core(read_recording(path, Tally(), now=now)).report
    return run_core(read_logs([path], Tally(), now=now)).report


def lines(start, *messages):
    return [LogRecord(start + place / 1000, "I", text) for place, text in enumerate(messages)]


def boot(start, version="1.25.3", **flags):
    logged = (f'FLAG: --{name.replace("_", "-")}="{value}"' for name, value in flags.items())
    return lines(start, *logged, f"Cluster Autoscaler {version}", "successfully acquired lease a/b")


def idle(start, count, seconds=0.1):
    """Iterations with nothing to do, each followed by a sleep of 10 s."""
    for number in range(count):
        begins = start + number * (10 + seconds)
        yield from lines(begins, "Starting main loop", "No unschedulable pods")
        yield from lines(begins + seconds, "Calculating unneeded nodes", "Starting scale down")


def scale_up(start, group, count, pod="default/web-0"):
    return lines(
        start,
        "Starting main loop",
        f"Pod {pod} is unschedulable",
        f"Final scale-up plan: [{{{group} 0->{count} (max: 5000)}}]",
        f"Scale-up: setting group {group} size to {count}",
    )


def stockout(start, group, count):
    return lines(
        start,
        "Starting main loop",
        f"Failed adding {count} nodes ({count} unseen previously) to group {group} due to "
        'OutOfResource.RESOURCE_POOL_EXHAUSTED; errorMessages=[]string{"no capacity"}',
    )


def finished(start, group):
    done = f"Scale up in group {group} finished successfully in 30s"
    return lines(start, "Starting main loop", done, "No unschedulable pods")


def klog(records):
    """With each line's date, as `kubectl logs --timestamps` gives it."""
    for record in records:
        moment = datetime.fromtimestamp(record.time, UTC)
        header = f"{record.level}{moment:%m%d %H:%M:%S.%f}       1 main.go:1]"
        yield f"{moment:%Y-%m-%dT%H:%M:%S.%f}Z {header} {record.message}\n"


def saved(path, *parts):
    path.write_text("".join(line for part in parts for line in klog(part)))
    return path
